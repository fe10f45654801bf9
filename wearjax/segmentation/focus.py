"""Running a network only where there may be wear, which is a small part of most pictures.

The same network first sees the whole picture at a coarser scale, as some of its training tiles
were. Small windows then go wherever that look leaves any chance of wear, and follow what they find
to its end.
"""

from collections.abc import Callable, Sequence
from itertools import product

import cv2
import numpy as np

from wearjax.data.scaling import resize
from wearjax.records import Image
from wearjax.segmentation.upright import CERTAIN, POSSIBLE, any_wear

WINDOW, HALO = 192, 16  # working pixels: a window's side, and the border of it that is not kept
KEPT = WINDOW - 2 * HALO
CELL = 8  # working pixels: the grain of the map of where to look
COARSER_RANGE = (4, 6)  # working pixels along a pixel of the first look
LEAST_WINDOWS = 8  # a picture with the area of fewer is as quickly seen whole
MOST_SHARE = 0.7  # of a picture's pixels; so is one that needs windows for more
SUSPECT = 0.03 * CERTAIN  # in the first look
MOST_MISSED = 0.05  # of a picture's labelled wear, in pieces that the first look passes over

Corner = tuple[int, int]  # top and left
Predict = Callable[[Sequence[Image]], Sequence[np.ndarray]]  # of windows, their probabilities


def is_large(size: Sequence[float]) -> bool:
    return bool(size[0] * size[1] >= LEAST_WINDOWS * WINDOW**2)


def coarser_for(size: Sequence[float]) -> int:
    """So that the first look at pictures of this size is one window, if thin lands allow it."""
    return int(np.clip(np.ceil(max(size) / WINDOW), *COARSER_RANGE))


def coarse(layer: np.ndarray, coarser: int) -> np.ndarray:
    """Less than one coarse pixel is cut off, as a whole factor is averaged much more quickly."""
    height, width = (max(1, side // coarser) for side in layer.shape[:2])
    return resize(layer[: height * coarser, : width * coarser], (height, width))


def focused(predict: Predict, image: Image, coarser: int, classes: int) -> np.ndarray | None:
    """The probabilities, with 0 where no window went. None if one whole pass is as quick."""
    if not is_large(image.shape):
        return None
    (height, width), wanted = image.shape[:2], first_look(predict, image, coarser)
    canvas = cv2.copyMakeBorder(image, HALO, WINDOW, HALO, WINDOW, cv2.BORDER_REFLECT)
    seen, allowed = np.zeros_like(wanted), MOST_SHARE * height * width / WINDOW**2
    found = np.zeros((height, width, classes), np.uint8)
    while corners := cover(wanted & ~seen):
        if (allowed := allowed - len(corners)) < 0:
            return None
        for (top, left), window in zip(corners, predict(_cut(canvas, corners)), strict=True):
            cells = seen[top // CELL : (top + KEPT) // CELL, left // CELL : (left + KEPT) // CELL]
            part = found[top : top + KEPT, left : left + KEPT]
            inside = np.s_[: part.shape[0], : part.shape[1]]
            is_new = ~cells.repeat(CELL, 0).repeat(CELL, 1)[inside]
            np.copyto(part, window[HALO:, HALO:][inside], where=is_new[..., None])
            cells[:] = True
        wanted = _cells_near(any_wear(found) > POSSIBLE, 1, image.shape)
    return found


def first_look(predict: Predict, image: Image, coarser: int) -> np.ndarray:
    """For each cell of the picture, whether there may be wear in it."""
    if WINDOW * coarser < max(image.shape) <= WINDOW * (coarser + 1):
        coarser += 1  # saves a window, and is within what the augmentation has shown
    small = coarse(image, coarser)
    height, width = small.shape[:2]
    margins = 0, max(WINDOW - height, 0), 0, max(WINDOW - width, 0)
    canvas = cv2.copyMakeBorder(small, *margins, cv2.BORDER_REFLECT)
    corners = list(product(*([*range(0, n - WINDOW, KEPT), n - WINDOW] for n in canvas.shape[:2])))
    suspect = np.zeros(canvas.shape[:2], bool)
    for part, window in zip(_cut(suspect, corners), predict(_cut(canvas, corners)), strict=True):
        part |= any_wear(window) > SUSPECT
    return _cells_near(suspect[:height, :width], coarser, image.shape)


def overlooks(predict: Predict, image: Image, worn: np.ndarray, coarser: int) -> bool:
    """Whether the first look is drawn to some of a picture and passes over wear elsewhere."""
    wanted = first_look(predict, image, coarser)
    count, pieces = cv2.connectedComponents(_cells_near(worn, 1, image.shape).view(np.uint8))
    is_missed = np.bincount(pieces[wanted], minlength=count) == 0
    rows, columns = np.nonzero(worn)
    missed = np.count_nonzero(is_missed[pieces[rows // CELL, columns // CELL]])
    return bool(wanted.any() and missed > MOST_MISSED * len(rows))


def cover(wanted: np.ndarray) -> list[Corner]:
    """The kept parts of few windows. Each takes the first cell that is left, and most others."""
    side, left_over, corners = KEPT // CELL, wanted.copy(), []
    for row, column in np.argwhere(wanted).tolist():
        if left_over[row, column]:
            starts = range(max(column - side + 1, 0), column + 1)
            band = left_over[row : row + side]
            counts = np.array([np.count_nonzero(band[:, x : x + side]) for x in starts])
            best = np.flatnonzero(counts == counts.max())
            start = starts[best[len(best) // 2]]
            spare = side - 1 - np.flatnonzero(band[:, start : start + side].any(1))[-1]
            band[:, start : start + side] = False
            corners.append((max(row - int(spare) // 2, 0) * CELL, start * CELL))
    return corners


def _cut(canvas: np.ndarray, corners: Sequence[Corner]) -> list[np.ndarray]:
    return [canvas[top : top + WINDOW, left : left + WINDOW] for top, left in corners]


def _cells_near(flags: np.ndarray, coarser: int, size: tuple[int, ...]) -> np.ndarray:
    """The cells of a picture of this size that hold a flag, or adjoin one that does."""
    cells = np.zeros([-(-side // CELL) for side in size[:2]], np.uint8)
    rows, columns = np.divmod(np.flatnonzero(flags), flags.shape[1])
    cells[rows * coarser // CELL, columns * coarser // CELL] = 1
    return cv2.dilate(cells, np.ones((3, 3), np.uint8)) > 0
