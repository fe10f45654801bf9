import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.io.making import land, messages, photo, photos, save
from wearjax.data.checks import check_dataset
from wearjax.data.splits import split_samples
from wearjax.errors import UserError
from wearjax.io.folder import read_dataset
from wearjax.io.images import read_image
from wearjax.io.problems import raise_if_fatal
from wearjax.main import main, parse
from wearjax.workflows.check import check


@pytest.fixture
def data(tmp_path):
    for k in range(4):
        save(tmp_path / f"data/train/images/{k}.png", photo(k))
        save(tmp_path / f"data/train/masks/{k}.png", land(2) if k else land() * 0)
    return tmp_path / "data"


def findings(root):
    return check_dataset(read_dataset(root))


def test_facts_of_clean_data(data):
    found = findings(data)
    assert (found.task, found.problems) == ("segmentation", ())
    empty, worn = (found.facts[f"train/images/{k}.png"] for k in (0, 1))
    assert (empty.size, empty.class_pixels, empty.wear_width_px) == ((48, 64), (0, 0), 0)
    assert worn.class_pixels == (land().sum(), 17 * 34)


def test_wear_width_of_a_band(tmp_path):
    save(tmp_path / "a.png", photo(0, 100, 900))
    save(tmp_path / "a_mask.png", np.pad(np.ones((30, 900), np.uint8), ((0, 70), (0, 0))))
    assert findings(tmp_path).facts["a.png"].wear_width_px == pytest.approx(30, rel=0.07)


def test_every_problem_at_once(data):
    save(data / "train/images/1.png", (data / "train/images/1.png").read_bytes()[:900])
    save(data / "train/masks/2.png", land()[:40])
    save(data / "train/images/new.png", photo(9))
    found = findings(data)
    assert "Unlabelled images" in messages(found, fatal=False)
    assert "new.png" in messages(found, fatal=False)
    with pytest.raises(UserError, match=r"(?s)2 problems.*1\.png.*truncated.*64x40.*64x48"):
        raise_if_fatal(found.problems)


@pytest.mark.parametrize(
    ("mask", "cause"), [(land() * 0, "shows any wear"), (land() == 0, "nearly the whole")]
)
def test_masks_that_cannot_be_right(data, mask, cause):
    for path in (data / "train/masks").iterdir():
        save(path, mask)
    assert cause in messages(findings(data), fatal=True)


def test_the_task_follows_the_labels(tmp_path):
    found = findings(photos(tmp_path, "a.png", "b.png"))
    assert found.task is None
    assert "no labels" in messages(found, fatal=True)
    for column, value in (("state", "red"), ("wear_mm", 0)):
        save(tmp_path / "metadata.csv", f"image,{column}\na.png,{value}\nb.png,")
        found = findings(tmp_path)
        assert (found.task, messages(found, fatal=True)) == ("grading", "")
        assert "b.png" in messages(found, fatal=False)


def test_the_same_picture_in_two_splits(data):
    save(data / "test/images/copy.png", photo(1))
    save(data / "test/images/resaved.jpg", photo(2), quality=75)
    a_little_more_worn = photo(3)
    a_little_more_worn[20:22, 8:16] ^= 128
    save(data / "test/images/next.png", a_little_more_worn)
    found = findings(data)
    assert found.repeats == {"train/images/1.png", "train/images/2.png"}
    assert "resaved.jpg" in messages(found, fatal=False)


def test_the_fingerprint_follows_content_and_not_place(data, tmp_path):
    seen = [findings(data).fingerprint]
    assert findings(shutil.copytree(data, tmp_path / "moved")).fingerprint == seen[0]
    for name, content in [
        ("train/images/1.png", photo(8)),
        ("train/masks/1.png", np.roll(land(2), 1, axis=1)),
        ("metadata.csv", "image,tool\n0.png,A"),
    ]:
        save(data / name, content)
        seen.append(findings(data).fingerprint)
    assert len(set(seen)) == 4


def test_the_command_reports_and_leaves_the_data_alone(data, tmp_path, capsys):
    save(
        data / "metadata.csv",
        "image,tool,um_per_px\n" + "".join(f"{k}.png,T1,2.5\n" for k in range(4)),
    )
    before = sorted(data.rglob("*"))
    command = ["wearjax", "check", str(data), f"--out={tmp_path / 'out'}"]
    assert main(parse(command)) == 0
    printed = capsys.readouterr().out
    for fact in (
        "64x48 (4)",
        "3 show wear",
        "class 2: 14.1%",
        "T1 (4)",
        "2.5 µm",
        "train 3, val 1",
    ):
        assert fact in printed
    sheet = read_image(tmp_path / "out/contact_sheet.jpg")
    assert sheet.shape[1] > 2 * 320
    assert sorted(data.rglob("*")) == before

    save(data / "train/masks/2.png", land()[:40])
    assert main(parse(command)) == 1
    assert "Error: " in capsys.readouterr().out
    assert not np.array_equal(read_image(tmp_path / "out/contact_sheet.jpg"), sheet)


def test_the_sheet_overwrites_nothing(data, tmp_path):
    mine = save(tmp_path / "out/contact_sheet.jpg", b"mine")
    with pytest.raises(UserError, match="not written by wearjax"):
        check(data, mine.parent)
    with pytest.raises(UserError, match="inside the data folder"):
        check(data, data / "out")
    assert mine.read_bytes() == b"mine"


def test_check_starts_without_jax():
    code = "import sys, wearjax.workflows.check; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def split_of(root, **options):
    found = findings(root)
    return split_samples(
        [x for x in found.dataset.samples if x.name not in found.repeats], **options
    )


def test_roboflows_copies_of_a_validation_picture_are_left_out(tmp_path):
    names = ["train/a", "train/b", "train/b", "valid/b"]
    photos(tmp_path, *(f"{name}_jpg.rf.{k:032x}.jpg" for k, name in enumerate(names)))
    train, val, _ = split_of(tmp_path)
    assert [x.name[:7] for x in train + val] == ["train/a", "valid/b"]


@pytest.mark.parametrize(
    "copy",
    [
        lambda k, n: (f"p{k}_jpg.rf.{n:032x}.jpg", photo(10 * k + n)),
        lambda k, n: (f"p{k}{['', ' - Copy', '_aug2'][n]}.png", photo(10 * k + n)),
        lambda k, n: (f"{n}-{k}.{['png', 'bmp', 'jpg'][n]}", photo(k)),
        lambda k, n: (f"{n}-{k}.png", [photo(k), photo(k)[::-1], np.rot90(photo(k))][n].copy()),
    ],
)
def test_copies_within_train_stay_on_one_side(tmp_path, copy):
    source = {}
    for k, n in np.ndindex(5, 3):
        name, pixels = copy(k, n)
        source[save(tmp_path / name, pixels, quality=92).name] = k
    for options in ({}, {"by": "image"}, {"fold": 2}):
        train, val, _ = split_of(tmp_path, **options)
        assert (len(train), len(val)) == (12, 3)
        assert len({source[sample.name] for sample in val}) == 1
