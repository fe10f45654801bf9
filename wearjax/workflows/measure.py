"""`measure`: wear widths, verdicts and tool life from masks or readings, with no model."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wearjax.errors import UserError
from wearjax.io.folder import read_dataset
from wearjax.io.images import DECODING_THREADS, as_image, read_image
from wearjax.io.layout import ImageIndex, Name, list_files
from wearjax.io.problems import about, raise_if_fatal
from wearjax.io.scale import given_scale
from wearjax.records import Dataset, Image, Mask, Sample, Segmentation, WearClass
from wearjax.report.overlay import numbered_classes
from wearjax.results import rows
from wearjax.results.folder import OutputFolder
from wearjax.results.options import MeasureOptions
from wearjax.results.readings import read_wear_table
from wearjax.results.summary import SUMMARY_FILES, Results, write_summary
from wearjax.results.table import Table
from wearjax.results.tools import follow_tools, tool_row
from wearjax.results.writer import ResultWriter
from wearjax.wear.familiarity import unusable
from wearjax.wear.verdict import Limits, named_limits

MOST_CLASSES = 32


def measure(
    data: Path | str | NDArray[Any],
    out: Path | str | None = None,
    *,
    um_per_px: float | None = None,
    image: NDArray[Any] | None = None,
    limits: Limits | str = "default",
    edge_angle: float | None = None,
    edge: ArrayLike | None = None,
    labelme: bool = False,
) -> Results:
    """Measure a folder of images and masks, a CSV of tool, time and wear, or one mask in memory.

    A mask in memory holds class numbers, or 0 and one other value; its `image` helps to find the
    edge. `limits` may name a preset. Without `out`, nothing is written.
    """
    options = MeasureOptions(
        limits=named_limits(limits) if isinstance(limits, str) else limits,
        edge_angle=edge_angle,
        edge=None if edge is None else tuple(map(tuple, np.reshape(edge, (-1, 2)).tolist())),
        labelme=labelme,
    )
    folder = None if out is None else Path(out)
    if not isinstance(data, str | os.PathLike):
        return _measure_array(data, image, folder, um_per_px, options)
    if image is not None:
        raise UserError(f"`image` goes with a mask in memory, not with the path {data}.")
    return measure_path(Path(data), folder, um_per_px, options)


def measure_path(
    data: Path, out: Path | None, um_per_px: float | None, options: MeasureOptions
) -> Results:
    if data.suffix.lower() in (".csv", ".tsv", ".txt") and not data.is_dir():
        return _measure_table(data, out, options)
    dataset = read_dataset(data, um_per_px=um_per_px)
    damaged = _damaged_annotations(dataset)
    raise_if_fatal(
        problem for problem in dataset.problems if problem.message not in damaged.values()
    )
    samples = [sample for sample in dataset.samples if sample.annotation or sample.name in damaged]
    if not samples:
        raise UserError(
            f"{data} has no masks or labelme files, and `measure` needs them. Add them, or use "
            "`wearjax predict` with a trained run."
        )
    sink = _sink(out, samples, dataset.classes, options)

    def add(sample: Sample) -> rows.Row:
        if sample.annotation is None:
            return sink.add_failure(sample, damaged[sample.name])
        try:
            picture, mask = read_image(sample.path), sample.annotation.mask()
        except UserError as error:
            return sink.add_failure(sample, str(error))
        return sink.add_mask(sample, picture, _segmentation(mask, picture))

    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        table = list(pool.map(add, samples))
    unlabelled = about(
        (s.name for s in dataset.samples if not s.annotation and s.name not in damaged),
        "Images without a mask, which were not measured",
        "Label them; an empty mask means no wear.",
    )
    notes = [problem.message for problem in (*dataset.problems, *unlabelled) if not problem.fatal]
    return _finish(sink, table, f"Wear in {data.resolve().name}", notes)


@dataclass(frozen=True)
class _RowsOnly:
    """Stands in for a ResultWriter where nothing is to be written."""

    classes: Sequence[WearClass]
    options: MeasureOptions

    def add_mask(self, sample: Sample, image: Image | None, found: Segmentation) -> rows.Row:
        measured = rows.measure_sample(sample, image, found.mask, self.classes, self.options)
        return rows.mask_row(sample, measured, self.classes, self.options.limits, doubt=found.doubt)

    def add_failure(self, sample: Sample, message: str) -> rows.Row:
        return rows.failure_row(sample, message, self.options.limits)


def _sink(
    out: Path | None,
    samples: Sequence[Sample],
    classes: Sequence[WearClass],
    options: MeasureOptions,
) -> ResultWriter | _RowsOnly:
    if out is None:
        return _RowsOnly(classes, options)
    return ResultWriter(out, samples, classes=classes, options=options)


def _finish(
    sink: ResultWriter | _RowsOnly, table: list[rows.Row], title: str, notes: Sequence[str] = ()
) -> Results:
    if isinstance(sink, ResultWriter):
        return sink.finish(title=title, notes=notes)
    tools = follow_tools(table, sink.options.limits)
    return Results(table, [tool_row(tool) for tool in tools], notes=tuple(notes))


def _segmentation(mask: Mask, image: Image | None) -> Segmentation:
    """Marked wear is believed. An empty mask is not, on a picture in which nothing can be seen."""
    return Segmentation(mask, None if image is None or mask.any() else unusable(image))


def _damaged_annotations(dataset: Dataset) -> dict[str, str]:
    """The message for each image whose own annotation file could not be read."""
    fatal = [problem.message for problem in dataset.problems if problem.fatal]
    bare = ImageIndex([Name(sample.name) for sample in dataset.samples if not sample.annotation])
    return {
        str(image): message
        for file in (list_files(dataset.root) if fatal else ())
        for image in bare.annotated_by(file)
        for message in fatal
        if message.startswith(str(dataset.root / file))
    }


def _measure_table(path: Path, out: Path | None, options: MeasureOptions) -> Results:
    table = read_wear_table(path, options.limits)
    title = f"Tool life in {path.name}"
    if out is None:
        return _finish(_RowsOnly((), options), table, title)
    folder = OutputFolder(out)
    folder.protect([path])
    folder.check(SUMMARY_FILES)
    Table(folder, "results.csv", rows.COLUMNS).write(table)
    return write_summary(folder, table, title=title, options=options)


def _measure_array(
    array: ArrayLike,
    image: NDArray[Any] | None,
    out: Path | None,
    um_per_px: float | None,
    options: MeasureOptions,
) -> Results:
    mask = _as_mask(np.asarray(array))
    picture = None if image is None else as_image(image)
    if picture is not None and picture.shape[:2] != mask.shape:
        raise UserError(f"The mask has the shape {mask.shape}, but the image {picture.shape[:2]}.")
    if options.labelme:
        raise UserError("`labelme` copies image files, so give a folder and not a mask in memory.")
    sample = Sample("image.png", Path(os.devnull), scale=given_scale(um_per_px))
    classes, found = numbered_classes(int(mask.max())), _segmentation(mask, picture)
    sink = _sink(out, [sample], classes, options)
    return _finish(sink, [sink.add_mask(sample, picture, found)], "Wear")


def _as_mask(array: NDArray[Any]) -> Mask:
    if array.ndim != 2 or not array.size or array.dtype.kind not in "buif":
        raise UserError(f"A mask is a 2-D array of numbers, not {array.dtype} {array.shape}.")
    top = array.max()
    if (
        array.min() >= 0
        and top <= MOST_CLASSES
        and ((mask := array.astype(np.uint8)) == array).all()
    ):
        return np.ascontiguousarray(mask)
    if top > 0 and ((array == 0) | (array == top)).all():
        return np.ascontiguousarray(array > 0, np.uint8)
    raise UserError(
        "The mask holds shades or probabilities. Give class numbers, or threshold it first."
    )
