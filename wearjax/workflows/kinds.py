"""What `train`, `evaluate`, `predict` and `watch` need from each kind of run.

A kind is a module `wearjax.workflows.<task>` with the functions of `Kind`. Its recommended config
is `recommended()` in `wearjax.config.<task>`.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import jax
from ml_collections import ConfigDict

from wearjax import rundir
from wearjax.config.loading import restore_config
from wearjax.data.cache import ArrayCache
from wearjax.data.checks import Findings
from wearjax.data.splits import Split
from wearjax.inference.ensemble import SegmenterEnsemble
from wearjax.records import Dataset, Sample, WearClass
from wearjax.results.summary import Results
from wearjax.results.writer import ResultWriter
from wearjax.training import checkpoints, hosts
from wearjax.training.task import Task, Variables

Card = dict[str, Any]  # plain JSON: what a model needs beside its config and weights


@dataclass(frozen=True)
class Prepared:
    config: ConfigDict  # with the batch and one of steps, epochs and minutes set
    card: Card
    task: Task
    # Card entries that need the trained weights (the best on validation), such as a calibration.
    conclude: Callable[[Variables], Card] = lambda weights: {}
    # What becomes of fresh weights, unless an earlier run gives the start. A resumed run skips it.
    start: Callable[[Variables], Variables] = lambda weights: weights


class Model(Protocol):
    @property
    def classes(self) -> tuple[WearClass, ...]:
        """The wear classes of its masks; none for a grader."""


class Kind(Protocol):
    HEADLINE: tuple[str, ...]  # the scores that commands print

    def generate(self, folder: Path, config: ConfigDict) -> None:
        """Write a data folder, for a run that was given none."""

    def labelled(self, dataset: Dataset) -> list[Sample]:
        """The samples that this kind can learn from and be scored on."""

    def prepare(
        self,
        config: ConfigDict,
        dataset: Dataset,
        findings: Findings,
        split: Split,
        cache: ArrayCache,
        rejoin: bool,
    ) -> Prepared:
        """Plan a run. On its own result's config it must give the same task again.

        `rejoin` says whether the task may end by training on the validation images too.
        """

    def load(self, config: ConfigDict, card: Card, weights: Variables) -> Any:
        """The model that `wearjax.load` returns."""

    def read_labelled(self, model: Any, data: Path, um_per_px: Any) -> Dataset:
        """A data folder, with its labels in the terms of this model."""

    def annotator(self, model: Any, writer: ResultWriter) -> Callable[[Sequence[Sample]], None]:
        """A function that gives each sample a row, or a failure's row.

        `watch` calls it again as images arrive, and `writer.rows` may hold those of earlier calls.
        """

    def score(self, model: Any, samples: Sequence[Sample], writer: ResultWriter) -> dict[str, Any]:
        """Give each labelled sample a row, and return the contents of metrics.json."""


def kind_of(task: str) -> Kind:
    return importlib.import_module(f"wearjax.workflows.{task}")


def open_run(folder: Path, *, validated: bool = False) -> tuple[Kind, Any]:
    """A run's kind and its model. Nothing in the folder is written or executed."""
    hosts.set_up_jax()
    run = rundir.read_run(folder)
    config = restore_config(run.config)
    kind = kind_of(config.task)
    if config.get("ensemble"):
        members = [open_run(rundir.fold_folder(folder, k))[1] for k in range(config.ensemble)]
        return kind, SegmenterEnsemble(members, run.card["errors"])
    weights = checkpoints.load_weights(folder, validated=validated)
    return kind, kind.load(config, run.card, jax.device_put(weights, jax.local_devices()[0]))


def headline(kind: Kind, results: Results) -> str:
    scores = results.metrics
    shown = [f"{name} {scores[name]:.3g}" for name in kind.HEADLINE if name in scores]
    return ", ".join([f"{len(results.rows)} images", *shown])
