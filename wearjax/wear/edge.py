"""Choosing the reference edge that wear is measured from."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wearjax.records import Image, Polyline
from wearjax.wear.arcs import Arc, Floats
from wearjax.wear.mask_side import Side, fit_side, longest_row, round_the_bend, straight_side
from wearjax.wear.outline import (
    HINT_TOLERANCE,
    IN_FOCUS,
    Outline,
    find_outline,
    focus_across_lines,
    sharpened,
)
from wearjax.wear.pieces import Piece, at_edge, boundary_of, is_slender, lead_behind, thickness_of
from wearjax.wear.profile import project
from wearjax.wear.scene import Scene, read_scene

EdgeSource = Literal["drawn", "outline", "mask", "none"]

MOST_PIECES = 200  # that take part in finding the edge; the longest do


class Edge(NamedTuple):
    """`line` runs so that the tool is on its right, as the picture is seen."""

    line: Polyline | None
    source: EdgeSource
    land: Sequence[Piece] | None  # the pieces to measure; None where there is no telling


def drawn(line: Polyline, pieces: Sequence[Piece]) -> Edge:
    """The user's own line, turned to face the wear that lies against it."""
    if not pieces:
        return Edge(line, "drawn", [])
    land = at_edge(pieces, *project(line, boundary_of(pieces))[:2])
    if not land:
        # Wear too large to be dirt is measured however far off the line was drawn.
        land = [pieces[0]] if pieces[0].length > 0.1 * np.hypot(*np.ptp(line, axis=0)) else []
    if land and lead_behind(*project(line, boundary_of(land))[:2], thickness_of(land)) < 1:
        line = line[::-1]
    return Edge(line, "drawn", land)


def find_edge(
    image: Image | None, pieces: Sequence[Piece], pixel: Floats, hint: Floats | None
) -> Edge:
    """The tool's outline if it can be trusted across the wear, else the wear's smooth side.

    Coordinates are in the plane with square pixels. `hint` is a rough normal, of either sign.
    """
    if not pieces:
        return Edge(None, "none", [])
    pieces = pieces[:MOST_PIECES]
    scene = None if image is None else read_scene(image, pixel)
    outline = None if scene is None else find_outline(scene, pieces, hint)
    row, normal = longest_row(pieces)
    slender = is_slender(row) and (hint is None or abs(normal @ hint) >= HINT_TOLERANCE)

    if scene and outline and (not slender or _carries(outline, row)):
        return _along(sharpened(scene, outline), "outline", outline.land, pixel, outline.support)
    if slender:
        sides = [fit_side(pieces, row, sign * normal, pixel) for sign in (1, -1)]
        side = max(sides, key=lambda side: _merit(side, scene, outline))
        if is_slender(pieces[:1]) or side.miss <= 0.5 + 0.1 * thickness_of(side.land):
            return _along(side.arc, "mask", side.land, pixel, side.points)

    lines = [] if scene is None else focus_across_lines(scene, pieces)
    side, share = straight_side(pieces[0], pixel, hint)
    shows_a_tool = max(lines, default=0) >= IN_FOCUS
    if scene and shows_a_tool and pieces[0].length < 0.05 * scene.size:
        return Edge(None, "none", [])  # an edge in plain view, and only spots away from it
    # A picture full of lines, none of them at this side, speaks against it.
    if hint is not None or (share >= 0.5 and (not lines or _focus(side, scene) >= IN_FOCUS)):
        land = at_edge(pieces, *side.arc.locate(boundary_of(pieces))) or side.land
        return _along(side.arc, "mask", land, pixel, side.points)
    return Edge(None, "none", None)


def _carries(outline: Outline, row: Sequence[Piece]) -> bool:
    """Whether enough outline is seen to carry it along a slender land.

    From a short stretch at one end, a slight bend or tilt would outweigh the land's width.
    """
    if sum(piece.length for piece in outline.land) < 0.5 * sum(piece.length for piece in row):
        return False
    return outline.spans_the_wear or outline.before + outline.after >= outline.worn


def _focus(side: Side, scene: Scene | None) -> float:
    """Fine texture on the far side of the land, over that in front of this side."""
    if scene is None:
        return 1.0
    positions = side.arc.locate(side.points)[0]
    normals = side.arc.normals(positions)
    behind = side.points + normals * thickness_of(side.land)
    return scene.detail_beside(behind, normals) / scene.detail_beside(side.points, -normals)


def _merit(side: Side, scene: Scene | None, outline: Outline | None) -> float:
    """The edge side is the smooth one, faces the background, and goes on as the outline."""
    distances = np.abs(side.arc.locate(side.points)[1])
    scatter = np.minimum(distances, 0.5 + 0.1 * thickness_of(side.land)).mean()
    bulge = abs(side.arc.curvature) * np.ptp(side.points, axis=0).max() ** 2 / 8
    merit = 2 * np.log(_focus(side, scene)) - np.log(scatter + 0.1)
    merit -= 0.7 * np.log1p(bulge / thickness_of(side.land))
    if outline is not None and outline.arc.normal @ side.arc.normal > 0:
        merit += 3 * np.mean(np.abs(outline.side) < 2)
    return float(merit)


def _along(
    arc: Arc, source: EdgeSource, land: Sequence[Piece], pixel: Floats, support: Floats
) -> Edge:
    bend = round_the_bend(land, arc, pixel) if is_slender(land) else None
    if bend is not None:
        return Edge(bend, "mask", land)
    positions = arc.locate(np.concatenate([boundary_of(land), support]))[0]
    return Edge(arc.polyline(positions.min() - 1, positions.max() + 1), source, land)
