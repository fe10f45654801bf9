"""What a picture shows of lines and of focus, worked out on a small copy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from wearjax.records import Image
from wearjax.wear.arcs import Arc, Floats, fit_arc
from wearjax.wear.pieces import Piece

Grey = NDArray[np.float32]

WORKING_PIXELS = 330_000  # in the small copy, whose pixels are called dots here
FAINTEST_STEP = 0.75  # grey levels per dot
LEAST_COHERENCE = 0.6  # of the gradients about a step: 1 on a line, 0 in grain
MOST_STEPS = 5000
RUN = 8  # steps in a row that make a line
ON_LINE_DOTS = 1.5
PARALLEL = np.cos(np.radians(16))
ANGLE_BINS = 240  # over half a turn
VOTING_BINS = 7  # on each side of a step's own direction
NO_VOTE = 1e-9  # what rounding leaves of the votes that were withdrawn
ARC_GAIN = 1.25  # an arc replaces a line if it passes through this many times as many steps
FOCUS_DOTS = np.arange(5, 26, 4)  # how far to each side of a line its focus is sampled
CLEAR_DOTS = 120  # how far in front of a line others speak against it
BLURRED_DETAIL = 0.1  # fine texture that a blurred step has, per unit of its slope
PLAIN = 1.0  # grey levels by which a filled-in corner may vary
SURFACE_DOTS = 8  # the grain of the map of what is in focus
DETAIL_FLOOR = 0.3  # grey levels; less than this is rounding


class Steps(NamedTuple):
    """Points at which brightness steps across a line."""

    points: Floats
    normals: Floats  # of either sign
    strength: Floats  # in grey levels per dot
    sharpness: Floats  # about 1 in focus, towards 0 when blurred
    dot: float  # the side of a pixel of the copy that they were found in

    def on(self, arc: Arc, dots: float = ON_LINE_DOTS) -> NDArray[np.intp]:
        """The indices of the steps that run along the arc, in order."""
        near = np.flatnonzero(np.abs(arc.depths(self.points)) <= dots * self.dot)
        if len(near) < RUN:
            return near[:0]
        positions = arc.locate(self.points[near])[0]
        along = np.abs(np.einsum("ij,ij->i", arc.normals(positions), self.normals[near])) > PARALLEL
        if np.count_nonzero(along) < RUN:
            return near[:0]
        # Grain lines up by chance too, but not for long: keep the points that lie in runs.
        order = np.argsort(positions := positions[along])
        near, positions = near[along][order], positions[order]
        dense = positions[RUN - 1 :] - positions[: 1 - RUN] < 2 * RUN * self.dot
        return near[np.convolve(dense, np.ones(RUN)) > 0]

    def alone(self, arc: Arc, on: NDArray[np.intp]) -> float:
        """1 if the steps `on` the arc have no others in front of them, 0 if those outweigh them."""
        positions, depths = arc.locate(self.points)
        ahead = (depths < -4 * self.dot) & (depths > -CLEAR_DOTS * self.dot)
        ahead &= np.abs(positions - positions[on].mean()) < 1.5 * positions[on].std()
        energy = (self.strength * self.sharpness) ** 2
        return float(max(0, 1 - energy[ahead].sum() / (energy[on].sum() + 1e-9)))

    def lines(self, weights: Floats, count: int, *, curved: bool) -> Iterator[Arc]:
        """The lines with the greatest weight of steps on them, by a Hough transform."""
        if not len(weights):
            return
        angles = np.arange(ANGLE_BINS) * np.pi / ANGLE_BINS
        own = np.arctan2(*self.normals.T[::-1]) * ANGLE_BINS / np.pi
        bins = np.rint(own).astype(int)[:, None] + np.arange(-VOTING_BINS, VOTING_BINS + 1)
        bins %= ANGLE_BINS
        centre, spacing = self.points.mean(axis=0), 2 * self.dot
        x, y = (self.points - centre).T[..., None] / spacing
        offsets = np.rint(x * np.cos(angles)[bins] + y * np.sin(angles)[bins]).astype(int)
        cells = (offsets - offsets.min()) * ANGLE_BINS + bins
        left = np.ones(len(weights), bool)
        votes = np.bincount(cells.ravel(), np.repeat(weights, bins.shape[1]))

        def withdraw(steps: NDArray[np.intp]) -> None:
            steps = steps[left[steps]]
            left[steps] = False
            np.subtract.at(votes, cells[steps].ravel(), np.repeat(weights[steps], bins.shape[1]))

        for _ in range(count):
            winner = votes.argmax()
            voters = np.flatnonzero(cells == winner) // bins.shape[1]
            if len(voters := voters[left[voters]]) < RUN or votes[winner] < NO_VOTE:
                return
            angle = angles[winner % ANGLE_BINS]
            line = fit_arc(self.points[voters], np.r_[np.cos(angle), np.sin(angle)], curved=False)
            withdraw(voters)
            if len(on := self.on(line)):
                line = fit_arc(self.points[on], line.normal, curved=False)
                line = self._followed(line) if curved else line
                withdraw(self.on(line, 2.5))
                yield line

    def _followed(self, line: Arc) -> Arc:
        """The arc that the line grows into, if that is clearly better than the line."""
        arc, previous = line, 0
        while len(on := self.on(arc, 2.5)) > max(RUN, 1.02 * previous):
            previous = len(on)
            # Faint runs of grain, far along the tangent, would straighten the arc.
            strong = on[self.strength[on] >= 0.5 * self.strength[on].mean()]
            arc = fit_arc(self.points[strong], arc.normal, curved=True)
        return arc if len(self.on(arc, 1)) > ARC_GAIN * len(self.on(line, 1)) else line


@dataclass(frozen=True, eq=False)
class Scene:
    """Coordinates are those of the plane with square pixels, not those of the small copy."""

    image: Image
    pixel: Floats  # width and height of a pixel of `image`
    dot: Floats  # the same of a pixel of the small copy
    grey: Grey
    detail: Grey  # fine texture, which only surfaces in focus have
    worn: NDArray[np.uint8]
    in_view: NDArray[np.uint8]
    steps: Steps  # away from the wear

    @property
    def size(self) -> float:
        """The side of a square as large as the picture."""
        return float(np.sqrt(self.grey.size * self.dot.prod()))

    @cached_property
    def texture(self) -> Grey:
        """Fine texture, less what a strong but blurred step accounts for."""
        slope = slope_of(cv2.blur(self.grey, (5, 5)))
        return np.asarray((self.detail - BLURRED_DETAIL * slope) * self.in_view, np.float32)

    @cached_property
    def _surface(self) -> Floats:
        """Points all over the largest surface that is in focus."""
        coarse = reduced(self.texture, SURFACE_DOTS)
        faint, strong = np.percentile(coarse[coarse != 0] if coarse.any() else coarse, [15, 98])
        textured = coarse > max(2 * faint + DETAIL_FLOOR, strong / 5)
        labels = cv2.connectedComponents(textured.view(np.uint8), connectivity=4)[1]
        largest = np.bincount(labels[textured], coarse[textured], 1).argmax()
        return (
            (np.argwhere(textured & (labels == largest))[:, ::-1] + 0.5) * SURFACE_DOTS * self.dot
        )

    def surface_ahead(self, arc: Arc) -> float:
        """The share of that surface which lies in front of the arc."""
        ahead = arc.depths(self._surface) < -2 * SURFACE_DOTS * self.steps.dot
        return ahead.sum() / max(1, len(ahead))

    def surface_behind(self, arc: Arc, along: Floats) -> float:
        """The share of these positions that have that surface close behind them."""
        positions, depths = arc.locate(self._surface)
        spacing = 2 * SURFACE_DOTS * self.steps.dot
        close = positions[(depths > 0) & (depths < 2 * spacing)]
        return float(np.isin(along // spacing, close // spacing).mean()) if len(depths) else 1.0

    def detail_beyond(self, arc: Arc, along: Floats, depth: Floats | float, way: int) -> float:
        """The fine texture of a band behind `depth`, or in front of it if `way` is -1."""
        return self.detail_at(arc, along, depth + way * FOCUS_DOTS[:, None] * self.steps.dot)

    def detail_at(self, arc: Arc, along: Floats, depths: Floats) -> float:
        """The median fine texture at `depths` behind the arc: (samples, positions or 1)."""
        few = slice(None, None, len(along) // 100 + 1)
        points = arc.at(along[few]) + depths[:, few, None] * arc.normals(along[few])
        x, y = np.floor(points.reshape(-1, 2) / self.dot).astype(int).T
        height, width = self.detail.shape
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        found = np.sort(self.detail[y[inside], x[inside]])  # quicker than np.median, on so few
        middle = found[(len(found) - 1) // 2 : len(found) // 2 + 1]
        return DETAIL_FLOOR + (float(middle[0] + middle[-1]) / 2 if len(found) else 0.0)

    def colours(self, points: Floats) -> Floats:
        """The full-size picture at `points`, interpolated."""
        last = np.array(self.image.shape[1::-1]) - 1
        exact = np.clip(points / self.pixel - 0.5, 0, last)
        low = exact.astype(int)
        high = np.minimum(low + 1, last)
        (x0, y0), (x1, y1) = np.moveaxis(low, -1, 0), np.moveaxis(high, -1, 0)
        right, down = np.moveaxis(exact - low, -1, 0)[..., None]
        top = self.image[y0, x0] * (1 - right) + self.image[y0, x1] * right
        bottom = self.image[y1, x0] * (1 - right) + self.image[y1, x1] * right
        return top * (1 - down) + bottom * down


def read_scene(image: Image, pixel: Floats, wear: Sequence[Piece]) -> Scene:
    factor = max(1, round(np.sqrt(image.shape[0] * image.shape[1] / WORKING_PIXELS)))
    grey = reduced(cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY), factor)
    dot = pixel * factor
    smooth = cv2.GaussianBlur(grey, (5, 5), 1.0)
    detail = np.asarray(cv2.blur(cv2.absdiff(grey, smooth), (3, 3)), np.float32)
    worn = np.zeros(grey.shape, np.uint8)
    for piece in wear:
        cv2.fillPoly(worn, [(piece.boundary / dot).astype(np.int32)], 1)
    unworn = cv2.dilate(worn, np.ones((7, 7), np.uint8)) == 0
    in_view = _in_view(grey)
    steps = find_steps(smooth, dot, unworn & (in_view > 0))
    return Scene(image, pixel, dot, grey, detail * in_view, worn, in_view, steps)


def _in_view(grey: Grey) -> NDArray[np.uint8]:
    """All but the plain corners that a picture gets when it is turned by software."""
    corners = ([0, 0, -1, -1], [0, -1, 0, -1])
    if np.ptp(grey[corners]) > PLAIN:
        return np.ones(grey.shape, np.uint8)
    kernel = np.ones((5, 5), np.uint8)
    plain = cv2.erode((np.abs(grey - grey[0, 0]) <= PLAIN).view(np.uint8), kernel)
    labels = cv2.connectedComponents(plain)[1]
    filled = np.setdiff1d(labels[corners], [0])
    blank = np.isin(labels, filled) & (len(filled) >= 3)  # a plain background is all one piece
    return np.asarray(1 - cv2.dilate(blank.view(np.uint8), kernel, iterations=3), np.uint8)


def reduced(grey: np.ndarray, factor: int) -> Grey:
    """Smaller by a whole factor, which OpenCV averages quickly."""
    height, width = max(1, grey.shape[0] // factor), max(1, grey.shape[1] // factor)
    whole = grey[: height * factor, : width * factor]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), np.float32)


def slope_of(smooth: np.ndarray) -> np.ndarray:
    return cv2.magnitude(*_gradient(smooth))


def _gradient(smooth: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(smooth, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))]


def find_steps(
    smooth: np.ndarray, dot: Floats, allowed: np.ndarray, faintest: float = FAINTEST_STEP
) -> Steps:
    dx, dy = _gradient(smooth)
    whole = [(slope * 128).astype(np.int16) for slope in (dx, dy)]  # Canny takes integers
    ridges = cv2.Canny(whole[0], whole[1], 128 * faintest, 256 * faintest, None, True)
    y, x = np.divmod(np.flatnonzero((ridges > 0) & allowed), ridges.shape[1])

    # The structure tensor tells a line, whose gradients all point one way, from grain.
    xx, yy, xy = (cv2.blur(product, (7, 7))[y, x] for product in (dx * dx, dy * dy, dx * dy))
    coherence = np.hypot(xx - yy, 2 * xy) / (xx + yy + 1e-6)
    strength = np.hypot(dx[y, x], dy[y, x]).astype(np.float64)
    lines = np.flatnonzero(coherence > LEAST_COHERENCE)
    kept = lines[np.argsort(-(coherence[lines] ** 8) * strength[lines])[:MOST_STEPS]]
    angles = np.arctan2(2 * xy[kept], xx[kept] - yy[kept]).astype(np.float64) / 2
    across = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    dots = np.stack([x[kept], y[kept]], axis=1)

    # A sharp step's gradient has died away three dots to either side; a blurred one's has not.
    sides = np.rint(dots + np.array([3, -3])[:, None, None] * across).astype(int)
    side_x, side_y = np.clip(sides, 0, np.array(smooth.shape[::-1]) - 1).transpose(2, 0, 1)
    beside = np.hypot(dx[side_y, side_x], dy[side_y, side_x]).min(axis=0)
    sharpness = np.clip(1 - beside / strength[kept], 0, 1)
    normals = across / dot
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    points = np.asfortranarray((dots + 0.5) * dot)  # each coordinate is read whole, many times
    return Steps(points, normals, strength[kept], sharpness, float(dot.max()))
