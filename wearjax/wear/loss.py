"""Material that a tool has lost, found by aligning its silhouette with that of a whole one.

Both are laid out along their cutting edges, which takes care of turns. What is left to find is a
mirror and a shift along the edge.
"""

import base64
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wearjax.wear.arcs import Floats
from wearjax.wear.evidence import runs
from wearjax.wear.strip import AHEAD, BEHIND, Strip

CELL = 10  # steps
ROWS = BEHIND // CELL
LEVELS = 7  # of a cell's texture and of its contours
UNSEEN = 255

LEAST_FIT = 0.4  # the correlation below which two silhouettes are not taken to show one thing
GOOD_FIT = 0.6  # and that from which they are taken to show one kind of tool
LEAST_OVERLAP = 0.3  # of the cells that the smaller of them has
OTHER_SIZE = 8.0  # times: pictures whose steps differ by more show too little of one another
LEAST_LOST_CELLS = 2.0  # of surface that was in focus and is gone; less may be a change of light
LEAST_RIMLESS_CELLS = 12.0  # the same where no rim of a break can be seen
STEEPEST_RIM = 1.1  # steps of depth per step along the edge
RIM_STEPS = 15  # a break's depth holds for this long; a shorter dip is a dark spot in its rim


@dataclass(frozen=True)
class Silhouette:
    """A coarse map of where a tool is, along its edge. Every field is plain JSON."""

    step: float  # in pixels
    step_um: float | None
    slack: int  # steps by which an intact edge may miss its line
    packed: str

    @cached_property
    def _values(self) -> NDArray[np.uint8]:
        values = np.frombuffer(zlib.decompress(base64.b64decode(self.packed)), np.uint8)
        return values.reshape(2 * ROWS + 3 * CELL, -1)

    @property
    def cells(self) -> NDArray[np.float32]:
        """Texture, contours, and whether it was seen, from 0 to 1: (rows, columns, 3)."""
        levels = self._values[: 2 * ROWS].reshape(2, ROWS, -1)
        seen = levels[0] != UNSEEN
        return np.dstack([*(levels * seen / LEVELS), seen]).astype(np.float32)

    @property
    def depths(self) -> Floats:
        """For each step along the edge: the first solid thing, and the tool's near and far side."""
        return self._values[2 * ROWS :].reshape(3, -1).astype(np.float64)

    @property
    def view(self) -> float:
        """How far behind the edge the picture reaches, as a share of the map's depth."""
        cells = self.cells
        return float(np.average(cells[..., 2].mean(axis=0), weights=cells[0, :, 0] + 1e-6))


class Loss(NamedTuple):
    """In steps of the picture that is measured."""

    area: float
    depth: float  # from the original edge
    fit: float  # of the alignment


class Alignment(NamedTuple):
    fit: float
    shift: int  # cells from the start of this picture's silhouette to that of the other
    mirrored: bool
    size: float  # of the other's step, in this picture's steps
    other: Silhouette


