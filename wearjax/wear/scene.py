"""What a picture shows of edges and of focus, worked out on a small copy."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from wearjax.records import Image
from wearjax.wear.arcs import Arc, Floats
from wearjax.wear.pieces import Piece

WORKING_PIXELS = 330_000
MOST_EDGE_POINTS = 6000
RUN = 8  # steps in a row that make a line


@dataclass(frozen=True, eq=False)
class Scene:
    """Coordinates are those of the plane with square pixels, not those of the small copy."""

    image: Image
    pixel: Floats  # width and height of a pixel of `image`
    cell: Floats  # the same of a pixel of the small copy
    detail: NDArray[np.float32]  # fine texture, which only surfaces in focus have
    points: Floats  # where brightness steps along a line, away from the wear
    normals: Floats  # across each step, of either sign
    strength: Floats  # of each step, in grey levels per pixel of the small copy
    sharpness: Floats  # of each step: about 1 in focus, towards 0 when blurred

    @property
    def step(self) -> float:
        return float(self.cell.max())

    @property
    def size(self) -> float:
        return float(np.sqrt(self.detail.size * self.cell.prod()))

    def points_on(self, arc: Arc, tolerance: float = 1.5) -> NDArray[np.intp]:
        """The steps that run along the arc, within `tolerance` pixels of the small copy."""
        positions, depths = arc.locate(self.points)
        near = np.flatnonzero(np.abs(depths) <= tolerance * self.step)
        agreement = (arc.normals(positions[near]) * self.normals[near]).sum(axis=1)
        near = near[np.abs(agreement) > 0.96]
        if len(near) < RUN:
            return near[:0]
        # Grain lines up by chance too, but not for long: keep the points that lie in runs.
        near = near[np.argsort(positions[near])]
        dense = positions[near[RUN - 1 :]] - positions[near[: 1 - RUN]] < 2 * RUN * self.step
        return near[np.convolve(dense, np.ones(RUN)) > 0]

    def covered(self, positions: Floats) -> float:
        """The length of edge that steps at these positions cover."""
        return len(np.unique(positions // (2 * self.step))) * 2 * self.step

    def focus_across(self, arc: Arc, points: Floats, skip: float = 0.0) -> float:
        """Fine texture from `skip` behind the arc, over that in front of it, beside `points`."""
        points = points[:: len(points) // 100 + 1]
        normals = arc.normals(arc.locate(points)[0])
        return self._detail(points + skip * normals, normals) / self._detail(points, -normals)

    def _detail(self, points: Floats, normals: Floats) -> float:
        offsets = np.arange(5, 26, 4)[:, None, None] * self.step
        cells = ((points + offsets * normals) // self.cell).astype(int)
        x, y = cells[((cells >= 0) & (cells < self.detail.shape[::-1])).all(axis=-1)].T
        return 0.3 + (float(np.median(self.detail[y, x])) if len(x) else 0.0)

    def brightness(self, points: Floats) -> Floats:
        """The full-size picture's colours at `points`, interpolated."""
        last = np.array(self.image.shape[1::-1]) - 1
        exact = np.clip(points / self.pixel - 0.5, 0, last)
        low = exact.astype(int)
        high = np.minimum(low + 1, last)
        (x0, y0), (x1, y1) = np.moveaxis(low, -1, 0), np.moveaxis(high, -1, 0)
        right, down = np.moveaxis(exact - low, -1, 0)[..., None]
        top = self.image[y0, x0] * (1 - right) + self.image[y0, x1] * right
        bottom = self.image[y1, x0] * (1 - right) + self.image[y1, x1] * right
        return top * (1 - down) + bottom * down


def small_grey(image: Image, factor: int) -> NDArray[np.uint8]:
    """A grey copy, reduced by a whole factor, which OpenCV averages quickly."""
    height, width = max(1, image.shape[0] // factor), max(1, image.shape[1] // factor)
    grey = cv2.cvtColor(image[: height * factor, : width * factor], cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def read_scene(image: Image, pixel: Floats, wear: Sequence[Piece]) -> Scene:
    factor = max(1, round(np.sqrt(image.shape[0] * image.shape[1] / WORKING_PIXELS)))
    grey = small_grey(image, factor).astype(np.float32)
    cell = pixel * factor
    smooth = cv2.GaussianBlur(grey, (5, 5), 1.0)
    detail = np.asarray(cv2.blur(cv2.absdiff(grey, smooth), (3, 3)), np.float32)
    dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    ridges = cv2.Canny((dx * 32).astype(np.int16), (dy * 32).astype(np.int16), 24, 48, None, True)
    worn = np.zeros_like(ridges)
    for piece in wear:
        cv2.fillPoly(worn, [(piece.boundary / cell).astype(np.int32)], 255)
    unworn = ridges > cv2.dilate(worn, np.ones((7, 7), np.uint8))
    y, x = np.divmod(np.flatnonzero(unworn), ridges.shape[1])

    # The structure tensor tells a line, whose gradients all point one way, from grain.
    xx, yy, xy = (cv2.blur(product, (7, 7))[y, x] for product in (dx * dx, dy * dy, dx * dy))
    coherence = np.hypot(xx - yy, 2 * xy) / (xx + yy + 1e-6)
    strength = np.hypot(dx[y, x], dy[y, x])
    lines = np.flatnonzero(coherence > 0.6)
    rank = coherence[lines] ** 4 * np.sqrt(strength[lines])
    kept = lines[np.argsort(-rank)[:MOST_EDGE_POINTS]]
    angles = np.arctan2(2 * xy[kept], xx[kept] - yy[kept]).astype(np.float64) / 2
    across = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    cells = np.stack([x[kept], y[kept]], axis=1)

    # A sharp step's gradient has died away three pixels to either side; a blurred one's has not.
    sides = np.rint(cells + np.array([3, -3])[:, None, None] * across).astype(int)
    side_x, side_y = np.clip(sides, 0, np.array(grey.shape[::-1]) - 1).transpose(2, 0, 1)
    beside = np.hypot(dx[side_y, side_x], dy[side_y, side_x]).min(axis=0)
    sharpness = np.clip(1 - beside / strength[kept], 0, 1).astype(np.float64)
    normals = across / cell
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    points = (cells + 0.5) * cell
    return Scene(image, pixel, cell, detail, points, normals, strength[kept], sharpness)
