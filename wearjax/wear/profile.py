"""The width of the wear at each position along an edge, at right angles to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wearjax.records import Polyline
from wearjax.wear.arcs import Floats
from wearjax.wear.pieces import half_pixel


class Profile(NamedTuple):
    """One entry for each unit of length along the edge, in the plane with square pixels."""

    widths: Floats  # from the edge to the far side of the wear; 0 where unworn
    heights: Floats  # of material in front of the edge
    normals: Floats  # of the edge, into the tool
    marker: Polyline | None  # the greatest width: its foot on the edge, then its far end


NO_PROFILE = Profile(np.empty(0), np.empty(0), np.empty((0, 2)), None)


def project(line: Polyline, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Each point's position along `line`, its depth behind it, and the direction of that depth.

    A point belongs to the nearest part of the line, whose ends go on for ever.
    """
    steps = np.diff(line, axis=0)
    lengths = np.hypot(*steps.T)
    tangents = steps / lengths[:, None]
    low, high = np.zeros(len(steps)), lengths.copy()
    low[0], high[-1] = -np.inf, np.inf
    nearest = np.empty(len(points), np.intp)
    chunk = max(1, 200_000 // len(steps))
    for start in range(0, len(points), chunk):
        x, y = points[start : start + chunk].T[:, :, None] - line[:-1].T[:, None]
        along = np.clip(x * tangents[:, 0] + y * tangents[:, 1], 0, lengths)
        squares = (x - along * tangents[:, 0]) ** 2 + (y - along * tangents[:, 1]) ** 2
        nearest[start : start + chunk] = squares.argmin(axis=1)
    tangent, offset = tangents[nearest], points - line[nearest]
    along = np.clip((offset * tangent).sum(axis=1), low[nearest], high[nearest])
    offset -= along[:, None] * tangent
    normals = tangent[:, ::-1] * [-1, 1]
    depths = np.copysign(np.hypot(*offset.T), (offset * normals).sum(axis=1))
    apart = np.abs(depths) > 1e-6
    normals[apart] = offset[apart] / depths[apart, None]
    return (np.cumsum(lengths) - lengths)[nearest] + along, depths, normals


def width_profile(line: Polyline, boundaries: Sequence[Floats], pixel: Floats) -> Profile:
    if not boundaries:
        return NO_PROFILE
    points = np.concatenate(boundaries)
    positions, depths, normals = project(line, points)
    reach = half_pixel(normals, pixel)
    positions += 0.5 - positions.min()

    # Behind a bend, or with oblong pixels, neighbours on the boundary skip positions: fill them.
    ends = np.cumsum([len(boundary) for boundary in boundaries])
    following = np.arange(1, len(points) + 1)
    following[ends - 1] = np.r_[0, ends[:-1]]
    strides = positions[following] - positions
    strides[np.abs(strides) > 2 * np.abs(depths) + 2 * pixel.max()] = 0  # a leap to another part
    counts = np.maximum(1, np.ceil(np.abs(strides) - 1e-6)).astype(int)
    source = np.repeat(np.arange(len(points)), counts)
    shares = (np.arange(len(source)) - (np.cumsum(counts) - counts)[source]) / counts[source]
    bins = (positions[source] + shares * strides[source]).astype(int)
    filled = depths[source] + shares * (depths[following] - depths)[source]

    widths, heights = np.zeros((2, bins.max() + 1))
    np.maximum.at(widths, bins, np.where(filled > 0, filled + reach[source], 0))
    np.maximum.at(heights, bins, reach[source] - filled)
    directions = np.tile(normals[0], (len(widths), 1))
    directions[bins] = normals[source]
    tip = int(np.argmax(depths + reach))
    marker = points[tip] + np.outer([-depths[tip], reach[tip]], normals[tip])
    return Profile(widths, heights, directions, marker if widths.any() else None)
