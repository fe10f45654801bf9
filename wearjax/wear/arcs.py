"""Straight lines and circular arcs as one shape, and robust fits of it to points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wearjax.records import Polyline

Floats = NDArray[np.float64]

_DRAWS = np.random.default_rng(0).random((80, 3))  # fixed, so that a measurement repeats


class Arc(NamedTuple):
    """An edge with a side: `normal` points into the tool, and a convex edge has curvature > 0."""

    origin: Floats
    normal: Floats
    curvature: float = 0.0

    @property
    def axes(self) -> Floats:
        """The tangent and the normal at the origin, as rows."""
        return np.array([[self.normal[1], -self.normal[0]], self.normal])

    def flipped(self) -> "Arc":
        return Arc(self.origin, -self.normal, -self.curvature)

    def shifted(self, depth: float) -> "Arc":
        """The parallel arc at `depth` behind this one."""
        curvature = self.curvature / (1 - self.curvature * depth)
        return Arc(self.origin + depth * self.normal, self.normal, curvature)

    def centred_on(self, point: Floats) -> "Arc":
        """The same arc with its origin beside `point`, so that positions wrap far from there."""
        position = self.locate(point[None])[0]
        return Arc(self.at(position)[0], self.normals(position)[0], self.curvature)

    def locate(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's position along the arc, and its depth behind it."""
        along, across = self.axes @ (points - self.origin).T
        k = self.curvature
        if not k:
            return along, across
        x, y = k * along, 1 - k * across
        return np.arctan2(x, y) / k, (1 - np.sqrt(x * x + y * y)) / k

    def depths(self, points: Floats) -> Floats:
        """The second half of `locate`, at a fraction of its cost."""
        x, y, k = points[:, 0] - self.origin[0], points[:, 1] - self.origin[1], self.curvature
        if not k:
            return x * self.normal[0] + y * self.normal[1]
        x, y = k * x - self.normal[0], k * y - self.normal[1]
        return (1 - np.sqrt(x * x + y * y)) / k

    def normals(self, positions: Floats) -> Floats:
        turn = self.curvature * positions
        return self._vectors(-np.sin(turn), np.cos(turn))

    def at(self, positions: Floats) -> Floats:
        if not self.curvature:
            return self.origin + positions[..., None] * self.axes[0]
        half_turn = self.curvature * positions / 2
        sine = np.sin(half_turn)
        chord = 2 * sine / self.curvature
        return self.origin + self._vectors(chord * np.cos(half_turn), chord * sine)

    def _vectors(self, along: Floats, across: Floats) -> Floats:
        parts = np.empty((*along.shape, 2))
        parts[..., 0], parts[..., 1] = along, across
        return parts @ self.axes

    def polyline(self, start: float, stop: float) -> Polyline:
        """The arc between two positions, to within a tenth of a pixel."""
        segments = int((stop - start) * np.sqrt(abs(self.curvature) / 0.8)) + 1
        return self.at(np.linspace(start, stop, segments + 1))


def fit_arc(points: Floats, normal: Floats, *, curved: bool) -> Arc:
    """The least-squares line or arc through `points` that faces roughly along `normal`."""
    frame = Arc(points.mean(axis=0), normal)
    terms, across = _terms(frame, points, curved)
    return _arc_from(frame, np.linalg.lstsq(terms, across)[0].astype(np.float64))


def fit_robustly(points: Floats, normal: Floats, *, curved: bool) -> tuple[Arc, float]:
    """The line or arc that the best half of `points` lies on, and their median distance from it.

    Least median of squares, then least squares on the inliers: a built-up edge or a chip may
    take up almost half of the points without moving the fit.
    """
    frame = Arc(points.mean(axis=0), normal)
    terms, across = _terms(frame, points[:: len(points) // 150 + 1], curved)
    unknowns = terms.shape[1]
    picks = (_DRAWS[:, :unknowns] * len(terms)).astype(int)
    # The small diagonal keeps a draw of one point twice from being singular.
    systems = terms[picks] + 1e-6 * np.eye(unknowns)
    trials = np.linalg.solve(systems, across[picks, None])[..., 0]
    slopes = np.sqrt(np.abs(1 + trials[:, 1] ** 2 - 4 * trials[:, 0] * trials[:, -1] * curved))
    misses = _middle(np.abs(trials @ terms.T - across)) / np.maximum(slopes, 0.5)
    arc = _arc_from(frame, trials[misses.argmin()])
    for _ in range(2):
        distances = np.abs(arc.depths(points))
        inliers = distances <= max(3 * float(_middle(distances)), 0.75)
        arc = fit_arc(points[inliers], arc.normal, curved=curved)
    return arc, float(_middle(np.abs(arc.depths(points))))


def fit_line_or_arc(points: Floats, normal: Floats) -> tuple[Arc, float]:
    """A robust line, or an arc where that fits clearly better than pixel rounding explains."""
    line, line_miss = fit_robustly(points, normal, curved=False)
    if line_miss <= 0.33:
        return line, line_miss
    arc, arc_miss = fit_robustly(points, normal, curved=True)
    line_loss, arc_loss = (
        np.minimum(np.abs(shape.depths(points)), 4 * line_miss).mean() for shape in (line, arc)
    )
    return (arc, arc_miss) if arc_loss < 0.85 * line_loss else (line, line_miss)


def _middle(values: Floats) -> Floats:
    """The upper median of the last axis, at a fraction of np.median's cost on small arrays."""
    return np.sort(values)[..., values.shape[-1] // 2]


def _terms(frame: Arc, points: Floats, curved: bool) -> tuple[Floats, Floats]:
    """The linear system of v = a + b u + c (u² + v²), which is a line where c is 0."""
    u, v = frame.locate(points)
    return np.array([np.ones_like(u), u, u * u + v * v][: 2 + curved]).T, v


def _arc_from(frame: Arc, coefficients: Floats) -> Arc:
    a, b, c = (*coefficients, 0.0)[:3]
    slope = np.hypot(1, b)
    root = np.sqrt(max(slope**2 - 4 * a * c, 1e-12))
    normal = np.array([-b, 1]) / slope @ frame.axes
    curvature = float(2 * c / root)
    origin = frame.origin + normal * 2 * a / (slope + root)
    return Arc(origin, normal, curvature if abs(curvature) > 1e-9 else 0.0)
