"""One row of results.csv, from a mask, a grade, a reading or a failure."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wearjax.records import STATES, Grade, Image, Mask, Opinion, Sample, WearClass
from wearjax.results.options import MeasureOptions
from wearjax.wear.interval import width_interval
from wearjax.wear.measurement import Measurement, Widths, measure_wear
from wearjax.wear.verdict import Limits, Verdict, judge, state_of_wear, worst_state

Row = dict[str, Any]  # values are text, numbers, booleans or None

# Every results.csv starts with these, in this order.
COLUMNS = (
    *("image", "tool", "flute", "time", "um_per_px"),
    *("wear_area_px", "vb_max_px", "vb_mean_px", "vb_max_um", "vb_mean_um", "edge_source"),
    *("state", "needs_review", "note", "reason"),
)
_RESERVED = re.compile(
    r"mask|overlay|failed|iou|state_true|um_per_px_y|p_(green|yellow|red)"
    r"|(vb_(max|mean|p80|p95)|worn_length|wear_area|built_up_(height|area))_(px|um2?)"
    r"(_true|_low|_high)?"
)


def measure_sample(
    sample: Sample,
    image: Image | None,
    mask: Mask,
    classes: Sequence[WearClass],
    options: MeasureOptions,
) -> Measurement:
    """An edge drawn on this image counts before one given for all images."""
    edge = sample.annotation.edge() if sample.annotation else None
    if edge is None and options.edge is not None:
        edge = np.array(options.edge, np.float64)
    return measure_wear(
        image,
        mask,
        scale=sample.scale,
        drawn_edge=edge,
        edge_angle=options.edge_angle,
        class_count=max(1, len(classes)),
    )


def interval_columns(
    sample: Sample,
    image: Image | None,
    opinions: Sequence[Opinion],
    measured: Measurement,
    options: MeasureOptions,
) -> Row:
    """The interval around the VBmax that was `measured` on an ensemble's joint mask."""
    if not opinions or measured.px.joined.vb_max is None:
        return {}
    members = [measure_sample(sample, image, opinion.mask(), (), options) for opinion in opinions]
    pixel_sizes = {"px": 1.0} | ({"um": np.sqrt(np.prod(sample.scale))} if sample.scale else {})
    columns: Row = {}
    for unit, pixel_size in pixel_sizes.items():
        estimate, *own = (getattr(m, unit).joined.vb_max for m in (measured, *members))
        widths = [estimate if width is None else width for width in own]
        errors = [opinion.errors * np.sqrt(pixel_size) for opinion in opinions]
        if bounds := width_interval(estimate, widths, errors):
            columns[f"vb_max_{unit}_low"] = _rounded(bounds[0], 2)
            columns[f"vb_max_{unit}_high"] = _rounded(bounds[1], 2)
    return columns


def mask_row(
    sample: Sample,
    measured: Measurement,
    classes: Sequence[WearClass],
    limits: Limits,
    *,
    doubt: str | None = None,
    true: Measurement | None = None,
    columns: Mapping[str, Any] | None = None,
) -> Row:
    values: Row = {"edge_source": measured.edge_source}
    note = None
    if measured.px.joined.vb_max is None:
        note = "no reference edge was found, so VB is blank"
        if sample.scale:  # a verdict was due, and none can be given
            doubt, note = _joined(doubt, note), None
    elif not sample.scale:
        note = "no scale, so no verdict"
    if true is not None:
        true_verdict = _verdict(true, limits)
        values["state_true"] = true_verdict and true_verdict.state
        values["vb_max_px_true"] = true.px.joined.vb_max
        values["vb_max_um_true"] = true.um and true.um.joined.vb_max
    values |= _size_columns(measured, classes)
    values = {key: _rounded(value, 2) for key, value in values.items()}
    return _row(
        sample, limits, _verdict(measured, limits), doubt, note, values | {**(columns or {})}
    )


