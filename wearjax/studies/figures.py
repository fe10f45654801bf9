"""A study's figures, each as a PDF for a paper and as an SVG or JPEG for the report."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from wearjax.records import Image
from wearjax.report.charts import COLOURS

_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # equal studies, equal files

Boxes = Mapping[str, Mapping[str, Sequence[float]]]  # by place on the axis, then by colour


class Drawing(NamedTuple):
    name: str
    caption: str
    files: dict[str, bytes]  # by extension; the report shows the first


class Confusion(NamedTuple):
    title: str
    true: Sequence[str]
    predicted: Sequence[str]
    counts: np.ndarray


@contextmanager
def _style() -> Iterator[None]:
    # Users' names stay text: a $ starts no formula, and the viewer supplies the SVG's glyphs.
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rc("text", parse_math=False)
        matplotlib.rc("svg", fonttype="none", hashsalt="wearjax")
        matplotlib.rc("pdf", fonttype=42)
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes", titlesize=9)
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _panels(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def _files(figure: Figure, formats: Sequence[str] = ("svg", "pdf")) -> dict[str, bytes]:
    files = {}
    for extension in formats:
        content = io.BytesIO()
        figure.savefig(content, format=extension, dpi=150, metadata=_UNDATED.get(extension))
        files[extension] = content.getvalue()
        figure.set_layout_engine("none")  # laying out is the slow part, and is done
    return files


@_style()
def box_plots(panels: Mapping[str, Boxes], y_label: str, legend: str) -> dict[str, bytes]:
    figure, axes = _panels(len(panels), 2, 6, 3.4)
    series = list(dict.fromkeys(s for p in panels.values() for place in p.values() for s in place))
    width = 0.8 / len(series)
    for ax, (title, places) in zip(axes, panels.items(), strict=True):
        for x, place in enumerate(places.values()):
            for k, name in enumerate(series):
                colour = COLOURS[k % len(COLOURS)]
                ax.boxplot(
                    [place.get(name, ())],
                    positions=[x - 0.4 + (k + 0.5) * width],
                    widths=0.8 * width,
                    patch_artist=True,
                    manage_ticks=False,
                    boxprops={"facecolor": (colour, 0.3), "edgecolor": colour},
                    medianprops={"color": colour, "linewidth": 2},
                    whiskerprops={"color": colour},
                    capprops={"color": colour},
                    flierprops={"markeredgecolor": colour, "markersize": 4},
                )
        ax.set_xticks(range(len(places)), list(places))
        ax.set(title=title, ylabel=y_label, xlim=(-0.5, len(places) - 0.5))
        ax.grid(axis="y", alpha=0.3)
    keys = [Patch(color=COLOURS[k % len(COLOURS)], label=name) for k, name in enumerate(series)]
    figure.legend(
        handles=keys, title=legend, loc="outside lower center", ncols=len(keys), frameon=False
    )
    return _files(figure)


@_style()
def confusion_matrices(matrices: Sequence[Confusion], columns: int) -> dict[str, bytes]:
    """Each cell has its count, and its share of the true class."""
    side = max(2.9, 0.8 * max(len(matrix.true) for matrix in matrices))
    figure, axes = _panels(len(matrices), columns, side + 0.3, side)
    for ax, (title, true, predicted, counts) in zip(axes, matrices, strict=True):
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            text, ink = f"{share:.1%}\n{counts[row, column]:,}", "w" if share > 0.6 else "k"
            ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=8)
        ax.set_xticks(np.arange(len(predicted)) + 0.5, predicted)
        ax.set_yticks(np.arange(len(true)) + 0.5, true)
        ax.set(title=title, xlabel="predicted", ylabel="true", ylim=(len(true), 0))
    return _files(figure)


@_style()
def picture_grid(rows: Sequence[Sequence[tuple[str, Image]]]) -> dict[str, bytes]:
    """Rows of equal length, of pictures with their titles."""
    pictures = [picture for row in rows for picture in row]
    aspect = float(np.clip(np.median([x.shape[0] / x.shape[1] for _, x in pictures]), 0.1, 1.5))
    width = min(3.2 / min(aspect, 1), 16 / len(rows[0]))
    figure, axes = _panels(len(pictures), len(rows[0]), width, width * aspect + 0.3)
    for ax, (title, picture) in zip(axes, pictures, strict=True):
        ax.imshow(picture)
        ax.set_title(title)
        ax.set_axis_off()
    return _files(figure, ("jpg",))
