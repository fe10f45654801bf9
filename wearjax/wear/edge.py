"""Choosing the reference edge that wear is measured from."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wearjax.records import Image, Polyline
from wearjax.wear.arcs import Arc, Floats
from wearjax.wear.mask_side import (
    Side,
    fit_side,
    longest_row,
    round_the_bend,
    straight_side,
    with_gentle_ends,
)
from wearjax.wear.outline import (
    HINT_TOLERANCE,
    IN_FOCUS,
    Outline,
    ends_a_surface,
    find_outline,
    long_lines,
    sharpened,
)
from wearjax.wear.pieces import (
    Piece,
    at_edge,
    boundary_of,
    is_slender,
    lead_behind,
    length_of,
    thickness_of,
)
from wearjax.wear.profile import project
from wearjax.wear.scene import Scene, read_scene

EdgeSource = Literal["drawn", "outline", "mask", "none"]

MOST_PIECES = 200  # that take part in finding the edge; the longest do
CROSSWISE = 0.35  # wear with less than this share of its length along an edge runs across it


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
    if not land and np.abs(project(line, pieces[0].boundary)[1]).min() <= pieces[0].length:
        land = [pieces[0]]  # the user may know of more lost material than a search would allow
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
    scene = None if image is None else read_scene(image, pixel, pieces)
    row, normal = longest_row(pieces)
    slender = is_slender(row) and (hint is None or abs(normal @ hint) >= HINT_TOLERANCE)
    side = _edge_side(pieces, row, normal, pixel, scene) if slender else None

    if scene and (side is None or _may_carry(scene, side)):
        outline = find_outline(scene, pieces, hint)
        if _only_spots(scene, row, outline):
            return Edge(None, "none", [])
        if outline and (side is None or _carries(outline, side)):
            arc = sharpened(scene, outline)
            located = arc.locate(boundary_of(outline.land))
            if lead_behind(*located, thickness_of(outline.land)) > 0.5:
                return _along(arc, "outline", outline.land, pixel, outline.support)

    if side and (is_slender(pieces[:1]) or side.miss <= 0.5 + 0.1 * thickness_of(side.land)):
        eased = with_gentle_ends(side)
        if eased is not None:
            return Edge(eased, "mask", side.land)
        return _along(side.arc, "mask", side.land, pixel, side.points)

    lines = scene is not None and any(long_lines(scene))
    side, share = straight_side(pieces[0], pixel, hint)
    # A picture full of lines, none of them at this side, speaks against it.
    if hint is not None or (share >= 0.5 and (not lines or _focus(side, scene) >= IN_FOCUS)):
        land = at_edge(pieces, *side.arc.locate(boundary_of(pieces))) or side.land
        return _along(side.arc, "mask", land, pixel, side.points)
    return Edge(None, "none", None)


def _only_spots(scene: Scene, row: Sequence[Piece], outline: Outline | None) -> bool:
    """Whether a tool's edge is in plain view, and the mask has only small spots away from it."""
    lengths = [piece.length / scene.size for piece in row]
    if max(lengths) > 0.07 or sum(lengths) > 0.15:
        return False
    if outline is not None and (outline.score > 0.15 or np.median(np.abs(outline.side)) < 3):
        return False
    return any(ends_a_surface(scene, line) for line in long_lines(scene))


def _may_carry(scene: Scene, side: Side) -> bool:
    """A quick test that spares the search for an outline where `_carries` could not hold."""
    worn = side.arc.locate(side.points)[0]
    length = float(np.ptp(worn))
    if length < 0.5 * scene.size or _may_be_a_notch(side):
        return True
    reach = 3 + 2 * thickness_of(side.land) / scene.step
    seen = side.arc.locate(scene.points[scene.points_on(side.arc, reach)])[0]
    before, after = (scene.covered(seen[end]) for end in (seen < worn.min(), seen > worn.max()))
    return min(before, after) >= 0.07 * length or before + after >= 0.7 * length


def _may_be_a_notch(side: Side) -> bool:
    """Whether the wear is stout enough to run across the edge, and not along it."""
    return length_of(side.land) < 18 * thickness_of(side.land)


def _carries(outline: Outline, side: Side) -> bool:
    """Whether the outline is a better reference for a slender land than the land's own side."""
    if length_of(outline.land) < 0.5 * length_of(side.land):
        return False
    if outline.worn < CROSSWISE * length_of(outline.land):
        return _may_be_a_notch(side)
    gaps, own = outline.side, side.arc.locate(side.points)[1]
    same_side = outline.arc.normal @ side.arc.normal > 0
    slack = 2 + 0.1 * thickness_of(side.land)
    cuts = np.mean(gaps < -slack) > np.mean(own < -slack) + 0.15
    if cuts and (same_side or np.median(np.abs(gaps)) > 1.5):
        return False  # it cuts off a part of the land that is too smooth for a built-up edge
    if np.median(gaps) > 2 and outline.beside > 0.2 * outline.worn:
        return False  # it runs on past the land, like the rim of a shadow
    if outline.before + outline.after >= outline.worn:
        return True
    if same_side and abs(np.median(gaps)) <= 1.5 and np.percentile(gaps, 85) <= 2.5:
        return False  # no material is lost, and the land's side is the longer of the two
    # From a short stretch at one end, a slight bend or tilt would outweigh the land's width.
    return outline.spans_the_wear


def _edge_side(
    pieces: Sequence[Piece], row: list[Piece], normal: Floats, pixel: Floats, scene: Scene | None
) -> Side:
    """Which of a slender land's two sides is the cutting edge."""
    sides = [fit_side(pieces, row, sign * normal, pixel) for sign in (1, -1)]
    return max(sides, key=lambda side: _merit(side, scene))


def _merit(side: Side, scene: Scene | None) -> float:
    """The edge side is smooth and straight, faces the background, and goes on as the outline."""
    thickness = thickness_of(side.land)
    positions, depths = side.arc.locate(side.points)
    scatter = np.clip(np.abs(depths), 0.5, 1.5 + 0.02 * thickness).mean()  # below is rounding
    bulge = abs(side.arc.curvature) * np.ptp(positions) ** 2 / 8
    merit = -2 * np.log(scatter) - np.log1p(3 * bulge / thickness)
    if scene is not None:
        going_on = len(scene.points_on(side.arc)) * scene.step / (np.ptp(positions) + 1)
        merit += 2 * np.log(_focus(side, scene)) + min(3, 20 * going_on)
    return float(merit)


def _focus(side: Side, scene: Scene | None) -> float:
    """Fine texture on the far side of the land, over that in front of this side."""
    return (
        1.0 if scene is None else scene.focus_across(side.arc, side.points, thickness_of(side.land))
    )


def _along(
    arc: Arc, source: EdgeSource, land: Sequence[Piece], pixel: Floats, support: Floats
) -> Edge:
    lengthwise = np.ptp(arc.locate(boundary_of(land))[0]) >= CROSSWISE * length_of(land)
    bend = round_the_bend(land, arc, pixel) if lengthwise and is_slender(land) else None
    if bend is not None:
        return Edge(bend, "mask", land)
    positions = arc.locate(np.concatenate([boundary_of(land), support]))[0]
    return Edge(arc.polyline(positions.min() - 1, positions.max() + 1), source, land)
