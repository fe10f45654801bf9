"""`predict` and `evaluate`: a trained run applied to files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wearjax.errors import UserError
from wearjax.files import file_digest
from wearjax.io.folder import find_inputs
from wearjax.io.problems import raise_if_fatal
from wearjax.results.options import DEFAULT_OPTIONS, MeasureOptions
from wearjax.results.summary import Results
from wearjax.results.writer import ResultWriter
from wearjax.rundir import holds_run, read_run
from wearjax.workflows.kinds import open_run

Location = str | os.PathLike[str]


def load(run: Location) -> Any:
    """The trained model of a run folder: a `Segmenter`, a `SegmenterEnsemble` or a `Grader`."""
    return open_run(Path(run))[1]


def output_folder(out: Location) -> Path:
    if holds_run(Path(out)):
        raise UserError(f"{out} is a run folder, with a report of its own. Give another --out.")
    return Path(out)


def predict(
    run: Location,
    images: Location | Sequence[Location],
    out: Location,
    *,
    um_per_px: float | None = None,
    options: MeasureOptions = DEFAULT_OPTIONS,
) -> Results:
    """Write masks, measurements or states, and a report, for image files and folders of them."""
    paths = [Path(images)] if isinstance(images, str | os.PathLike) else list(map(Path, images))
    samples = find_inputs(paths, um_per_px=um_per_px, exclude=Path(out))
    if not samples:
        where = ", ".join(map(str, paths))
        raise UserError(f"There are no images in {where}. Give JPEG, PNG, TIFF or BMP files.")
    kind, model = open_run(Path(run))
    writer = ResultWriter(output_folder(out), samples, classes=model.classes, options=options)
    kind.annotator(model, writer)(samples)
    return writer.finish(title=f"Wear in {paths[0].resolve().name}" if len(paths) == 1 else "Wear")


def evaluate(
    run: Location,
    data: Location,
    out: Location,
    *,
    um_per_px: float | None = None,
    options: MeasureOptions = DEFAULT_OPTIONS,
) -> Results:
    """Score a run on labelled images: those in test/, else those in val/, else all."""
    kind, model = open_run(Path(run))
    dataset = kind.read_labelled(model, Path(data), um_per_px)
    raise_if_fatal(dataset.problems)
    samples = kind.labelled(dataset)
    notes = [problem.message for problem in dataset.problems]
    for split in ("test", "val"):
        if part := [sample for sample in samples if sample.split == split]:
            notes.append(f"Only the images in {split}/ are scored.")
            samples = part
            break
    seen = set(read_run(Path(run)).trained_on)
    if known := sum(file_digest(sample.path) in seen for sample in samples):
        notes.append(f"The run trained on {known} of these images, so the scores flatter it.")
    writer = ResultWriter(output_folder(out), samples, classes=model.classes, options=options)
    metrics = kind.score(model, samples, writer)
    title = f"{Path(run).resolve().name} on {Path(data).resolve().name}"
    return writer.finish(title=title, metrics=metrics, notes=notes)
