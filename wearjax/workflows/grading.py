"""Grading runs: the functions of `kinds.Kind`."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from wearjax.config.grading import PAPER_WINDOWS, RULES
from wearjax.config.validation import validate
from wearjax.data.cache import ArrayCache
from wearjax.data.checks import Findings
from wearjax.data.pairs import triplets
from wearjax.data.series import load_pictures, series_of, true_state
from wearjax.data.splits import Split
from wearjax.errors import UserError
from wearjax.inference.grader import Grader, Reading, Stream
from wearjax.io.folder import read_dataset
from wearjax.io.images import read_image
from wearjax.io.order import order_problems
from wearjax.io.problems import raise_if_fatal
from wearjax.metrics.grading import Graded, summarise
from wearjax.records import STATES, Dataset, Grade, Image, Sample
from wearjax.results.writer import ResultWriter
from wearjax.synthetic.holes import write_holes
from wearjax.tasks import grading, grading_paper
from wearjax.tasks.grading_plan import plan_run
from wearjax.training.task import Variables
from wearjax.wear.familiarity import fit_reference
from wearjax.wear.verdict import Limits
from wearjax.workflows.kinds import Card, Prepared

HEADLINE = ("accuracy", "balanced_accuracy", "critical_errors")
BRIEF = ("errors", *HEADLINE, "red_delay", "red_delay_lasting")  # for each tool
READ_AHEAD = 2


class ScoredSeries(NamedTuple):
    name: str
    graded: Graded
    by_window: dict[int, Graded]
    pair_accuracy: float | None


def generate(folder: Path, config: ConfigDict) -> None:
    validate(config, RULES)
    write_holes(folder, seed=config.seed, **config.generated)


def labelled(dataset: Dataset) -> list[Sample]:
    samples = [sample for sample in dataset.samples if sample.state or sample.wear_mm is not None]
    if not samples:
        raise UserError(
            f"{dataset.root} has no states, and grading needs them. Add a state or wear_mm column "
            "to metadata.csv, or sort the images into folders tool/state/."
        )
    raise_if_fatal(order_problems(samples))
    return samples


def prepare(
    config: ConfigDict,
    dataset: Dataset,
    findings: Findings,
    split: Split,
    cache: ArrayCache,
    rejoin: bool,
) -> Prepared:
    config, size = plan_run(config, dataset, findings, split)
    pictures = load_pictures(split, size, Limits(**config.limits))
    reference = fit_reference(pictures.signatures, list(map(str, pictures.series)))
    card = {"size": size, "reference": reference}
    if config.loss != "progress":
        return Prepared(config, card, *grading_paper.build_task(config, pictures))
    task = grading.build_task(config, pictures)
    return Prepared(config, card, task, partial(grading.conclude, config, pictures))


def load(config: ConfigDict, card: Card, weights: Variables) -> Grader:
    if config.loss != "cross_entropy" and not card.keys() & {"calibration", "means"}:
        raise UserError("This grader's training is unfinished. Run its `train` command to go on.")
    return Grader(config, card, weights)


def read_labelled(model: Grader, data: Path, um_per_px: Any) -> Dataset:
    return read_dataset(data, um_per_px=um_per_px)


def annotator(model: Grader, writer: ResultWriter) -> Callable[[Sequence[Sample]], None]:
    streams: dict[object, Stream] = {}

    def annotate(samples: Sequence[Sample]) -> None:
        raise_if_fatal(order_problems(samples))
        again = {sample.name for sample in samples if sample.name in writer.done}
        earlier = bool(writer.done)
        for sample, image, reading in _readings(model, samples, writer):
            series = series_of(sample)
            if series not in streams or sample.name in again:
                streams[series] = _replayed(model, writer, sample) if earlier else model.stream()
            writer.add_grade(sample, image, streams[series].add(reading))
            if sample.name in again:  # the stream now ends here, short of the later rows
                del streams[series]

    return annotate


def score(model: Grader, samples: Sequence[Sample], writer: ResultWriter) -> dict[str, Any]:
    return pooled_scores(score_series(model, samples, writer))


def score_series(
    model: Grader,
    samples: Sequence[Sample],
    writer: ResultWriter,
    windows: Sequence[int] = PAPER_WINDOWS,
) -> list[ScoredSeries]:
    """Gives each sample a row. Every window is scored from the same readings."""
    scored = []
    stated = [replace(sample, state=STATES[true_state(sample, model.limits)]) for sample in samples]
    for series, group in groupby(_readings(model, stated, writer), lambda x: series_of(x[0])):
        stream, states, readings, grades = model.stream(), [], [], []
        for sample, image, reading in group:
            states.append(true_state(sample, model.limits))
            readings.append(reading)
            grades.append(stream.add(reading))
            writer.add_grade(sample, image, grades[-1])
        true = np.array([model.counted_as(state) for state in states])
        votes = {window: list(map(model.stream(window=window).add, readings)) for window in windows}
        scored.append(
            ScoredSeries(
                " ".join(filter(None, series)) or "unnamed",
                Graded(true, _called(grades)),
                {window: Graded(true, _called(voted)) for window, voted in votes.items()},
                _pair_accuracy(readings, np.array(states)),
            )
        )
    return scored


def pooled_scores(scored: Sequence[ScoredSeries]) -> dict[str, Any]:
    """The contents of metrics.json."""

    def brief(tools: Sequence[Graded]) -> dict[str, Any]:
        scores = summarise(tools)
        return {name: scores[name] for name in BRIEF}

    if not scored:
        return {"images": 0}
    scores = summarise([one.graded for one in scored])
    if paired := [(s.pair_accuracy, len(s.graded.true)) for s in scored if s.pair_accuracy]:
        accuracies, sizes = zip(*paired, strict=True)
        scores["pair_accuracy"] = float(np.average(accuracies, weights=sizes))
    # Lists, which the report leaves to metrics.json, so that it does not drown in numbers.
    scores["windows"] = [
        {"window": window} | summarise([one.by_window[window] for one in scored])
        for window in scored[0].by_window
    ]
    return scores | {"tools": [{"tool": one.name} | brief([one.graded]) for one in scored]}


def _called(grades: Sequence[Grade]) -> np.ndarray:
    return np.array([STATES.index(grade.state) for grade in grades])


def _pair_accuracy(readings: Sequence[Reading], states: np.ndarray) -> float | None:
    embeddings = [reading.embedding for reading in readings if reading.embedding is not None]
    if not embeddings or len(np.unique(states)) < 2:
        return None
    rows = triplets(np.random.default_rng(0), np.arange(len(states)), states)
    return grading_paper.pair_accuracy(np.stack(embeddings), rows)


def _readings(
    model: Grader, samples: Sequence[Sample], writer: ResultWriter
) -> Iterator[tuple[Sample, Image, Reading]]:
    """In order, with the next few decoded meanwhile. A failure gets its row and is passed over."""

    def read(sample: Sample) -> tuple[Image, Reading]:
        image = read_image(sample.path)
        return image, model.read(image)

    with ThreadPoolExecutor(READ_AHEAD) as pool:
        ahead: deque[Future[tuple[Image, Reading]]] = deque()
        ahead.extend(pool.submit(read, sample) for sample in samples[:READ_AHEAD])
        for index, sample in enumerate(samples, READ_AHEAD):
            ahead.extend(pool.submit(read, later) for later in samples[index : index + 1])
            try:
                image, reading = ahead.popleft().result()
            except UserError as error:
                writer.add_failure(sample, str(error))
            else:
                yield sample, image, reading


def _replayed(model: Grader, writer: ResultWriter, sample: Sample) -> Stream:
    """The stream as it stood before this sample, from the rows that an earlier call wrote."""
    stream = model.stream()
    for row in takewhile(lambda row: row["image"] != sample.name, writer.rows):
        is_own = (row["tool"], row["flute"]) == series_of(sample)
        if is_own and row.get("reading") is not None and not row["needs_review"]:
            stream.add(Reading(row["reading"]))
    return stream
