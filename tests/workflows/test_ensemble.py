import json
import shutil

import numpy as np
import PIL.Image
import pytest

import wearjax
from wearjax import rundir
from wearjax.training.log import read_log

ENSEMBLE = ("ensemble=2", "steps=300", "mirror=true", "augment.flip=0.5", "validation.count=1")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, inserts, tiny):
    workdir = tmp_path_factory.mktemp("runs") / "ensemble"
    return wearjax.train(None, workdir, data=inserts, overrides=[*tiny, *ENSEMBLE])


@pytest.fixture(scope="module")
def image(inserts):
    return PIL.Image.open(sorted((inserts / "images").rglob("*.jpg"))[-1])


def test_each_image_is_scored_by_the_member_that_missed_it(trained):
    one, two = (rundir.read_run(trained.workdir / f"fold{k}").splits for k in (1, 2))
    assert (one["train"], one["val"]) == (two["val"], two["train"])
    assert trained.validation["images"] == 15 and trained.validation["iou_mean"] > 0.5
    errors = rundir.read_run(trained.workdir).card["errors"]
    assert list(map(len, errors)) == [len(one["val"]), len(two["val"])]


def test_the_mask_lies_between_the_members(trained, image):
    model, pixels = wearjax.load(trained), np.asarray(image)
    one, two = (member.probabilities(pixels).sum(-1) > 130 for member in model.members)
    either = sum(member.probabilities(pixels).sum(-1) > 125 for member in model.members) > 0
    mask = model.segment(pixels).mask > 0
    assert (one != two).any() and not (mask & ~either).any()
    assert np.count_nonzero(mask & one & two) > 0.9 * np.count_nonzero(one & two) > 0


def test_mirroring_gives_a_mirror_image_the_mirrored_result(trained, image):
    member, pixels = wearjax.load(trained).members[0], np.asarray(image.resize((256, 96)))
    found, mirrored = (member.probabilities(p).astype(int) for p in (pixels, pixels[:, ::-1]))
    assert found.max() > 200 and np.abs(found - mirrored[:, ::-1]).max() <= 1


def test_the_interval_in_micrometres_is_the_same_at_another_magnification(trained, image):
    model = wearjax.load(trained)
    scale = model.plan.scale.trained_at.x
    usual = model.predict(image, um_per_px=scale)
    low, high = usual.vb_max_interval_um
    assert low < usual.vb_max_um < high
    assert usual.row["vb_max_px_high"] == pytest.approx(high / scale, abs=0.02)
    enlarged = model.predict(image.resize((768, 384)), um_per_px=scale / 4)
    assert np.ptp(enlarged.vb_max_interval_um) == pytest.approx(high - low, rel=0.25)
    assert model.members[0].predict(image, um_per_px=scale).vb_max_interval_um is None


def test_evaluate_reports_the_interval_and_its_coverage(trained, inserts, tmp_path):
    results = wearjax.evaluate(trained, inserts, tmp_path)
    inside = [
        r["vb_max_um_low"] <= r["vb_max_um_true"] <= r["vb_max_um_high"] for r in results.rows
    ]
    scores = json.loads((tmp_path / "metrics.json").read_text())["vb_interval_um"]
    assert scores["coverage"] == pytest.approx(np.mean(inside), abs=1e-3) and np.mean(inside) > 0.7
    assert "90% interval" in results.report.read_text(encoding="utf-8")
    assert any("trained on 15 of these" in note for note in results.notes)


def test_an_interrupted_ensemble_trains_only_what_is_missing(trained, inserts, tiny, tmp_path):
    shutil.copytree(trained.workdir / "fold1", tmp_path / "fold1")
    written = (tmp_path / "fold1" / "metrics.jsonl").stat().st_mtime_ns
    with pytest.raises(wearjax.UserError, match="not finished"):
        wearjax.load(tmp_path)
    with pytest.raises(wearjax.UserError, match=r"split\.folds is 2 there"):
        wearjax.train(None, tmp_path, data=inserts, overrides=[*tiny, *ENSEMBLE, "ensemble=3"])
    wearjax.train(None, tmp_path, data=inserts, overrides=[*tiny, *ENSEMBLE])
    assert (tmp_path / "fold1" / "metrics.jsonl").stat().st_mtime_ns == written
    assert read_log(tmp_path / "fold2") == read_log(trained.workdir / "fold2")
    assert rundir.read_run(tmp_path).card == rundir.read_run(trained.workdir).card


def test_only_a_member_is_exported(trained, tmp_path):
    with pytest.raises(wearjax.UserError, match="fold1"):
        wearjax.export(trained, tmp_path / "wear.onnx")
    assert wearjax.export(trained.workdir / "fold1", tmp_path / "wear.onnx").difference < 0.02


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("ensemble=1", "from 2 to 20"),
        ("ensemble=16", "15 images cannot make"),
        ("split.fold=0", "Remove split.fold"),
        ("tile=50", "multiple of"),
    ],
)
def test_a_bad_setting_leaves_no_run_behind(inserts, tiny, tmp_path, setting, message):
    with pytest.raises(wearjax.UserError, match=message):
        wearjax.train(None, tmp_path, data=inserts, overrides=[*tiny, *ENSEMBLE, setting])
    assert not list(tmp_path.rglob("*.json"))
