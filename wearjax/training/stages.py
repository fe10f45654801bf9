"""What a run trains on: the training split, then all labels, then unlabelled pictures too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ml_collections import ConfigDict

from wearjax.data.pipeline import Examples
from wearjax.data.splits import evenly
from wearjax.errors import UserError
from wearjax.records import Sample
from wearjax.training import checkpoints
from wearjax.training.task import Objective

EARLY_STEPS = 250  # a network has learnt the rule by then, and not yet the exceptions
STEPS_PER_UNLABELLED = 25  # so that labelling pictures stays a small part of a run of any length


@dataclass(frozen=True)
class Stages:
    """Steps count from the start of an attempt."""

    objective: Objective
    unlabelled: Sequence[Sample]
    validated: int  # until this step, validation data is kept out of the training
    labelled: int  # and until this one, unlabelled pictures are
    steps: int

    @property
    def kept(self) -> dict[str, int]:
        """The steps whose weights are needed later, by the kind of their checkpoint."""
        early = {"early": min(EARLY_STEPS, self.labelled)} if self.objective.audit else {}
        return early | ({"teacher": self.labelled} if self.unlabelled else {})

    def examples(self, folder: Path) -> list[tuple[Callable[[], Examples], int]]:
        """How to get each stage's examples, once its turn has come, and its last step."""
        return [
            (lambda: self.objective.examples, min(self.validated, self.labelled)),
            (lambda: self.objective.all_examples, self.labelled),
            (partial(self._taught, folder), self.steps),
        ]

    def _taught(self, folder: Path) -> Examples:
        assert self.objective.taught
        if (teacher := checkpoints.restore(folder, "teacher")) is None:
            raise UserError(
                f"{folder}: the weights that label its unlabelled images cannot be read. Restore "
                "the run from a copy, or train in another --workdir."
            )
        return self.objective.taught(teacher[0], self.unlabelled)


def plan_stages(objective: Objective, config: ConfigDict, unlabelled: Sequence[Sample]) -> Stages:
    unlabelled = taken_of(unlabelled, config.steps)
    labelled = max(1, round(config.unlabelled_at * config.steps)) if unlabelled else config.steps
    validated = config.steps
    if objective.all_examples is not None:
        validated = max(1, round(config.split.rejoin_at * labelled))
    return Stages(objective, unlabelled, validated, labelled, config.steps)


def taken_of(unlabelled: Sequence[Sample], steps: int) -> list[Sample]:
    return evenly(unlabelled, steps // STEPS_PER_UNLABELLED)
