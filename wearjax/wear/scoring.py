"""How good a cutting edge a candidate makes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wearjax.wear.arcs import Floats
from wearjax.wear.candidates import Candidate
from wearjax.wear.pieces import Piece, boundary_of, lead_behind, length_of, near_side, thickness_of
from wearjax.wear.scene import Scene

# What a candidate earns or loses for each of these, at its fullest.
POINTS = {
    "outline": 4.0,  # a sharp, unworn outline runs on from the wear
    "long": 4.0,  # with no wear: it runs along the whole of the surface in focus
    "outermost": 3.0,  # none of that surface lies in front of it
    "focus": 1.5,  # there is more fine texture behind it than in front
    "front": 1.5,  # the land's front lies on it
    "slender": 1.5,  # and that land is long and thin
    "ahead": -5.0,  # wear lies in front of it
    "standoff": -5.0,  # unworn tool lies between it and the wear
    "hollow": -4.0,  # it is a tight hollow, as the rim of a break is
    "left out": -3.0,  # the longest piece of wear does not reach it
    "crosswise": -2.0,  # for each doubling of the land's depth beyond DEEPEST_NOTCH
    "bulge": -1.0,  # it is a side of the wear, and bulges by the land's thickness
}

UNSTEADY = 0.05  # of a land's thickness: how far a label strays from the edge
SLENDER = 10.0  # times as long as it is thick
DEEPEST_NOTCH = 4.0  # times its length along the edge
BUILT_UP = 0.2  # of the wear may lie in front of the edge at no cost
IN_FOCUS = 3.0  # times as much fine texture as the background has
SHARP = 0.9  # the sharpness of a line in focus
ENOUGH_OUTLINE_DOTS = 100  # more outline than this adds no certainty
ENOUGH_REACH = {"outline": 0.4, "mask": 0.8}  # of the edge in view, that it was fitted to
STRAY_SURFACE = 0.1  # of the surface in focus: so much in front of a line rules it out
LEAST_LONG = 0.2  # with less of "long", a line is not the tool's
TIGHTEST_HOLLOW_DOTS = 300  # the least radius of a hollow cutting edge
UNWORN_HOLLOW = 0.8  # radians over the picture's side: with no wear, a tighter hollow is a break
STANDOFF = 0.018  # of the picture's side: a smaller gap in front of the wear may be a hone
NARROW_DOTS = 8  # a narrower gap has the texture of its sides


class Merit(NamedTuple):
    points: float
    own: float  # without those for being outermost, which a chip on the edge can take away
    width: float  # VBmax from this candidate, roughly


def score(candidate: Candidate, scene: Scene | None, pieces: Sequence[Piece]) -> Merit | None:
    """Each term is a share from 0 to 1, times its POINTS. None for a line that is ruled out."""
    arc, source, land = candidate
    terms = {"left out": 0.5 * bool(pieces)}
    worn = gaps = far = np.empty(0)  # positions along the arc, and the land's two sides there
    if land:
        thickness, length, boundary = thickness_of(land), length_of(land), boundary_of(land)
        stride = len(boundary) // 1000 + 1
        positions, depths = arc.locate(boundary[::stride])
        nearest, furthest = (near_side(positions, way * depths, 2.0 * stride) for way in (1, -1))
        worn, gaps, far = positions[nearest], depths[nearest], np.maximum(depths[furthest], 0)
        span, overhang = np.ptp(worn) + 2, np.maximum(-gaps, 0).sum()
        on_it = np.mean(1 / (1 + ((gaps - 0.5) / (1 + UNSTEADY * thickness)) ** 2))
        by_length = 1 / (1 + lead_behind(positions, depths, thickness))
        terms["left out"] = max(0, 1 - length / pieces[0].length)
        terms["front"] = on_it * min(1, span / length) ** 0.5
        terms["slender"] = on_it * np.clip(span / thickness / SLENDER - 0.5, 0, 1)
        terms["ahead"] = max(0, min(by_length, overhang / (overhang + far.sum() + 1)) - BUILT_UP)
        terms["crosswise"] = max(0, np.log2((far.max() + 1) / span / DEEPEST_NOTCH))
        terms["bulge"] = (source == "mask") * min(0.5, abs(arc.curvature) * span**2 / 8 / thickness)
        if not far.any():
            return None

    if scene:
        dot, on = scene.steps.dot, scene.steps.on(arc)
        seen = arc.locate(scene.steps.points[on])[0]
        terms["outermost"] = max(0, 1 - scene.surface_ahead(arc) / STRAY_SURFACE)
        if not land:
            share = min(1, len(on) * dot / scene.size) ** 0.5
            terms["long"] = share and terms["outermost"] and share * scene.surface_behind(arc, seen)
            if terms["long"] < LEAST_LONG or -arc.curvature * scene.size > UNWORN_HOLLOW:
                return None
        along = seen if source == "outline" and len(on) else worn
        ahead = scene.detail_beyond(arc, along, 0, -1)
        behind = scene.detail_beyond(
            arc, along, np.interp(along, worn, far, 0, 0) if land else 0, 1
        )
        terms["focus"] = focus = in_focus(behind / ahead)
        terms["hollow"] = np.clip(-arc.curvature * TIGHTEST_HOLLOW_DOTS * dot - 1, 0, 1)
        if (apart := gaps > STANDOFF * scene.size).any():
            between = scene.detail_at(arc, worn[apart], gaps[apart] * [[0.3], [0.5], [0.7]])
            filled = max(0, in_focus(between / ahead)) * (gaps[apart].mean() > NARROW_DOTS * dot)
            terms["standoff"] = apart.mean() * min(1, filled + _beside(worn[apart], seen, 3 * dot))
        if len(on):
            fitted = np.percentile(seen, [10, 90]) if source == "outline" else worn
            reach = min(1, np.ptp(fitted) / (np.ptp(np.r_[seen, worn]) + 1) / ENOUGH_REACH[source])
            enough = min(1, len(on) / ENOUGH_OUTLINE_DOTS) ** 0.5
            sharp = min(1, scene.steps.sharpness[on].mean() / SHARP) ** 2
            # A line with the same surface on both sides may be a groove, and no outline at all.
            bounds = max(focus, scene.steps.alone(arc, on) * min(1 if land else 0.6, 1 + focus))
            terms["outline"] = enough * sharp * bounds * reach**2

    earned = {name: float(POINTS[name] * share) for name, share in terms.items()}
    points = sum(earned.values())
    return Merit(points, points - earned.get("outermost", 0), float(far.max(initial=0)))


def in_focus(ratio: float) -> float:
    """A ratio of fine textures as a number from -1 to 1, which it reaches at IN_FOCUS."""
    return float(np.clip(np.log(ratio) / np.log(IN_FOCUS), -1, 1))


def _beside(positions: Floats, others: Floats, reach: float) -> float:
    """The share of `positions` that have one of the sorted `others` within `reach`."""
    before, after = (np.searchsorted(others, positions + way * reach) for way in (-1, 1))
    return float(np.mean(after > before))
