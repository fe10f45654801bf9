"""Finds one picture in two splits, even when it was saved again, but not its neighbour in time."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from wearjax.io.images import read_image
from wearjax.records import SPLITS, Image, Sample

_THUMBNAIL_SIDE = 16
_CANDIDATES = 2
# In grey levels: above what JPEG at quality 50 changes, below what two frames differ by.
_THUMBNAIL_GAP = 3
_LARGEST_GAP = 24
_MEAN_GAP = 1.2

Thumbnail = NDArray[np.int16]


def thumbnail(image: Image) -> Thumbnail:
    return _grey(image, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE).ravel()


def find_repeats(thumbnails: Sequence[tuple[Sample, Thumbnail]]) -> list[tuple[Sample, Sample]]:
    """Pairs of a sample and the one in a later split that shows the same picture."""
    if not thumbnails:
        return []
    by_brightness = sorted(thumbnails, key=lambda pair: pair[1].sum())
    samples = [sample for sample, _ in by_brightness]
    pixels = np.array([small for _, small in by_brightness])
    means = pixels.mean(axis=1)
    # Images outside any split's folder are trained on.
    ranks = np.array([SPLITS.index(sample.split or "train") for sample in samples])
    repeats = []
    for k, sample in enumerate(samples):
        start, stop = np.searchsorted(means, [means[k] - _MEAN_GAP, means[k] + _MEAN_GAP])
        later = start + np.flatnonzero(ranks[start:stop] > ranks[k])
        gaps = np.abs(pixels[later] - pixels[k])
        is_close = gaps.max(axis=1) <= _THUMBNAIL_GAP
        for other in later[is_close][gaps[is_close].sum(axis=1).argsort()[:_CANDIDATES]]:
            if _is_same_picture(read_image(sample.path), read_image(samples[other].path)):
                repeats.append((sample, samples[other]))
                break
    return sorted(repeats, key=lambda pair: pair[0].name)


def _is_same_picture(first: Image, second: Image) -> bool:
    height, width = (max(1, min(first.shape[axis], second.shape[axis]) // 4) for axis in (0, 1))
    gaps = np.abs(_grey(first, height, width) - _grey(second, height, width))
    return bool(gaps.max() <= _LARGEST_GAP and gaps.mean() <= _MEAN_GAP)


def _grey(image: Image, height: int, width: int) -> NDArray[np.int16]:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA).astype(np.int16)
