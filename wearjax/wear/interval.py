"""An interval on VBmax, from an ensemble's disagreement and its errors on held-out images.

This is the conformal method CV+. It works on the square root of the width, because wide lands have
larger errors than narrow ones, and a width can be 0.
"""

from collections.abc import Sequence
from math import ceil, sqrt

import numpy as np

COVERAGE_PERCENT = 90
LEAST_ERRORS = ceil(COVERAGE_PERCENT / (100 - COVERAGE_PERCENT))


def root_error(found: float, true: float) -> float:
    return abs(sqrt(found) - sqrt(true))


def width_interval(
    estimate: float, widths: Sequence[float], errors: Sequence[np.ndarray]
) -> tuple[float, float] | None:
    """For each member, its width on this image and its root errors. None if these are too few."""
    spans = np.concatenate(errors)
    if len(spans) < LEAST_ERRORS:
        return None
    roots = np.repeat(np.sqrt(widths), list(map(len, errors)))
    rank = ceil(COVERAGE_PERCENT * (len(spans) + 1) / 100)
    low, high = np.sort(roots - spans)[-rank], np.sort(roots + spans)[rank - 1]
    return min(float(max(low, 0) ** 2), estimate), max(float(high**2), estimate)
