"""labelme, COCO and YOLO."""

import base64
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pycocotools import mask as rle
from pycocotools.coco import COCO

from tests.io.making import (
    HEIGHT,
    WIDTH,
    exif,
    labelme,
    land,
    masks_of,
    messages,
    photo,
    photos,
    save,
)
from wearjax.data.checks import check_dataset
from wearjax.io import text
from wearjax.io.folder import read_dataset
from wearjax.records import WearClass

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

SQUARE = ("wear", "polygon", [[10, 5], [20, 5], [20, 15], [10, 15]])


def box(top, bottom, left, right, value=1):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top:bottom, left:right] = value
    return mask


@pytest.mark.parametrize("shape", [SQUARE, ("wear", "rectangle", [[20.4, 15.4], [10.2, 5.2]])])
def test_labelme_includes_the_outline(tmp_path, shape):
    save(photos(tmp_path, "a.png") / "a.json", labelme(shape))
    assert_array_equal(masks_of(tmp_path), [box(5, 16, 10, 21)])


def test_labelme_circle(tmp_path):
    save(photos(tmp_path, "a.png") / "a.json", labelme(("wear", "circle", [[30, 20], [36, 28]])))
    [mask] = masks_of(tmp_path)
    distance = np.hypot(*(np.indices(mask.shape).T - (20, 30)).T)
    assert mask[distance <= 10].all()
    assert not mask[distance > 11].any()


def test_labelme_mask_shape_overwrites_only_its_own_pixels(tmp_path):
    document = labelme(SQUARE, ("wear", "mask", [[12.0, 8.0], [41.0, 27.0]]))
    patch = save(tmp_path / "patch.png", land()[:20, :30]).read_bytes()
    document["shapes"][1]["mask"] = base64.b64encode(patch).decode()
    save(photos(tmp_path / "data", "a.png") / "a.json", document)
    expected = box(5, 16, 10, 21)
    expected[8:28, 12:42] |= land()[:20, :30]
    assert_array_equal(masks_of(tmp_path / "data"), [expected])


def test_later_shapes_win_and_the_edge_is_not_wear(tmp_path):
    document = labelme(
        ("Flank", "rectangle", [[0, 0], [19, 19]]),
        ("chip", "rectangle", [[10, 0], [29, 19]]),
        ("flank ", "rectangle", [[25, 0], [39, 19]]),
        ("_background_", "rectangle", [[0, 10], [63, 19]]),
        ("Edge", "line", [[1.5, 30], [60, 31]]),
    )
    save(photos(tmp_path, "a.png") / "a.json", document)
    dataset = read_dataset(tmp_path)
    assert [known.name for known in dataset.classes] == ["Flank", "chip"]
    assert_array_equal(masks_of(tmp_path), [box(0, 10, 0, 40) + box(0, 10, 10, 25)])
    assert_array_equal(dataset.samples[0].annotation.edge(), [[1.5, 30], [60, 31]])
    swapped = [WearClass("chip", (1, 2, 3)), WearClass("flank", (4, 5, 6))]
    assert masks_of(tmp_path, classes=swapped)[0][0, [0, 12]].tolist() == [2, 1]


def test_an_edge_alone_adds_to_a_mask(tmp_path):
    save(photos(tmp_path, "a.png") / "a.json", labelme(("edge", "line", [[0, 4], [64, 4]])))
    save(tmp_path / "a_mask.png", land())
    dataset = read_dataset(tmp_path)
    assert_array_equal(dataset.samples[0].annotation.mask(), land())
    assert_array_equal(dataset.samples[0].annotation.edge(), [[0, 4], [64, 4]])
    assert not dataset.problems


@pytest.mark.parametrize(
    ("name", "image_path"),
    [("json/first.json", "..\\pictures\\a.png"), ("pictures/a.json", "before renaming.png")],
)
def test_labelme_finds_its_image(tmp_path, name, image_path):
    photos(tmp_path, "pictures/a.png", "pictures/b.png")
    save(tmp_path / name, "\ufeff" + json.dumps(labelme(SQUARE, image=image_path)))
    first, second = masks_of(tmp_path)
    assert first.sum() == 121
    assert second is None


