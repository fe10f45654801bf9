"""Random fields and soft steps, from which generated pictures are painted."""

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.floating]  # float32 wherever it is as large as a picture


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], grain: float) -> Field:
    """Noise of about unit deviation whose features are `grain` pixels across."""
    knots = [max(2, round(side / max(grain, 1.0))) for side in shape]
    coarse = rng.standard_normal(knots, dtype=np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def wiggle(rng: np.random.Generator, length: int, grain: float) -> Field:
    """The same along a line."""
    return smooth_noise(rng, (2, length), grain)[0]


def ramp(distance: Field, width: float) -> Field:
    """A step from 0 to 1 that is `width` wide and centred where `distance` is 0."""
    return np.clip(distance / np.float32(width) + np.float32(0.5), 0, 1)
