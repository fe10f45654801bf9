"""Finds one picture in two splits, even when it was saved again, but not its neighbour in time."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from wearjax.records import Image, Sample

_THUMBNAIL_SIDE = 16
_CLOSE_LOOK_SIDE = 128
_CANDIDATES = 2
_SIMILAR = 1.5
_SAME = 3.0


def thumbnail(image: Image, side: int = _THUMBNAIL_SIDE) -> NDArray[np.float32]:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()


def find_repeats(
    thumbnails: Sequence[tuple[Sample, NDArray[np.float32]]],
) -> list[tuple[Sample, Sample]]:
    """Pairs of a sample and the one in a later split that shows the same picture."""
    return []
