"""From a mask to ISO 3685-style flank wear widths."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from wearjax.records import Image, Mask, Polyline, Scale

EdgeSource = Literal["drawn", "outline", "mask", "none"]


@dataclass(frozen=True)
class Widths:
    """The size of a wear land. With no wear all are 0; with no edge only the area is known."""

    area: float
    vb_max: float | None = None
    vb_mean: float | None = None  # over the worn length, like the percentiles
    vb_p80: float | None = None
    vb_p95: float | None = None
    length: float | None = None  # worn length, along the edge


@dataclass(frozen=True, eq=False)
class Sizes:
    """Everything that was measured, in one unit (areas in its square)."""

    joined: Widths  # all wear classes together
    classes: tuple[Widths, ...]  # classes[k - 1] is mask value k
    built_up_area: float | None  # material beyond the edge; None where there is no edge
    built_up_height: float | None
    profile_position: NDArray[np.float64]  # along the edge, rising from 0; empty with no land
    profile_width: NDArray[np.float64]  # of the joined classes, at each position


@dataclass(frozen=True, eq=False)
class Measurement:
    edge: Polyline | None  # the reference edge, in image pixels
    edge_source: EdgeSource
    px: Sizes
    um: Sizes | None  # None without a scale
    marker: Polyline | None  # VBmax in image pixels: its foot on the edge, then its far end


def measure_wear(
    image: Image | None,
    mask: Mask,
    *,
    scale: Scale | None = None,
    drawn_edge: Polyline | None = None,
    edge_angle: float | None = None,
    class_count: int = 1,
) -> Measurement:
    """Measure the wear in `mask` at right angles to the cutting edge.

    `edge_angle` is the edge's rough direction in degrees, anticlockwise as the picture is seen:
    0 is level and 90 is upright.
    """
    rows, columns = np.nonzero(mask)
    if not len(rows):
        zero = Widths(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        none = Sizes(zero, (zero,) * class_count, 0.0, 0.0, np.empty(0), np.empty(0))
        source: EdgeSource = "none" if drawn_edge is None else "drawn"
        return Measurement(drawn_edge, source, none, none if scale else None, None)
    points = np.stack([columns, rows], axis=1) + 0.5
    ends = cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32))).astype(np.float64)
    edge = max(ends[:2], ends[1:3], key=lambda side: float(np.hypot(*(side[1] - side[0]))))
    if drawn_edge is not None:
        edge = drawn_edge[[0, -1]]
    along = (edge[1] - edge[0] + 1e-9) / np.hypot(*(edge[1] - edge[0] + 1e-9))
    across = np.array([-along[1], along[0]])
    across *= 1 if (points.mean(axis=0) - edge[0]) @ across >= 0 else -1
    position, depth = (points - edge[0]) @ along, (points - edge[0]) @ across
    bins = (position - position.min()).astype(int)

    def profile(chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
        widths = np.zeros(bins.max() + 1)
        np.maximum.at(widths, bins[chosen], depth[chosen] + 0.5)
        return widths

    def summary(chosen: NDArray[np.bool_], unit: float) -> Widths:
        widths = profile(chosen) * unit
        worn = widths[widths > 0] if widths.any() else np.zeros(1)
        p80, p95 = np.percentile(worn, [80, 95])
        length = np.count_nonzero(worn) * unit
        return Widths(chosen.sum() * unit**2, worn.max(), worn.mean(), p80, p95, length)

    def sizes(unit: float) -> Sizes:
        labels = mask[rows, columns]
        widths = profile(labels > 0) * unit
        classes = tuple(summary(labels == k + 1, unit) for k in range(class_count))
        positions = np.arange(len(widths)) * float(unit)
        return Sizes(summary(labels > 0, unit), classes, 0.0, 0.0, positions, widths)

    tip = points[depth.argmax()]
    marker = np.stack([tip - depth.max() * across, tip])
    source = "mask" if drawn_edge is None else "drawn"
    return Measurement(edge, source, sizes(1.0), sizes(scale.x) if scale else None, marker)
