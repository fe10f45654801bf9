"""Training a segmenter on each fold, and learning their errors from the images that each missed."""

import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from wearjax import rundir
from wearjax.config.ignored import in_effect
from wearjax.data.splits import Split
from wearjax.errors import UserError
from wearjax.results.writer import ResultWriter
from wearjax.segmentation.ensemble import validation_errors
from wearjax.segmentation.task import count_each, pooled_scores
from wearjax.training import hosts
from wearjax.training.run import Trained, claimed, finished_run, remarks_on, report, score_test
from wearjax.training.setup import Setup
from wearjax.wear.interval import LEAST_ERRORS


def train_ensemble(setup: Setup, started: float) -> Trained:
    """The members are runs of their own, in `fold1` and so on, and resume like any other."""
    config = setup.config
    if config.split.by == "tile" or config.split.fold is not None:
        raise UserError(
            "An ensemble trains on every fold of whole images. Remove split.fold, and do not "
            "split by tile."
        )
    if config.ensemble > (count := len(setup.samples)):
        raise UserError(
            f"{count} images cannot make {config.ensemble} folds. Lower --config.ensemble."
        )
    members = [_member(setup, fold) for fold in range(config.ensemble)]
    splits = [member.split() for member in members]
    with claimed(setup) as run:
        for fold in () if run else range(config.ensemble):
            print(f"Fold {fold + 1} of {len(members)}")
            with finished_run(members[fold], splits[fold], started):
                started = time.monotonic()
        if not hosts.is_lead():
            return Trained(setup.workdir, {}, None)
        scores, errors = _score_members(setup, members, splits)
        if not run:  # last, so that a folder which holds a run holds a whole ensemble
            rundir.write_run(setup.workdir, _record(setup, members, errors))
        return Trained(setup.workdir, scores, score_test(setup, splits[0].test))


def _member(setup: Setup, fold: int) -> Setup:
    config, count = deepcopy(setup.config), setup.config.ensemble
    config.update(ensemble=None, minutes=config.minutes and config.minutes / count)
    config.split.update(folds=count, fold=fold)
    return replace(setup, config=config, workdir=rundir.fold_folder(setup.workdir, fold))


def _score_members(
    setup: Setup, members: Sequence[Setup], splits: Sequence[Split]
) -> tuple[dict[str, Any], list[list[float]]]:
    models = [member.load() for member in members]
    samples = [sample for sample in setup.samples if any(sample in split.val for split in splits)]
    writer = ResultWriter(setup.workdir, samples, classes=models[0].classes)
    counts, errors = [], []
    for model, split in zip(models, splits, strict=True):
        counts += count_each(model, split.val, writer)
        errors.append(validation_errors(model, split.val, writer.assessment))
    notes = ["Each image is scored by the one member that did not train on it."]
    if (measured := sum(map(len, errors))) < LEAST_ERRORS:
        notes.append(
            f"VBmax gets no interval: that takes {LEAST_ERRORS} labelled images with a reference "
            f"edge, and there are {measured}."
        )
    notes += dict.fromkeys(remark for member in members for remark in remarks_on(member.workdir))
    metrics = pooled_scores(models[0], counts)
    return report(setup, "Validation", models, writer, metrics, notes=notes), errors


def _record(setup: Setup, members: Sequence[Setup], errors: list[list[float]]) -> rundir.Run:
    runs = [rundir.read_run(member.workdir) for member in members]
    first, config = runs[0].splits, in_effect(setup.config)
    splits = {"train": first["train"] + first["val"], "val": [], "test": first["test"]}
    seen = sorted({digest for run in runs for digest in run.trained_on})
    card = {"errors": errors}
    return replace(
        runs[0], request=config, config=config, card=card, splits=splits, trained_on=seen
    )
