"""What a command found, as the Python API returns it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wearjax.records import STATES
from wearjax.results.rows import Row


@dataclass(frozen=True)
class Results:
    rows: list[Row] = field(repr=False)  # as in results.csv, with None for a blank
    tools: list[Row] = field(repr=False)  # as in tools.csv
    metrics: dict[str, Any] = field(default_factory=dict)  # as in metrics.json
    report: Path | None = None  # None where nothing was written
    notes: tuple[str, ...] = ()

    @property
    def failures(self) -> int:
        """How many images could not be read. Each has a row with the cause in `note`."""
        return sum(bool(row.get("failed")) for row in self.rows)

    def __str__(self) -> str:
        done = [row for row in self.rows if not row.get("failed")]
        states = Counter(row["state"] for row in done)
        counts = {
            **{state: states[state] for state in STATES},
            "with no verdict": states[None],
            "failed": self.failures,
        }
        text = ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "No rows"
        if doubts := sum(row["needs_review"] for row in done):
            text += f"; {doubts} to look at"
        return f"{text}. Report: {self.report}" if self.report else f"{text}."