def test_polygons_are_in_the_upright_frame(tmp_path):
    save(tmp_path / "a.jpg", np.rot90(photo()), exif=exif(6))
    save(tmp_path / "a.json", labelme(SQUARE))
    assert_array_equal(masks_of(tmp_path), [box(5, 16, 10, 21)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"shapes": [', "not valid JSON"),
        ({"shapes": [{"points": []}]}, "'label' is missing"),
        (labelme(("wear", "polygon", [[0, 0], [1e30, 5], [3, 3]])), "far outside"),
        (labelme(("wear", "cuboid", [[0, 0], [3, 3]])), "cuboid"),
        (labelme(SQUARE) | {"imageWidth": 128}, "128x48"),
    ],
)
def test_a_faulty_labelme_file_is_named(tmp_path, content, cause):
    save(photos(tmp_path, "a.png") / "a.json", content)
    errors = messages(check_dataset(read_dataset(tmp_path)), fatal=True)
    assert "a.json" in errors
    assert cause in errors


def test_the_size_limit_of_annotation_files(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 50)
    save(photos(tmp_path, "a.png") / "a.json", labelme(SQUARE))
    assert "a.json is over the limit" in messages(read_dataset(tmp_path), fatal=True)


def coco(*regions, names=("a.png",)):
    size = {"height": HEIGHT, "width": WIDTH}
    return {
        "images": [{"id": 9 + k, "file_name": name, **size} for k, name in enumerate(names)],
        "categories": [
            {"id": 0, "name": "all"},
            {"id": 7, "name": "chip"},
            {"id": 3, "name": "flank"},
        ],
        "annotations": [
            {"id": k, "image_id": 9, "category_id": category, "segmentation": segmentation}
            for k, (category, segmentation) in enumerate(regions)
        ],
    }


def test_coco_is_drawn_as_pycocotools_does(tmp_path):
    packed = rle.encode(np.asfortranarray(box(30, 40, 5, 25)))
    document = coco(
        (3, [[10, 5, 20, 5, 20, 15, 10, 15], [30.5, 2.2, 60.1, 9, 41, 22.7]]),
        (7, packed | {"counts": packed["counts"].decode()}),
        (7, {"size": [HEIGHT, WIDTH], "counts": [3, 4, HEIGHT * WIDTH - 7]}),
    )
    reference = COCO(save(photos(tmp_path, "images/a.png") / "annotations/all.json", document))
    first, second, third = map(reference.annToMask, document["annotations"])
    assert_array_equal(masks_of(tmp_path), [first + 2 * second + 2 * third])
    assert first[:, :25].sum() == 100  # labelme's rule would give 121
    assert [known.name for known in read_dataset(tmp_path).classes] == ["flank", "chip"]


def test_coco_files_of_each_split_and_images_without_outlines(tmp_path):
    photos(tmp_path, "train/a.png", "train/b.png", "train/c.png", "val/a.png")
    square = [[0, 0, 8, 0, 8, 8, 0, 8]]
    save(tmp_path / "annotations/instances_train.json", coco((3, square), names=["a.png", "b.png"]))
    save(tmp_path / "annotations/instances_val.json", coco((7, square)))
    dataset = read_dataset(tmp_path)
    sums = {x.name: x.annotation and x.annotation.mask().sum() for x in dataset.samples}
    assert sums == {"train/a.png": 64, "train/b.png": 0, "train/c.png": None, "val/a.png": 128}
    assert "no wear: train/b.png" in messages(dataset, fatal=False)


def test_coco_boxes_are_refused(tmp_path):
    save(photos(tmp_path, "a.png") / "coco.json", coco((3, [])))
    assert "box without an outline" in messages(read_dataset(tmp_path), fatal=True)


YOLO_SQUARE = "0.25 0.25 0.5 0.25 0.5 0.5 0.25 0.5"


@pytest.mark.parametrize(
    ("file", "content", "names"),
    [
        ("data.yaml", "names:\n  0: flank\n  1: chip", ["flank", "chip"]),
        ("data.yaml", "nc: 2\nnames: [flank, chip]", ["flank", "chip"]),
        ("labels/train/classes.txt", "flank\r\nchip\r\n", ["flank", "chip"]),
        ("README.txt", "no names", ["class 0", "class 1"]),
    ],
)
def test_yolo_class_0_is_a_real_class(tmp_path, file, content, names):
    photos(tmp_path, *(f"images/train/{name}.jpg" for name in "abcd"))
    for name, lines in zip("abc", (f"0 {YOLO_SQUARE}\n", f"1 {YOLO_SQUARE}\r\n", ""), strict=True):
        save(tmp_path / f"labels/train/{name}.txt", lines)
    save(tmp_path / file, content)
    *labelled, unlabelled = masks_of(tmp_path)
    assert_array_equal(labelled, [box(12, 25, 16, 33, value) for value in (1, 2, 0)])
    assert unlabelled is None
    assert [known.name for known in read_dataset(tmp_path).classes] == names


@pytest.mark.parametrize(
    ("line", "cause"), [("0 0.5 0.5 0.1 0.1", "is a box"), ("0 9 9 20 9 20 20", "from 0 to 1")]
)
def test_yolo_boxes_and_pixels_are_refused(tmp_path, line, cause):
    save(photos(tmp_path, "a.png") / "a.txt", line)
    assert cause in messages(read_dataset(tmp_path), fatal=True)


def test_notes_beside_an_image_are_not_yolo(tmp_path):
    save(photos(tmp_path, "a.png", "b.png") / "a.txt", "Magnification 50 x, ring light on")
    save(tmp_path / "b.txt", "")
    assert masks_of(tmp_path) == [None, None]
