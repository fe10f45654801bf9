"""The protocol that joins a task, such as segmentation, to the loop and to the commands."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from ml_collections import ConfigDict

from wearjax.data.cache import ArrayCache
from wearjax.data.checks import Findings
from wearjax.data.pipeline import Batch, Examples
from wearjax.data.splits import Split
from wearjax.io.series import SeriesOptions
from wearjax.own_code import Allowed
from wearjax.records import Dataset, Sample
from wearjax.results.writer import ResultWriter
from wearjax.rundir import StoredCard

Variables = dict[str, Any]  # flax collections: "params", and others such as "batch_stats"

# (variables, one device's share of the batch, key) -> (its mean loss, the updated collections other
# than "params"). Runs whose losses compare equal share one compilation, so make it a frozen
# dataclass with `__call__`, not a closure.
Loss = Callable[[Variables, Batch, jax.Array], tuple[jax.Array, Variables]]


class Validation(NamedTuple):
    loss: float
    score: float  # higher is better


@dataclass(frozen=True)
class Objective:
    """All that one training needs of its task."""

    init: Callable[[jax.Array], Variables]
    examples: Examples  # endless; see data.pipeline
    examples_per_epoch: int
    loss: Loss
    evaluate: Callable[[Variables], Validation]
    # Training and validation data together, used from `split.rejoin_at` on. None keeps them apart.
    all_examples: Examples | None = None
    # The examples from `unlabelled_at` on, given the weights at that step and unlabelled pictures.
    taught: Callable[[Variables, Sequence[Sample]], Examples] | None = None
    # Remarks on the labels, given weights too early to have learnt the wrong ones by heart.
    audit: Callable[[Variables], list[str]] | None = None
    # The card before the training (given None), or after it (given the best weights).
    card: Callable[[Variables | None], StoredCard] = lambda weights: {}
    # What becomes of fresh weights, unless an earlier run gives the start.
    start: Callable[[Variables], Variables] = lambda weights: weights


class Task(Protocol):
    """The module `task` of a task's package. Its presets are in `wearjax.config.<task>`."""

    HEADLINE: tuple[str, ...]  # the scores that commands print

    def generate(self, folder: Path, config: ConfigDict) -> None:
        """Write a data folder, for a run that was given none."""

    def labelled(self, dataset: Dataset) -> list[Sample]:
        """The samples that this task can learn from and be scored on."""

    def prepare(
        self,
        config: ConfigDict,
        findings: Findings,
        split: Split,
        cache: ArrayCache,
        rejoin: bool,
        allow: Allowed,
    ) -> tuple[ConfigDict, Objective]:
        """Plan a run: the config gets its batch and its length, and then gives the same again.

        `rejoin` says whether the run may end by training on the validation images too.
        """

    def load(self, folder: Path, allow: Allowed, *, validated: bool = False) -> Any:
        """The model that `wearjax.load` returns. Its `classes` are those of its masks, if any."""

    def read_labelled(
        self, model: Any, data: Path, um_per_px: Any, series: SeriesOptions
    ) -> Dataset:
        """A data folder, with its labels in the terms of this model."""

    def annotator(self, model: Any, writer: ResultWriter) -> Callable[[list[Sample]], object]:
        """A function that gives each sample a row. `watch` calls it again as images arrive."""

    def score(self, model: Any, samples: Sequence[Sample], writer: ResultWriter) -> dict[str, Any]:
        """Give each labelled sample a row, and return the contents of metrics.json."""


def shares_tiles(config: ConfigDict, val: Sequence[Sample]) -> bool:
    """Whether a split by tile takes in the validation images. Only folds may take a user's val/."""
    is_users = config.split.fold is None and any(sample.split == "val" for sample in val)
    return config.split.by == "tile" and not is_users


def compute_dtype(precision: str) -> DTypeLike:
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)


def on_one_device(weights: Variables) -> Variables:
    return jax.device_put(weights, jax.local_devices()[0])


def weights_digest(*models: Any) -> str:
    """A short name for what models compute together, wherever their runs lie."""
    digest = hashlib.sha256()
    members = (member for model in models for member in getattr(model, "members", [model]))
    for weight in jax.tree.leaves([member.weights for member in members]):
        digest.update(np.asarray(weight).tobytes())
    return digest.hexdigest()[:16]