def silhouette_of(strip: Strip, step_um: float | None) -> Silhouette:
    columns = max(1, strip.seen.shape[1] // CELL)
    used = slice(AHEAD, None), slice(columns * CELL)

    def by_cell(values: np.ndarray) -> np.ndarray:
        whole = values[used].astype(np.float32)
        return cv2.resize(whole, (columns, ROWS), interpolation=cv2.INTER_AREA)

    levels = np.rint(LEVELS * np.stack([by_cell(strip.textured), by_cell(strip.contours)]))
    levels[:, by_cell(strip.seen) < 1] = UNSEEN
    extent = strip.extent[used]
    near = extent.argmax(axis=0)
    front = np.where(strip.seen[AHEAD], strip.front, UNSEEN)[used[1]]
    depths = np.stack([front, near, near + extent.sum(axis=0)])
    values = np.concatenate([levels.ravel(), depths.ravel()]).astype(np.uint8)
    packed = base64.b64encode(zlib.compress(values.tobytes())).decode()
    return Silhouette(strip.step, step_um, strip.slack, packed)


def compare(now: Silhouette, others: Sequence[Silhouette]) -> Loss | None:
    """What is missing, against the one of `others` that fits best. None if none fits."""
    best = max(alignments(now, others), key=lambda one: one.fit, default=None)
    return best and _loss(now, best)


def alignments(now: Silhouette, others: Sequence[Silhouette]) -> Iterator[Alignment]:
    """The best shift against each of `others`, and against its mirror image, if it fits."""
    cells = now.cells
    # What is in front of a break's rim must not count against the right alignment.
    front = now.depths[0].reshape(-1, CELL)
    rim = np.where(front < BEHIND, front, 0).max(axis=1)
    cells[(np.arange(ROWS)[:, None] - 1) * CELL < np.where(rim > 0, rim, -CELL)] = 0
    own = _powers(cells)
    for other in others:
        if now.step_um and other.step_um:
            sizes = {other.step_um / now.step_um}
        else:  # either the pixels or the fields of view are taken to be the same
            sizes = {other.step / now.step, 1.0}
        for size in sorted(size for size in sizes if 1 / OTHER_SIZE < size < OTHER_SIZE):
            theirs = _powers_of(other, size)
            for way in (1, -1):
                fit, shift = _best_shift(own, theirs[:, ::way])
                if fit >= LEAST_FIT:
                    yield Alignment(fit, shift, way < 0, size, other)


def _resized(cells: np.ndarray, size: float) -> np.ndarray:
    rows, columns = (max(1, round(count * size)) for count in cells.shape[:2])
    resized = cv2.resize(cells, (columns, rows), interpolation=cv2.INTER_AREA)
    return resized * (resized[..., 2:] > 0.99)


def _powers(cells: np.ndarray) -> np.ndarray:
    """The 0th to 2nd powers of the cells that were seen: (3, columns, rows, 2)."""
    values, seen = cells[..., :2], cells[..., 2:].repeat(2, axis=2)
    # A row's mean is the same at any shift, and would drown what differs along the edge.
    values = (values - values.sum(1, keepdims=True) / (seen.sum(1, keepdims=True) + 1)) * seen
    return np.ascontiguousarray(np.stack([seen, values, values**2]).swapaxes(1, 2))


@lru_cache(64)  # every picture is held against the same few tools
def _powers_of(silhouette: Silhouette, size: float) -> np.ndarray:
    return _powers(_resized(silhouette.cells, size))


def _best_shift(one: np.ndarray, two: np.ndarray) -> tuple[float, int]:
    """The greatest correlation over the cells that both have seen, and the shift that gives it."""
    rows = min(one.shape[2], two.shape[2])
    shifts = np.subtract.outer(np.arange(one.shape[1]), np.arange(two.shape[1])) + two.shape[1] - 1
    ones, twos = (
        np.ascontiguousarray(x[:, :, :rows]).reshape(*x.shape[:2], -1) for x in (one, two)
    )
    # sums[i, j] is the sum, at each shift, of the ith power of one times the jth of the other.
    sums = {
        (i, j): np.bincount(shifts.ravel(), (ones[i] @ twos[j].T).ravel())
        for i in range(3)
        for j in range(3 - i)
    }
    shared = np.maximum(sums[0, 0], 1)
    both = sums[1, 1] - sums[1, 0] * sums[0, 1] / shared
    spread = (sums[2, 0] - sums[1, 0] ** 2 / shared) * (sums[0, 2] - sums[0, 1] ** 2 / shared)
    overlap = shared / (min(ones[0].sum(), twos[0].sum()) + 1)
    # A little overlap fits well by chance.
    fits = both / np.sqrt(np.maximum(spread, 1)) * np.minimum(1, overlap / (2 * LEAST_OVERLAP))
    best = int(fits.argmax())
    return float(fits[best]), best - two.shape[1] + 1


def _loss(now: Silhouette, aligned: Alignment) -> Loss:
    fit, shift, mirrored, size, other = aligned
    front = now.depths[0]
    cells = _resized(other.cells, size)
    # For each of this picture's steps, how far through the other's silhouette it is.
    through = (np.arange(len(front)) + 0.5 - shift * CELL) / (cells.shape[1] * CELL)
    shared = (through >= 0) & (through < 1) & (front != UNSEEN)
    through = np.clip(1 - through if mirrored else through, 0, 1 - 1e-9)
    before, near, far = size * other.depths[:, (through * other.depths.shape[1]).astype(int)]
    surface = cells[:ROWS, (through * cells.shape[1]).astype(int), 0]

    nearby = sliding_window_view(np.pad(front, RIM_STEPS // 2, "edge"), RIM_STEPS)
    low, middle, high = np.percentile(nearby, [15, 50, 85], axis=1, method="nearest")
    rim = np.where(middle < BEHIND, middle, np.inf)
    # Specks, and the tool's own end, are met at depths that change quickly from step to step.
    on_rim = (high - low < STEEPEST_RIM * 0.7 * RIM_STEPS) & (rim <= far + now.slack)
    tops = np.arange(len(surface))[:, None] * CELL
    seen = now.cells[: len(surface), :, 2].repeat(CELL, axis=1)  # the rest is not known to be gone
    gone = surface * seen * np.clip((rim - tops) / CELL, 0, 1)
    # Where nothing is left in a column, the loss is as deep as the surface was.
    emptied = ((gone > 0.5) * (tops + CELL)).max(axis=0)

    area = depth = 0.0
    for run in runs(shared & (far > near) & (rim > near + now.slack)):
        # A dark corner has little surface in focus to lose, but its edge has given way to a rim.
        bitten = min(on_rim[run].sum(), np.count_nonzero(before[run] == 0) / 2) >= RIM_STEPS
        least = LEAST_LOST_CELLS if on_rim[run].any() else LEAST_RIMLESS_CELLS
        if bitten or gone[:, run].sum() / CELL >= least:
            deepest = float(rim[run][on_rim[run]].max(initial=0) or emptied[run].max())
            area += float(
                np.maximum(np.minimum(np.minimum(rim, far), deepest) - near, 0)[run].sum()
            )
            depth = max(depth, deepest)
    return Loss(area, depth, fit)
