"""Wear curves, and when a tool reaches its limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Curve:
    """The wear of one cutting edge at rising times."""

    time: NDArray[np.float64]
    wear: NDArray[np.float64]
    fitted: NDArray[np.float64]  # the closest curve that never falls


class Forecast(NamedTuple):
    """When the limit will be reached: the median, and an 80% interval."""

    low: float
    median: float
    high: float  # infinite if the readings cannot rule out that wear has stopped


def fit_curve(time: ArrayLike, wear: ArrayLike) -> Curve:
    """Of several readings at one time, the worst counts."""
    from scipy.optimize import isotonic_regression

    times, slot = np.unique(np.asarray(time, np.float64), return_inverse=True)
    worst = np.full(len(times), -np.inf)
    np.maximum.at(worst, slot, np.asarray(wear, np.float64))
    return Curve(times, worst, isotonic_regression(worst).x)


def crossing(curve: Curve, limit: float) -> float | None:
    """When the fit passed the limit, or the first time if it was already over it then."""
    after = int(np.searchsorted(curve.fitted, limit, side="right"))
    if after == len(curve.time):
        return None
    span = slice(max(0, after - 1), after + 1)
    return float(np.interp(limit, curve.fitted[span], curve.time[span]))


def forecast(curve: Curve, limit: float, others: Sequence[Curve] = ()) -> Forecast | None:
    return None
