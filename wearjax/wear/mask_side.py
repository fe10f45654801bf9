"""The cutting edge from the shape of the wear alone: the land's smooth side."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from wearjax.records import Polyline
from wearjax.wear.arcs import Arc, Floats, fit_arc, fit_line_or_arc
from wearjax.wear.outline import HINT_TOLERANCE
from wearjax.wear.pieces import Piece, at_edge, boundary_of, half_pixel, near_side, thickness_of

GENTLE_SLOPE = np.tan(np.radians(4))


class Side(NamedTuple):
    arc: Arc
    land: list[Piece]
    points: Floats  # of the land's boundary on this side, in order along the arc
    miss: float  # their median distance from the arc


def longest_row(pieces: Sequence[Piece]) -> tuple[list[Piece], Floats]:
    """The pieces that line up into the longest land, and a normal to that line."""
    largest = pieces[:12]
    centres = [piece.boundary.mean(axis=0) for piece in largest]
    lines = [(centre, _long_axis([piece])) for centre, piece in zip(centres, largest, strict=True)]
    lines += [(a, b - a) for a, b in combinations(centres, 2) if (a != b).any()]
    coarse = [piece.boundary[:: len(piece.boundary) // 64 + 1] for piece in largest]
    starts = np.cumsum([0] + [len(points) for points in coarse[:-1]])
    points = np.concatenate(coarse)
    best, row = 0.0, [pieces[0]]
    for origin, direction in lines:
        normal = np.array([-direction[1], direction[0]]) / np.hypot(*direction)
        located = np.stack(Arc(origin, normal).locate(points), axis=1)
        low, high = np.minimum.reduceat(located, starts), np.maximum.reduceat(located, starts)
        crossed = (low[:, 1] <= 1) & (high[:, 1] >= -1)
        if crossed.any():
            length = (high - low)[crossed, 0].sum()
            gaps = high[crossed, 0].max() - low[crossed, 0].min() - length
            if length - max(gaps, 0) / 3 > best:
                best = length - max(gaps, 0) / 3
                row = [piece for piece, chosen in zip(largest, crossed, strict=True) if chosen]
    direction = _long_axis(row)
    return row, np.array([-direction[1], direction[0]])


def fit_side(pieces: Sequence[Piece], land: list[Piece], normal: Floats, pixel: Floats) -> Side:
    """Fit the side of `land` that `normal` points away from, taking in pieces as it goes."""
    arc = Arc(land[0].boundary[0], normal)
    for _ in range(3):
        points = side_points(land, arc, pixel)
        points = points[:: len(points) // 800 + 1]
        arc, miss = fit_line_or_arc(points, normal)
        grown = at_edge(pieces, *arc.locate(boundary_of(pieces))) or land
        if list(map(id, grown)) == list(map(id, land)):
            break
        land = grown
    return Side(arc, land, points, miss)


def side_points(land: Sequence[Piece], arc: Arc, pixel: Floats) -> Floats:
    """The boundary of the land on the side that faces the arc, in order along it."""
    boundary = boundary_of(land)
    positions, depths = arc.locate(boundary)
    # Every point near the shallowest one counts: that one alone would bias a fit outwards.
    step = 1.5 * pixel.max()
    shallowest = near_side(positions, depths, step)
    floor = np.interp(positions, positions[shallowest], depths[shallowest])
    normals = arc.normals(positions)
    reach = half_pixel(normals, pixel)
    kept = np.flatnonzero(depths < floor + 1.9 * reach)
    kept = kept[np.argsort(positions[kept])]
    return boundary[kept] - normals[kept] * reach[kept, None]


def straight_side(piece: Piece, pixel: Floats, hint: Floats | None) -> tuple[Side, float]:
    """The straightest side of a stubby piece, and the share of the piece's length that it takes."""
    stride = len(piece.boundary) // 500 + 1
    points = piece.boundary[::stride]
    angles = np.radians(np.arange(0, 360, 0.5))
    normals = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    if hint is not None:
        normals = normals[np.abs(normals @ hint) >= HINT_TOLERANCE]
    depths = normals @ points.T
    positions = normals[:, ::-1] * [1, -1] @ points.T
    band = max(1.2 * pixel.max(), 0.01 * piece.length)
    # A side lies in the shallow half, though a built-up edge may stand in front of it.
    bins = ((depths - depths.min(axis=1, keepdims=True)) * 2 / band).astype(int)
    counts = np.zeros((len(normals), bins.max() + 2))
    np.add.at(counts, (np.arange(len(normals))[:, None], bins), 1)
    counts = counts[:, :-1] + counts[:, 1:]
    counts *= np.arange(counts.shape[1]) <= bins.max(axis=1, keepdims=True) / 3
    runs = counts.max(axis=1) * stride / np.abs(normals / pixel[::-1]).max(axis=1)
    shares = np.minimum(1, runs / (np.ptp(positions, axis=1) + 1))
    best = int(np.argmax(runs * shares**2))
    on = np.abs(bins[best] - counts[best].argmax() - 0.5) < 1
    line = fit_arc(points[on], normals[best], curved=False)
    line = line.shifted(-float(half_pixel(line.normal, pixel)))
    return Side(line, [piece], points[on], 0.0), float(shares[best])


def with_gentle_ends(side: Side) -> Polyline | None:
    """The side's arc, eased to follow ends that drift off it slowly, as a helical edge does.

    A built-up edge or a chip leaves the arc steeply, or comes back to it, and is not followed.
    """
    positions, depths = side.arc.locate(side.points)
    count = min(16, len(positions))
    stretches = np.argsort(positions)[: len(positions) // count * count].reshape(count, -1)
    centres, drifts = np.median([positions[stretches], depths[stretches]], axis=-1)
    on = np.flatnonzero(np.abs(drifts) <= 1)
    if not len(on):
        return None
    drifts[on[0] : on[-1] + 1] = 0
    steep = np.abs(np.diff(drifts)) > GENTLE_SLOPE * np.diff(centres)
    if steep[: on[0]].any():
        drifts[: on[0]] = 0
    if steep[on[-1] :].any():
        drifts[on[-1] :] = 0
    if np.abs(drifts).max() < 3:
        return None
    centres = np.r_[positions.min() - 1, centres, positions.max() + 1]
    return side.arc.at(centres) + side.arc.normals(centres) * np.pad(drifts, 1, "edge")[:, None]


def round_the_bend(land: Sequence[Piece], arc: Arc, pixel: Floats) -> Polyline | None:
    """The land's smooth side where it leaves the arc for good, as it does round a tool's nose."""
    thickness = thickness_of(land)
    direction = _long_axis(land)
    normal = np.array([-direction[1], direction[0]])
    frame = Arc(arc.origin, normal * (1 if normal @ arc.normal >= 0 else -1))
    points = side_points(land, frame, pixel)
    off = arc.locate(points)[1]
    ends = np.r_[off[: len(off) // 12 + 1], off[-len(off) // 12 :]]
    if np.percentile(ends, 75) < 2 + thickness:
        return None

    window = int(max(8 * thickness, len(points) / 20, 24))
    count = 4 * len(points) // window + 2
    curve, misses = [], []
    for centre in np.linspace(0, len(points) - 1, count).astype(int):
        start = int(np.clip(centre - window // 2, 0, max(0, len(points) - window)))
        stretch = points[start : start + window]
        chord = stretch[-1] - stretch[0] + 1e-9
        local, miss = fit_line_or_arc(stretch, np.array([-chord[1], chord[0]]) / np.hypot(*chord))
        curve.append(local.at(local.locate(points[centre, None])[0])[0])
        misses.append(miss)
    return np.array(curve) if np.percentile(misses, 90) <= 0.5 + 0.05 * thickness else None


def _long_axis(pieces: Sequence[Piece]) -> Floats:
    line = cv2.fitLine(boundary_of(pieces).astype(np.float32), cv2.DIST_L2, 0, 0.01, 0.01)
    return line[:2, 0].astype(np.float64)
