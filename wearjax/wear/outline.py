"""The tool's unworn outline in the picture, carried across the wear."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from wearjax.wear.arcs import Arc, Floats, fit_arc, fit_line_or_arc, fit_robustly
from wearjax.wear.pieces import (
    Piece,
    at_edge,
    boundary_of,
    lead_behind,
    length_of,
    near_side,
    thickness_of,
)
from wearjax.wear.scene import RUN, Scene

ANGLE_BINS = 360  # over half a turn
HINT_TOLERANCE = np.cos(np.radians(30))
IN_FOCUS = 2.5  # a surface has this much more fine texture than the background beside it
LEAST_SCORE = 0.03  # a sharp line about 3% as long as the picture


class Outline(NamedTuple):
    arc: Arc
    land: list[Piece]
    support: Floats  # points of the unworn outline
    front: Floats  # points of the land's edge side
    worn: float  # length of the land
    before: float  # length of outline seen before the land starts
    beside: float  # along it, where a line is no part of the unworn outline
    after: float  # and after it ends
    score: float

    @property
    def side(self) -> Floats:
        """How far behind the outline each point of the land's edge side lies."""
        return self.arc.locate(self.front)[1]

    @property
    def spans_the_wear(self) -> bool:
        return min(self.before, self.after) >= 0.1 * self.worn


def find_outline(scene: Scene, pieces: Sequence[Piece], hint: Floats | None) -> Outline | None:
    """The best long, sharp line or arc that the wear lies against. `hint` is a rough normal."""
    hull = np.concatenate([piece.hull for piece in pieces[:20]])
    found = []
    for line in _straight_lines(scene, hull, hint):
        outline = _judge(scene, _follow(scene, line), pieces)
        if outline is not None and outline.score >= LEAST_SCORE:
            found.append(outline)
    return max(found, key=lambda outline: outline.score, default=None)


def long_lines(scene: Scene) -> Iterator[Arc]:
    """The long, sharp lines anywhere in the picture."""
    for line in _straight_lines(scene, None, None):
        if scene.sharpness[scene.points_on(line)].sum() * scene.step > 0.15 * scene.size:
            yield line


def ends_a_surface(scene: Scene, line: Arc) -> bool:
    """Whether the line has a surface in focus on one side, and little on the other."""
    on = scene.points_on(line)
    focus = scene.focus_across(line, scene.points[on])
    facing = line if focus > 1 else line.flipped()
    return max(focus, 1 / focus) >= IN_FOCUS and _stands_alone(scene, facing, on)


def sharpened(scene: Scene, outline: Outline) -> Arc:
    """The outline refitted, to a fraction of a pixel, on the full-size picture."""
    arc = outline.arc
    positions = np.sort(arc.locate(outline.support)[0])[:: len(outline.support) // 100 + 1]
    reach = np.ceil(1.5 * scene.step) + 2
    depths, steps = _steps(scene, arc, positions, -reach, reach)
    sizes = np.abs(steps).sum(axis=-1)
    weights = np.maximum(sizes - sizes.max(axis=1, keepdims=True) / 2, 0) + 1e-9
    found = weights @ depths / weights.sum(axis=1)
    points = arc.at(positions) + arc.normals(positions) * found[:, None]
    if arc.curvature or not outline.spans_the_wear:
        fitted = fit_robustly(points, arc.normal, curved=bool(arc.curvature))[0]
    else:
        fitted = fit_line_or_arc(points, arc.normal)[0]
    fitted = fitted.centred_on(arc.origin)
    arc = fitted if fitted.normal @ arc.normal > 0 else fitted.flipped()

    # A hone or a chamfer shows as two lines, and the edge is the outer one, however faint. A
    # shadow's rim looks the same, so the wear itself has to reach past the inner line.
    overhang = -np.percentile(arc.locate(outline.front)[1], 25)
    if overhang < 2:
        return arc
    search = min(2 * reach + overhang, 0.015 * scene.size)
    depths, steps = _steps(scene, arc, arc.locate(points)[0], -np.ceil(search) - 1, 2)
    common = np.abs(np.median(steps, axis=0)).sum(axis=-1)
    peaks = common[1:-1] >= np.maximum(common[2:], common[:-2])
    peaks &= (common[1:-1] > max(0.1 * common.max(), 4.0)) & (depths[1:-1] < -reach)
    return arc.shifted(depths[1:-1][peaks.argmax()]) if peaks.any() else arc


def _steps(
    scene: Scene, arc: Arc, positions: Floats, start: float, stop: float
) -> tuple[Floats, Floats]:
    """Depths a pixel apart, and the change of colour there: (positions, depths, channels)."""
    depths = np.arange(start, stop + 0.5)
    nearby = positions + np.linspace(-1, 1, 3)[:, None] * scene.step
    rays = arc.at(nearby)[:, :, None] + arc.normals(nearby)[:, :, None] * depths[:, None]
    return depths[:-1] + 0.5, np.diff(scene.brightness(rays).mean(axis=0), axis=1)


def _straight_lines(scene: Scene, touching: Floats | None, hint: Floats | None) -> Iterator[Arc]:
    """The strongest lines of a Hough transform, among those that pass the points `touching`."""
    points, normals, weights = scene.points, scene.normals, scene.sharpness
    if not len(points):
        return
    centre = (points if touching is None else touching).mean(axis=0)
    points = (points - centre) / scene.step
    angles = np.arange(ANGLE_BINS) * np.pi / ANGLE_BINS
    cos, sin = np.cos(angles), np.sin(angles)
    own = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) * ANGLE_BINS / np.pi).astype(int)
    bins = (own[:, None] + np.arange(-14, 15)) % ANGLE_BINS
    offsets = np.rint(points[:, :1] * cos[bins] + points[:, 1:] * sin[bins]).astype(int)
    low = offsets.min()
    width = offsets.max() - low + 1
    cells = (bins * width + offsets - low).ravel()
    counts = np.bincount(cells, np.repeat(weights, bins.shape[1]), ANGLE_BINS * width)
    votes = cv2.blur(counts.reshape(ANGLE_BINS, width).astype(np.float32), (3, 1))
    directions = np.stack([cos, sin], axis=1)
    if hint is not None:
        votes[np.abs(directions @ hint) < HINT_TOLERANCE] = 0
    if touching is not None:
        spans = directions @ (touching - centre).T / scene.step - low
        slack = 0.03 * scene.size / scene.step
        columns = np.arange(width)
        votes *= columns >= spans.min(axis=1, keepdims=True) - slack
        votes *= columns <= spans.max(axis=1, keepdims=True) + slack
    floor = max(2.0, 0.15 * float(votes.max()))
    for _ in range(8):
        row, column = divmod(int(votes.argmax()), width)
        if votes[row, column] < floor:
            return
        line = Arc(centre + directions[row] * (column + low) * scene.step, directions[row])
        yield line
        # The line's points withdraw their votes, so that it is not found twice.
        spent = np.abs(points @ directions[row] - column - low) < 2
        spent &= np.abs(normals @ directions[row]) > 0.95
        taken = cells.reshape(bins.shape)[spent]
        for shift in (-1, 0, 1):
            places = np.clip(taken + shift, 0, votes.size - 1).ravel()
            shares = np.repeat(weights[spent] / 3, bins.shape[1]).astype(np.float32)
            np.subtract.at(votes.ravel(), places, shares)
        weights = np.where(spent, 0, weights)


