"""Which colours in a mask are classes, and which are JPEG noise or the blur between two."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, combinations
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wearjax.io.labels import Colour, Evidence
from wearjax.records import Mask

MAX_LEVELS = 16
NOISE = 24  # per channel: colours this close in a soft mask are one colour

_FLAT = 8  # the most that a plateau varies over 3x3 pixels
_STRAY = 70  # per channel: JPEG's colour fringes stay closer than this to a blend of two classes
_FEWEST_PIXELS = 12
_MOST_PIXELS = 100_000
_SQUARE = np.ones((3, 3), np.uint8)
_WIDE_SQUARE = np.ones((7, 7), np.uint8)


def find_levels(pixels: NDArray[np.uint8], lossy: bool) -> dict[Colour, Evidence] | None:
    """The colours of a grey or RGB mask that may be classes. None if it is no mask at all."""
    counted = None if lossy else PIL.Image.fromarray(pixels).getcolors(MAX_LEVELS)
    if counted is None:
        return _soft_levels(pixels)
    colours = [_colour(value) for _, value in counted]
    if len(colours) <= 2:
        return dict.fromkeys(colours, Evidence.EXACT)
    part = pixels[_busy_box(pixels)]
    filled = {_colour(value) for value in _histogram(part, _variation(part) == 0)[0]}
    return {c: Evidence.EXACT if c in filled else Evidence.TRACE for c in colours}


def snap(pixels: NDArray[np.uint8], numbers: Mapping[Colour, int]) -> Mask:
    """Gives each pixel the class number of the nearest colour."""
    counted = PIL.Image.fromarray(pixels).getcolors(len(numbers))
    is_soft = counted is None or any(_colour(value) not in numbers for _, value in counted)
    if is_soft:
        # Noise round black is not the class 1 of some other, exact mask.
        numbers = {c: n for c, n in numbers.items() if not 0 < max(c) <= NOISE or n == 0}
    anchors = np.array(list(numbers), np.float32)
    nearest = _nearest(pixels, anchors)
    # In a soft 0/128/255 mask, the rim of every 255 region passes through 128.
    for k in range(len(anchors) if is_soft and len(anchors) > 2 else 0):
        others = np.delete(np.arange(len(anchors)), k)
        if np.abs(anchors[others] - anchors[k]).max(axis=1).min() <= NOISE:
            continue
        if distance_to_blends(anchors[k], anchors[others])[0] <= NOISE:
            region = (nearest == k).view(np.uint8)
            rim = region > cv2.dilate(cv2.erode(region, np.ones((5, 5), np.uint8)), _WIDE_SQUARE)
            if rim.any():
                nearest[rim] = others[_nearest(pixels[rim][None], anchors[others])[0]]
    return look_up(list(numbers.values()), nearest)


def look_up(table: Sequence[int] | NDArray[np.intp], indices: NDArray[np.uint8]) -> Mask:
    """`table[indices]`, many times faster."""
    padded = np.zeros(256, np.uint8)
    padded[: len(table)] = table
    return np.asarray(cv2.LUT(indices, padded), np.uint8)


def distance_to_blends(
    colours: Iterable[Colour] | NDArray[np.generic], ends: Iterable[Colour] | NDArray[np.generic]
) -> NDArray[np.float32]:
    """For each colour, the largest channel gap to the closest mix of up to three `ends`."""
    points = np.array(colours, np.float32).reshape(-1, 3)
    corners = np.array(list(ends), np.float32)
    closest = np.full(len(points), np.inf, np.float32)
    for first, *others in chain.from_iterable(combinations(corners, n) for n in (1, 2, 3)):
        steps = np.reshape(others, (-1, 3)) - first
        shares = (points - first) @ np.linalg.pinv(steps)
        is_mix = (shares >= 0).all(axis=1) & (shares.sum(axis=1) <= 1)
        misses = np.abs(points - first - shares @ steps).max(axis=1)
        np.minimum(closest, misses, out=closest, where=is_mix)
    return closest


def _soft_levels(whole: NDArray[np.uint8]) -> dict[Colour, Evidence] | None:
    pixels = whole[_busy_box(whole)]
    levels: dict[Colour, Evidence] = {}
    colours, counts = _histogram(pixels)
    flat, flat_counts = _histogram(pixels, _variation(pixels) <= _FLAT)
    while len(flat) and len(levels) <= MAX_LEVELS:
        peak = flat[flat_counts.argmax()]
        is_near = np.abs(flat - peak).max(axis=1) <= NOISE
        # A wide blur is flat too, but it spreads evenly over the shades instead of piling up.
        offsets = np.abs(colours - peak).max(axis=1)
        piles_up = counts[offsets <= _FLAT].sum() > counts[offsets <= NOISE].sum() * 0.6
        if not levels or (piles_up and flat_counts[is_near].sum() >= 4 * _FEWEST_PIXELS):
            levels[_colour(peak)] = Evidence.PLATEAU
        flat, flat_counts = flat[~is_near], flat_counts[~is_near]
    area = whole.shape[0] * whole.shape[1]
    on_level = np.any([np.abs(colours - level).max(axis=1) <= _FLAT for level in levels], axis=0)
    if not 0 < len(levels) <= MAX_LEVELS or counts[~on_level].sum() > 0.6 * area:
        return None
    return levels | dict.fromkeys(_traces(pixels, list(levels)), Evidence.TRACE)


def _traces(pixels: NDArray[np.uint8], plateaus: list[Colour]) -> list[Colour]:
    """A thin land has no plateau, but no blend of the other colours explains it."""
    # JPEG halves the resolution of hue, not of brightness. Smoothed, its fringes are blends again.
    smooth = np.asarray(cv2.blur(pixels, (3, 3)), np.uint8) if pixels.ndim == 3 else pixels
    is_open = ~cv2.inRange(smooth, *_range_about(plateaus[0], smooth)).astype(bool)
    smoothed, sharp = (_as_rows(layer[is_open]) for layer in (smooth, pixels))
    if len(smoothed) > _MOST_PIXELS:
        smoothed, sharp = (x[:: len(x) // _MOST_PIXELS] for x in (smoothed, sharp))
    distances = distance_to_blends(smoothed, plateaus)
    traces: list[Colour] = []
    while len(traces) <= MAX_LEVELS and (distances > _STRAY).sum() >= _FEWEST_PIXELS:
        stray = distances > _STRAY
        smoothed, sharp, distances = smoothed[stray], sharp[stray], distances[stray]
        core = np.abs(smoothed - smoothed[distances.argmax()]).max(axis=1) <= NOISE
        traces.append(_colour(np.median(sharp[core], axis=0)))
        distances = distance_to_blends(smoothed, plateaus + traces)
        distances[core] = 0
    return traces


def _range_about(colour: Colour, pixels: NDArray[np.uint8]) -> tuple[Any, Any]:
    centre = np.array(colour[: pixels[0, 0].size], np.float64)
    return centre - NOISE, centre + NOISE


def _as_rows(values: NDArray[np.uint8]) -> NDArray[np.int32]:
    return np.broadcast_to(values.T, (3, len(values))).T.astype(np.int32)


def _busy_box(pixels: NDArray[np.uint8]) -> tuple[slice, slice]:
    """The box round all that differs from the corner, with a margin of that colour."""
    corner = np.array(pixels[0, 0], np.float64, ndmin=1)
    x, y, width, height = cv2.boundingRect(cv2.bitwise_not(cv2.inRange(pixels, corner, corner)))
    return slice(max(y - 16, 0), y + height + 16), slice(max(x - 16, 0), x + width + 16)


def _variation(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    spread = np.asarray(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _SQUARE), np.uint8)
    if spread.ndim == 2:
        return spread
    return np.maximum(np.maximum(spread[..., 0], spread[..., 1]), spread[..., 2])


def _histogram(
    pixels: NDArray[np.uint8], where: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The distinct colours, as rows of RGB, and how often each occurs."""
    conversion = cv2.COLOR_GRAY2RGBA if pixels.ndim == 2 else cv2.COLOR_RGB2RGBA
    packed = cv2.cvtColor(pixels, conversion).view(np.uint32)[..., 0]
    values, counts = np.unique(packed if where is None else packed[where], return_counts=True)
    return values.view(np.uint8).reshape(-1, 4)[:, :3].astype(np.int32), counts


def _nearest(pixels: NDArray[np.uint8], anchors: NDArray[np.float32]) -> NDArray[np.uint8]:
    def closest(colours: NDArray[np.generic]) -> NDArray[np.intp]:
        return ((anchors**2).sum(axis=1) - 2 * colours.astype(np.float32) @ anchors.T).argmin(-1)

    if pixels.ndim == 2:
        return look_up(closest(np.arange(256).repeat(3).reshape(256, 3)), pixels)
    nearest = np.full(pixels.shape[:2], closest(pixels[0, 0]), np.uint8)
    box = _busy_box(pixels)
    for row, colours in zip(nearest[box], pixels[box], strict=True):
        row[:] = closest(colours)
    return nearest


def _colour(value: Any) -> Colour:
    red, green, blue = (round(float(channel)) for channel in np.broadcast_to(value, 3))
    return red, green, blue