def grade_row(sample: Sample, grade: Grade, limits: Limits) -> Row:
    chances = dict(zip(STATES, map(float, grade.probabilities), strict=True))
    verdict = Verdict(grade.state, f"graded {grade.state}, probability {chances[grade.state]:.2f}")
    values = {f"p_{state}": chance for state, chance in chances.items()}
    return _row(sample, limits, verdict, grade.doubt, None, values | {"reading": grade.reading})


def reading_row(
    sample: Sample, vb_max_mm: float, vb_mean_mm: float | None, limits: Limits, doubt: str | None
) -> Row:
    """For a width that was measured elsewhere."""
    values: Row = {"image": sample.name or None, "vb_max_um": 1000 * vb_max_mm}
    values["vb_mean_um"] = vb_mean_mm and 1000 * vb_mean_mm
    return _row(sample, limits, judge(vb_max_mm, vb_mean_mm, limits), doubt, None, values)


def failure_row(sample: Sample, message: str, limits: Limits) -> Row:
    return _row(sample, limits, None, message, None, {"failed": True})


def _row(
    sample: Sample,
    limits: Limits,
    verdict: Verdict | None,
    doubt: str | None,
    note: str | None,
    values: Row,
) -> Row:
    state, reason = verdict or (None, None)
    if doubt and worst_state([state, "yellow"]) != state:
        state, reason = "yellow", _joined("needs a look", reason)
    row: Row = dict.fromkeys(COLUMNS)
    row.update(image=sample.name, tool=sample.tool, flute=sample.flute, time=sample.time)
    row.update(state=state, needs_review=bool(doubt), note=_joined(doubt, note), reason=reason)
    if sample.scale:
        row["um_per_px"] = sample.scale.x
        if sample.scale.y != sample.scale.x:
            row["um_per_px_y"] = sample.scale.y
    row |= {key: _rounded(value, 6) for key, value in values.items()}
    if sample.wear_mm is not None:
        row["wear_mm"] = sample.wear_mm
        row["state_true"] = state_of_wear(sample.wear_mm, limits)
    if sample.state:
        row["state_true"] = sample.state
    return row | {_free_name(key, row): value for key, value in sample.extra.items()}


def _free_name(column: str, row: Row) -> str:
    """A user's column must not pass for one of ours, even in a row that lacks ours."""
    return f"{column}_given" if column in row or _RESERVED.fullmatch(column) else column


def _size_columns(measured: Measurement, classes: Sequence[WearClass]) -> Row:
    values: Row = {}
    for sizes, unit, area_unit in ((measured.px, "px", "px"), (measured.um, "um", "um2")):
        if sizes is None:
            continue
        values |= _width_columns(sizes.joined, unit, area_unit, "")
        values[f"built_up_height_{unit}"] = sizes.built_up_height
        values[f"built_up_area_{area_unit}"] = sizes.built_up_area
        if len(classes) > 1:
            for wear_class, widths in zip(classes, sizes.classes, strict=True):
                values |= _width_columns(widths, unit, area_unit, f"_{wear_class.name}")
    return values


def _width_columns(widths: Widths, unit: str, area_unit: str, suffix: str) -> Row:
    return {
        f"wear_area_{area_unit}{suffix}": widths.area,
        f"vb_max_{unit}{suffix}": widths.vb_max,
        f"vb_mean_{unit}{suffix}": widths.vb_mean,
        f"vb_p80_{unit}{suffix}": widths.vb_p80,
        f"vb_p95_{unit}{suffix}": widths.vb_p95,
        f"worn_length_{unit}{suffix}": widths.length,
    }


def _verdict(measured: Measurement, limits: Limits) -> Verdict | None:
    if measured.um is None:
        return None
    widest, mean = measured.um.joined.vb_max, measured.um.joined.vb_mean
    if widest is None or mean is None:
        return None
    # Judged as written in the row, so that a reader who applies the limits gets the same state.
    return judge(round(widest, 2) / 1000, round(mean, 2) / 1000, limits)


def _rounded(value: Any, digits: int) -> Any:
    """A plain Python value; NaN becomes a blank."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float):
        return round(value, digits) if np.isfinite(value) else None
    return value


def _joined(*parts: str | None) -> str | None:
    return "; ".join(filter(None, parts)) or None