def _follow(scene: Scene, line: Arc) -> Arc:
    """The line refitted to its points, or the arc that it grows into if that is clearly better."""
    on = scene.points_on(line)
    if len(on) < RUN:
        return line
    line = arc = fit_arc(scene.points[on], line.normal, curved=False)
    straight = len(scene.points_on(line, tolerance=1))
    previous = 0
    while len(on := scene.points_on(arc, tolerance=2.5)) > max(RUN, 1.02 * previous):
        previous = len(on)
        # Faint runs of grain, far along the tangent, would straighten the arc.
        strong = on[scene.strength[on] >= 0.5 * scene.strength[on].mean()]
        arc = fit_arc(scene.points[strong], arc.normal, curved=True)
    return arc if len(scene.points_on(arc, tolerance=1)) > 1.25 * straight else line


def _stands_alone(scene: Scene, arc: Arc, on: NDArray[np.intp]) -> bool:
    """Whether the arc outweighs every other step in a wide band in front of it."""
    positions, depths = arc.locate(scene.points)
    ahead = (depths < -4 * scene.step) & (depths > -0.2 * scene.size)
    ahead &= np.abs(positions - positions[on].mean()) < 1.5 * positions[on].std()
    energy = (scene.strength * scene.sharpness) ** 2
    return bool(energy[ahead].sum() < 0.3 * energy[on].sum())


def _judge(scene: Scene, arc: Arc, pieces: Sequence[Piece]) -> Outline | None:
    """How good a cutting edge the arc makes for this wear, or None if it is no edge of it."""
    arc = arc.centred_on(pieces[0].boundary.mean(axis=0))
    on = scene.points_on(arc)
    land = at_edge(pieces, *arc.locate(boundary_of(pieces)))
    if len(on) < RUN or not land:
        return None
    thickness = thickness_of(land)
    focus = scene.focus_across(arc, scene.points[on])
    positions, depths = arc.locate(boundary_of(land))
    if lead_behind(positions, depths, thickness) * np.clip(focus, 0.5, 2) < 1:
        arc, focus, positions, depths = arc.flipped(), 1 / focus, -positions, -depths
    if focus < IN_FOCUS and not _stands_alone(scene, arc, on):
        return None  # a line on a surface, not the end of one

    along = arc.locate(scene.points[on])[0]
    start, stop = positions.min(), positions.max()
    distance = np.maximum(0, np.maximum(start - along, along - stop))
    nearness = np.exp(-distance / (0.3 * scene.size))
    seen = (scene.sharpness[on] ** 2 * nearness).sum() * scene.step / scene.size
    side = near_side(positions, depths, 2.0)
    miss = np.percentile(np.abs(depths[side]), 25) / (2 * scene.step + 0.3 * thickness)
    share = min(1.0, length_of(land) / pieces[0].length)
    # At a corner, a thin land belongs to the edge that it runs along, not the one that it ends at.
    breadth = min(1.0, 4 * (stop - start + 1) / (np.ptp(depths) + 1))
    score = float(seen * np.clip(focus, 1, 6) * share * breadth**2 / (1 + miss**2))
    before, beside, after = (
        scene.covered(along[end]) for end in (along < start, distance == 0, along > stop)
    )
    return Outline(
        arc,
        land,
        scene.points[on],
        boundary_of(land)[side],
        stop - start,
        before,
        beside,
        after,
        score,
    )
