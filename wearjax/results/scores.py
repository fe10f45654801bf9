"""The errors of measured widths and verdicts, from rows that also hold the true ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wearjax.metrics.agreement import agreement
from wearjax.results.rows import Row


def width_scores(rows: Sequence[Row]) -> dict[str, Any]:
    """Empty unless some row was measured beside its true mask."""
    rows = [row for row in rows if "vb_max_px_true" in row]
    scores: dict[str, Any] = {}
    for unit in ("um", "px"):
        pairs = [(row[f"vb_max_{unit}"], row[f"vb_max_{unit}_true"]) for row in rows]
        if complete := [pair for pair in pairs if None not in pair]:
            errors = agreement(*zip(*complete, strict=True))
            scores[f"vb_error_{unit}"] = {
                "images": len(complete),
                **{key: value and round(value, 2) for key, value in errors._asdict().items()},
            }
        if bounded := [row for row in rows if _has_interval_and_truth(row, unit)]:
            scores[f"vb_interval_{unit}"] = _interval_scores(bounded, unit)
    if judged := [row for row in rows if row["state"] and row["state_true"]]:
        scores["verdicts_compared"] = len(judged)
        scores["verdicts_that_disagree"] = [
            {key: row[key] for key in ("image", "state", "state_true")}
            for row in judged
            if row["state"] != row["state_true"]
        ]
    return scores


def _has_interval_and_truth(row: Row, unit: str) -> bool:
    return all(row.get(f"vb_max_{unit}_{part}") is not None for part in ("low", "true"))


def _interval_scores(rows: Sequence[Row], unit: str) -> dict[str, Any]:
    low, true, high = (
        np.array([row[f"vb_max_{unit}_{part}"] for row in rows]) for part in ("low", "true", "high")
    )
    return {
        "images": len(rows),
        "coverage": round(float(np.mean((low <= true) & (true <= high))), 3),
        "median_width": round(float(np.median(high - low)), 2),
    }
