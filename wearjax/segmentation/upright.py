"""Turning a picture the way that its network was trained, and the result back.

Training on every rotation costs accuracy. A network is sharp only on pictures that lie as it knows
them, so its own sharpness can judge a turn.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from wearjax.records import Image

CERTAIN = 255  # probabilities are bytes, which keeps those of a large image small
LIKELY, POSSIBLE = 0.8 * CERTAIN, 0.2 * CERTAIN

KNOWN_TILT_DEGREES = 12.0  # less than every recipe's augmentation, or than harms one without
SEARCH_DEGREES = (90, 180, 270, 45, 135, 225, 315)
REFINE_DEGREES = 20
# Sharpness is the share of the pixels that may be wear which clearly are.
SHARP = 0.82  # no other turn is tried
SHARP_IF_UNTURNED = 0.5  # the same, where the tool already lies as a known one does
CLEAR = 0.78  # enough to choose a turn by, and to trust a picture that looks unusual
HAIRLINE = 0.7  # a thin land may be no sharper, and a broad false one sharper upside down
LEAST_SPECKS = 2  # what may be wear counts from this many specks' area on, as a speck has a fringe
LEAST_GAIN = 0.02  # over the turn that was expected
LEAST_LEAD = 0.05  # of an unclear view over the other turns, for it to be believed
FLOODED = 0.5  # of a picture: a turn that makes more of it wear has confused the network


class View(NamedTuple):
    degrees: float  # anticlockwise
    probabilities: np.ndarray  # turned back
    sharpness: float | None  # None where there is no wear
    is_aligned: bool = False  # whether the tool, turned so, lies as a known one does
    fits_none: bool = False  # whether it lies as no known tool does, however it is turned
    is_guess: bool = False  # whether another turn does as well, and nothing decides between them
    is_turned: bool = False  # whether the tool's shape asks for a turn that was not made

    @property
    def rank(self) -> float:
        return self.sharpness or 0.0

    def beats(self, other: "View") -> bool:
        return self.rank >= max(CLEAR, other.rank + LEAST_GAIN)


def best_view(
    predict: Callable[[Image], np.ndarray],
    glance: Callable[[Image], np.ndarray],
    image: Image,
    alignment: Callable[[], float | None],
    speck_area: float,
) -> View:
    """`alignment` gives the turn that the tool's shape asks for. It is waited for last.

    `glance` is a quicker `predict` that may overlook wear, for the turns that are unlikely.
    """

    def view(degrees: float, look: Callable[[Image], np.ndarray] = glance) -> View:
        found = view_at(look, image, degrees, speck_area)
        is_flooded = found.degrees and np.mean(any_wear(found.probabilities) > LIKELY) > FLOODED
        return found._replace(sharpness=0.0) if is_flooded else found

    as_taken, aligned = view(0, predict), alignment()
    degrees = snapped(aligned or 0)
    expected = (view(degrees, predict) if degrees else as_taken)._replace(
        is_aligned=aligned is not None
    )
    both_see_wear = None not in (expected.sharpness, as_taken.sharpness)
    is_worse = both_see_wear and expected.rank <= as_taken.rank and expected.rank < CLEAR
    if degrees and (as_taken.beats(expected) or is_worse):
        expected = as_taken
    enough = CLEAR if expected.degrees else SHARP_IF_UNTURNED
    is_settled = expected.is_aligned and (expected.sharpness is None or expected.rank >= enough)
    if expected.rank >= SHARP:
        return expected
    if is_settled:  # but the shape of a straight edge is much the same either way up
        opposite = view(expected.degrees + 180)
        if opposite.beats(expected) and expected.rank < HAIRLINE:
            return opposite
        return expected._replace(is_guess=opposite.beats(expected))
    # A generator, so that a large image has few views in memory.
    rival = max((view(expected.degrees + turn) for turn in SEARCH_DEGREES), key=lambda x: x.rank)
    best = max(expected, rival, key=lambda x: x.rank)
    if 0 < best.rank < SHARP:
        nearby = (view(best.degrees + side * REFINE_DEGREES) for side in (-1, 1))
        best = max(best, *nearby, key=lambda x: x.rank)
    if best.beats(expected):
        return best
    is_aligned = expected.is_aligned and not expected.degrees  # nothing has borne a turn out
    is_guess = 0 < expected.rank < min(CLEAR, rival.rank + LEAST_LEAD) and not is_aligned
    return expected._replace(is_aligned=is_aligned, is_guess=is_guess)


def view_at(
    predict: Callable[[Image], np.ndarray], image: Image, degrees: float, speck_area: float
) -> View:
    probabilities = turned(predict, image, degrees)
    return View(degrees % 360, probabilities, sharpness_of(probabilities, speck_area))


def any_wear(probabilities: np.ndarray) -> np.ndarray:
    return reduce(cv2.add, cv2.split(probabilities))


def sharpness_of(probabilities: np.ndarray, speck_area: float) -> float | None:
    wear = any_wear(probabilities)
    possible, likely = (int(np.count_nonzero(wear > level)) for level in (POSSIBLE, LIKELY))
    return likely / possible if possible > LEAST_SPECKS * speck_area else None


def snapped(degrees: float) -> float:
    """To a quarter turn where one is near, as that resamples nothing."""
    quarter = 90 * round(degrees / 90)
    return (quarter if abs(degrees - quarter) <= KNOWN_TILT_DEGREES else degrees) % 360


def turned(predict: Callable[[Image], np.ndarray], image: Image, degrees: float) -> np.ndarray:
    if degrees % 90 == 0:
        quarters = int(degrees // 90)
        found = predict(np.ascontiguousarray(np.rot90(image, quarters)))
        return np.ascontiguousarray(np.rot90(found, -quarters))
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    size = np.ceil(np.abs(matrix[:, :2]) @ (width, height)).astype(int)
    matrix[:, 2] += (size - (width, height)) / 2
    pixels = cv2.warpAffine(
        image, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    back = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP  # interpolating would lower the sharpness
    found = cv2.warpAffine(predict(np.asarray(pixels)), matrix, (width, height), flags=back)
    return found.reshape(height, width, -1)
