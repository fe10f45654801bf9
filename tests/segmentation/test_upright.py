from pathlib import Path

import cv2
import numpy as np
import pytest

import wearjax
from wearjax.io.images import read_image
from wearjax.segmentation import upright
from wearjax.segmentation.upright import turned

RELEASED = Path(__file__).parents[1] / "released/format-1/segmentation"


def best_view(network, image, aligned, speck_area):
    return upright.best_view(network, network, image, lambda: aligned, speck_area)


def arrow(degrees):
    """A red land with a green dot above it, turned anticlockwise."""
    image = np.zeros((90, 120, 3), np.uint8)
    image[40:50, 35:85, 0] = image[22:28, 57:63, 1] = 255
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((59.5, 44.5), degrees, 1), (120, 90))


class Network:
    """Finds the land, but less of it clearly the further the dot is from above it."""

    def __init__(self):
        self.passes = 0

    def __call__(self, image):
        self.passes += 1
        land, dot = (np.argwhere(image[..., k] > 127) for k in (0, 1))
        middle = np.array(image.shape[:2]) / 2
        land, dot = (x[np.hypot(*(x - middle).T) < 30] for x in (land, dot))  # not the reflections
        down, right = dot.mean(0) - land.mean(0)
        off = abs(np.degrees(np.arctan2(right, -down)))
        found = np.zeros((*image.shape[:2], 1), np.uint8)
        found[tuple(land.T)] = 150
        found[tuple(land[: int(len(land) * max(0.95 - off / 150, 0.45))].T)] = 255
        return found


@pytest.mark.parametrize("degrees", range(0, 360, 35))
def test_any_angle_is_found_and_the_wear_comes_back_in_its_place(degrees):
    image = arrow(degrees)
    view = best_view(Network(), image, None, 10)
    assert abs((view.degrees + degrees + 180) % 360 - 180) <= 25 and not view.is_guess
    found, true = view.probabilities[..., 0] > 100, image[..., 0] > 127
    assert np.count_nonzero(found & true) > 0.8 * np.count_nonzero(found | true)


@pytest.mark.parametrize(
    ("degrees", "aligned", "passes"), [(0, None, 1), (3, 355, 1), (90, 268, 2)]
)
def test_the_usual_cases_need_no_search(degrees, aligned, passes):
    network = Network()
    best_view(network, arrow(degrees), aligned, 10)
    assert network.passes == passes


def test_a_wrong_alignment_is_overruled_and_vouches_for_nothing():
    for degrees, aligned in ((0, 180), (90, 90), (180, 0)):
        view = best_view(Network(), arrow(degrees), aligned, 10)
        assert (view.degrees, view.is_aligned) == (-degrees % 360, False)


@pytest.mark.parametrize(("sharpness", "degrees", "is_guess"), [(0.6, 180, False), (0.76, 0, True)])
def test_a_thin_land_is_not_given_up_for_a_patch_that_is_sharper_upside_down(
    sharpness, degrees, is_guess
):
    def network(image):
        is_upright = image[25, 60, 1] > 127
        found = np.zeros((90, 120, 1), np.uint8)
        found[40:44, :100] = 150
        found[40:44, : round(100 * (sharpness if is_upright else 0.9))] = 255
        return found

    view = best_view(network, arrow(0), 0, 10)
    assert (view.degrees, view.is_guess) == (degrees, is_guess)


def test_wear_that_is_unclear_any_way_up_is_a_guess():
    def vague(image):
        return np.where(image[..., :1] > 127, np.arange(image.shape[1])[:, None] % 2 * 105 + 150, 0)

    assert best_view(lambda image: vague(image).astype(np.uint8), arrow(0), None, 10).is_guess


def test_a_quarter_turn_resamples_nothing():
    image = np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8)
    np.testing.assert_array_equal(turned(lambda pixels: pixels, image, 270), image)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_picture_keeps_its_width(segmenter_run, inserts, quarters):
    for run, path in (
        (segmenter_run, sorted((inserts / "images").rglob("*.jpg"))[-1]),
        (RELEASED / "run", RELEASED / "data/images/insert2_03.jpg"),
    ):
        model, image = wearjax.load(run), read_image(path)
        scale = model.plan.scale.trained_at.x
        upright = model.predict(image, um_per_px=scale)
        found = model.predict(np.rot90(image, quarters), um_per_px=scale)
        assert found.vb_max_um == pytest.approx(upright.vb_max_um, rel=0.1)


@pytest.mark.parametrize("factor", [0.001, 0.1, 10])
def test_a_misplaced_decimal_point_in_the_scale_is_refused(factor):
    model = wearjax.load(RELEASED / "run")
    scale = factor * model.plan.scale.trained_at.x
    with pytest.raises(wearjax.UserError, match="µm per pixel"):
        model.predict(RELEASED / "data/images/insert2_03.jpg", um_per_px=scale)


@pytest.mark.parametrize("aligned", [None, 90])
def test_a_turn_that_makes_everything_wear_is_never_chosen(aligned):
    def confused(image):
        is_upright = image.shape[0] < image.shape[1] == 120
        return np.uint8(image[..., :1] // 2 if is_upright else np.full((*image.shape[:2], 1), 255))

    assert best_view(confused, arrow(0), aligned, 10).degrees == 0
