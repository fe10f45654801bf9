"""What whole runs make of few, wrong and rare labels, and of large pictures."""

import json
import shutil
import signal
from dataclasses import replace
from types import SimpleNamespace

import cv2
import jax
import numpy as np
import PIL.Image
import pytest

import wearjax
from wearjax import rundir
from wearjax.io.folder import read_dataset
from wearjax.io.images import read_image
from wearjax.segmentation import objective, teaching, trials
from wearjax.segmentation.examples import WorkingImage
from wearjax.segmentation.predictor import Segmenter
from wearjax.synthetic.inserts import write_inserts
from wearjax.training import checkpoints


def change_mask(path, change):
    mask = PIL.Image.open(path)
    changed = PIL.Image.fromarray(np.ascontiguousarray(change(np.array(mask))))
    changed.putpalette(mask.getpalette())
    changed.save(path)


def test_unlabelled_pictures_teach_but_foreign_ones_do_not_and_resuming_changes_nothing(
    inserts, tiny, tmp_path, monkeypatch, capsys
):
    data = shutil.copytree(inserts, tmp_path / "data")
    for path in data.glob("masks/insert[345]*"):
        path.unlink()
    rng, foreign = np.random.default_rng(0), ["images/insert5_02.jpg", "images/insert5_03.jpg"]
    for name in foreign:
        blobs = cv2.resize(rng.integers(0, 256, (6, 12, 3), np.uint8), (192, 96))
        PIL.Image.fromarray(blobs).save(data / name)
    taught, with_unlabelled = set(), objective.with_unlabelled

    def spy(teacher, labelled, *others):
        images = with_unlabelled(teacher, labelled, *others)
        taught.update({x.sample.name for x in images} - {x.sample.name for x in labelled})
        return images

    def train(name):
        return wearjax.train(None, tmp_path / name, data=data, overrides=[*tiny, "steps=400"])

    monkeypatch.setattr(objective, "with_unlabelled", spy)
    run = train("unbroken").workdir
    assert len(taught) >= 3 and not taught & set(foreign)
    assert len(rundir.read_run(run).splits["unlabelled"]) == 9
    assert not checkpoints.saved(run, "teacher")

    def interrupted(*given):
        signal.raise_signal(signal.SIGTERM)
        return with_unlabelled(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(objective, "with_unlabelled", interrupted)
        train("resumed")
    weights = map(checkpoints.load_weights, (run, train("resumed").workdir))
    assert "Resuming from step 241" in capsys.readouterr().out
    jax.tree.map(np.testing.assert_array_equal, *weights)


@pytest.mark.parametrize("is_off_the_edge", [False, True])
def test_sure_wear_is_not_taught_where_it_cannot_be_a_land(
    is_off_the_edge, segmenter_run, inserts, monkeypatch
):
    sample = next(x for x in read_dataset(inserts).samples if x.name == "images/insert1_03.jpg")
    worn = sample.annotation.mask() > 0
    if is_off_the_edge:
        worn = np.zeros_like(worn)
        worn[72:88, 60:130] = True
    sure = (worn * np.uint8(255))[..., None]
    monkeypatch.setattr(Segmenter, "probabilities", lambda *_: sure)
    teacher, cache = wearjax.load(segmenter_run), SimpleNamespace(get=lambda key, make: make())
    taught = teaching._taught(teacher, cache, replace(sample, annotation=None))
    assert (taught is None) == is_off_the_edge


def test_wrong_masks_are_named_and_right_ones_are_not(inserts, tiny, segmenter_run, tmp_path):
    assert rundir.read_run(segmenter_run).card["remarks"] == []
    data = shutil.copytree(inserts, tmp_path / "data")
    change_mask(data / "masks/insert2_03.png", np.flipud)
    change_mask(data / "masks/insert4_03.png", np.zeros_like)
    run = wearjax.train(None, tmp_path / "run", data=data, overrides=[*tiny, "steps=400"]).workdir
    remarks = rundir.read_run(run).card["remarks"]
    assert sorted(x.split()[3] for x in remarks) == [f"images/insert{k}_03.jpg" for k in (2, 4)]
    assert "insert4_03.jpg disagrees" in (run / "report.html").read_text()


def test_a_rare_second_class_is_found_and_costs_no_wear(inserts, tiny, tmp_path):
    """Only one picture in five has it, as a dark patch in the land."""
    data = shutil.copytree(inserts, tmp_path / "data")
    for path in data.glob("masks/*.png"):
        picture = data / f"images/{path.stem}.jpg"
        image, rare = read_image(picture).copy(), np.zeros((96, 192), bool)
        if path.stem in ("insert1_03", "insert2_03", "insert5_03"):
            left = 50 + 10 * int(path.stem[6])
            rare[:, left : left + 24] = np.array(PIL.Image.open(path))[:, left : left + 24] > 0
            image[rare] = image[rare] * (0.8, 0.3, 0.2)
            PIL.Image.fromarray(image).save(picture, quality=92)
        change_mask(path, lambda mask, rare=rare: np.uint8((mask > 0) + 1 * rare))

    def scores(classes):
        settings = [*tiny, "steps=400", f"classes={classes}", "split.test_tool=insert5"]
        return wearjax.train(None, tmp_path / classes, data=data, overrides=settings).test

    apart = scores("apart")
    assert apart["iou_mean"] > scores("joined")["iou_mean"] - 0.05  # on three pictures
    assert min(value for key, value in apart.items() if key.startswith("iou_")) > 0.4


def test_large_pictures_get_a_first_look_and_keep_their_masks(tiny, tmp_path, monkeypatch):
    data = write_inserts(tmp_path / "data", tools=3, images_per_tool=2, size=(96, 192))
    for path in data.glob("images/*"):
        wide = np.pad(read_image(path), ((500, 100), (300, 300), (0, 0)), constant_values=60)
        PIL.Image.fromarray(wide).save(path, quality=92)
        change_mask(data / f"masks/{path.stem}.png", lambda x: np.pad(x, ((500, 100), (300, 300))))
    run = wearjax.train(None, tmp_path / "run", data=data, overrides=[*tiny, "steps=600"]).workdir
    assert json.loads((run / "run.json").read_text())["card"]["coarser"] == 5
    model, image = wearjax.load(run), read_image(data / "images/insert1_02.jpg")
    whole = replace(model, card=replace(model.card, plan=replace(model.plan, coarser=None)))
    expected = whole.probabilities(image).sum(-1) > 127

    passes, one_pass = [], Segmenter._whole
    monkeypatch.setattr(Segmenter, "_whole", lambda *x: passes.append(1) or one_pass(*x))
    found = model.probabilities(image).sum(-1) > 127
    assert not passes and np.sum(found & expected) > 0.9 * np.sum(found | expected)
    model.probabilities(np.full_like(image, 60))
    assert passes  # finding no wear takes a look at every pixel


@pytest.mark.parametrize("is_confused", [False, True])
def test_a_network_that_is_sure_of_nonsense_may_not_choose_a_turn(
    is_confused, segmenter_run, monkeypatch
):
    target = np.zeros((60, 90, 1), np.uint8)
    target[10:20] = 255

    def glance(model, image):
        if image.shape[0] < image.shape[1]:
            return image[..., :1] // 3 * 2
        return np.pad(
            np.full((30, 20, 1), 255 if is_confused else 150, np.uint8), ((0, 60), (20, 20), (0, 0))
        )

    monkeypatch.setattr(Segmenter, "glance", glance)
    working = WorkingImage(None, lambda: target.repeat(3, -1), lambda: target, *[None] * 4)
    model = trials.with_turns_tried(wearjax.load(segmenter_run), [working])
    assert model.card.turns != is_confused


def test_a_model_that_may_not_turn_flags_a_turned_tool(segmenter_run, inserts):
    model, image = wearjax.load(segmenter_run), read_image(inserts / "images/insert1_03.jpg")
    model = replace(model, card=replace(model.card, turns=False))
    assert not model.segment(image).doubt
    assert model.segment(np.ascontiguousarray(np.rot90(image))).doubt
