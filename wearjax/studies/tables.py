"""A study's tables, as CSV rows, Markdown and LaTeX."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
}


class Cell(NamedTuple):
    value: float | None
    iqr: float | None = None
    style: str = ".3f"
    best: bool = False

    def __str__(self) -> str:
        if self.value is None:
            return "–"
        spread = "" if self.iqr is None else f" ({self.iqr:{self.style}})"
        return f"{self.value:{self.style}}{spread}"


class Line(NamedTuple):
    labels: tuple[str, ...]
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class ScoreTable:
    name: str  # of its files
    caption: str
    labels: Sequence[str]  # the headings of the columns that name a line
    columns: Sequence[str]
    lines: Sequence[Line]


def over_folds(values: Iterable[float | None], style: str = ".3f") -> Cell:
    """The median and the interquartile range of the values that there are."""
    known = [value for value in values if value is not None]
    if not known:
        return Cell(None)
    low, median, high = np.percentile(known, (25, 50, 75)).tolist()
    return Cell(median, high - low, style)


def mark_best(lines: Sequence[Line], signs: Sequence[int]) -> list[Line]:
    """Marks each column's highest value (sign 1), its lowest (-1) or none (0)."""

    def marked(column: int, cell: Cell) -> Cell:
        sign = signs[column]
        values = [sign * v for line in lines if (v := line.cells[column].value) is not None]
        stands_out = cell.value is not None and min(values) < max(values) == sign * cell.value
        return cell._replace(best=stands_out)

    return [Line(labels, tuple(map(marked, range(len(signs)), cells))) for labels, cells in lines]


def as_rows(table: ScoreTable) -> list[dict[str, Any]]:
    """For a CSV file: plain numbers, with each range in a column of its own."""
    rows: list[dict[str, Any]] = [
        dict(zip(table.labels, x.labels, strict=True)) for x in table.lines
    ]
    for index, column in enumerate(table.columns):
        cells = [line.cells[index] for line in table.lines]
        has_range = any(cell.iqr is not None for cell in cells)
        for row, cell in zip(rows, cells, strict=True):
            row |= {column: cell.value} | ({f"{column} IQR": cell.iqr} if has_range else {})
    return rows


def as_markdown(table: ScoreTable) -> str:
    def text(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(words.split()))

    rows = [
        list(map(text, (*table.labels, *table.columns))),
        ["---"] * len(table.labels) + ["---:"] * len(table.columns),
        *(
            [*map(text, labels), *(f"**{cell}**" if cell.best else str(cell) for cell in cells)]
            for labels, cells in table.lines
        ),
    ]
    return "\n".join([text(table.caption), "", *(f"| {' | '.join(row)} |" for row in rows), ""])


def as_latex(table: ScoreTable) -> str:
    """A table for the booktabs package."""

    def text(words: object) -> str:
        return " ".join(str(words).split()).translate(str.maketrans(_LATEX))

    def row(labels: Iterable[str], cells: Iterable[Cell] = ()) -> str:
        numbers = (rf"\textbf{{{text(cell)}}}" if cell.best else text(cell) for cell in cells)
        return " & ".join([*map(text, labels), *numbers]) + r" \\"

    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\scriptsize",
            rf"\caption{{{text(table.caption)}}}",
            rf"\begin{{tabular}}{{{'l' * len(table.labels)}{'r' * len(table.columns)}}}",
            r"\toprule",
            row((*table.labels, *table.columns)),
            r"\midrule",
            *(row(*line) for line in table.lines),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )
