"""The first look and its windows, with a network that reads the red channel as a probability."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearjax.segmentation import focus
from wearjax.segmentation.examples import _filled

SIZE = (900, 1203)


class Network:
    def __init__(self):
        self.windows = 0

    def __call__(self, windows):
        assert {window.shape for window in windows} == {(focus.WINDOW, focus.WINDOW, 3)}
        self.windows += len(windows)
        return [window[..., :1] for window in windows]


def picture(*lines):
    image = np.zeros((*SIZE, 3), np.uint8)
    for start, end, width, level in lines:
        cv2.line(image, start, end, (level, 0, 0), width)
    return image


points = st.tuples(st.integers(0, SIZE[1] - 1), st.integers(0, SIZE[0] - 1))


@given(points, points, st.integers(1, 30), st.sampled_from(focus.COARSER_RANGE))
def test_a_land_of_any_width_and_place_is_found_whole_and_cheaply(start, end, width, coarser):
    image, network = picture((start, end, width, 255), ((9, 9), (40, 9), 5, 255)), Network()
    found = focus.focused(network, image, coarser, 1)
    if np.hypot(*np.subtract(start, end)) > 20:
        np.testing.assert_array_equal(found, image[..., :1])
    assert network.windows * focus.WINDOW**2 < 0.75 * np.prod(SIZE)


def test_wear_is_followed_far_beyond_what_the_first_look_saw():
    image = picture(((100, 100), (1100, 700), 1, 255))
    seen, network = picture(((100, 100), (150, 130), 6, 255)), Network()
    looks = iter([lambda windows: network(first_windows)])
    first_windows = []
    focus.first_look(lambda x: first_windows.extend(x) or network(x), seen, 6)
    found = focus.focused(lambda windows: next(looks, network)(windows), image, 6, 1)
    np.testing.assert_array_equal(found, image[..., :1])


@pytest.mark.parametrize("image", [np.full((*SIZE, 3), 200, np.uint8), picture()[:400, :400]])
def test_broad_wear_and_small_pictures_get_a_whole_pass(image):
    assert focus.focused(Network(), image, 4, 1) is None


def test_a_first_look_that_passes_over_a_labelled_piece_is_caught():
    land, notch = ((100, 100), (500, 100), 9, 255), ((800, 700), (900, 700), 9, 255)
    worn = picture(land, notch)[..., 0] > 0
    assert focus.overlooks(Network(), picture(land), worn, 4)
    assert not focus.overlooks(Network(), picture(land, notch), worn, 4)


@pytest.mark.parametrize("coarser", focus.COARSER_RANGE)
def test_the_first_look_is_taught_a_land_one_pixel_wide(coarser):
    target = picture(((0, 300), (1100, 300), 1, 255))[..., [1, 0]]
    taught = _filled(focus.coarse(target, coarser))
    assert (taught[300 // coarser, : 1100 // coarser] == (0, 255)).all()
    assert np.count_nonzero(taught.any((1, 2))) == 1
