"""Training a segmenter on each fold, and learning their errors from the images that each missed."""

import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from wearjax import rundir
from wearjax.data.splits import Split
from wearjax.errors import UserError
from wearjax.inference.ensemble import held_out_errors
from wearjax.results.writer import ResultWriter
from wearjax.training import hosts
from wearjax.wear.interval import LEAST_ERRORS
from wearjax.workflows import run_setup, segmentation
from wearjax.workflows.kinds import kind_of, open_run
from wearjax.workflows.one_run import Job, Trained, claimed, report, score_test, train_on_split


def train_ensemble(job: Job, started: float) -> Trained:
    """The members are runs of their own, in `fold1` and so on, and resume like any other."""
    if job.config.split.by == "tile" or job.config.split.fold is not None:
        raise UserError(
            "An ensemble trains on every fold of whole images. Remove split.fold, and do not "
            "split by tile."
        )
    if job.config.ensemble > (count := len(job.samples)):
        raise UserError(
            f"{count} images cannot make {job.config.ensemble} folds. Lower --config.ensemble."
        )
    members = [_member(job, fold) for fold in range(job.config.ensemble)]
    splits = [member.split() for member in members]
    with claimed(job) as run:
        if not run:
            for fold, (member, split) in enumerate(zip(members, splits, strict=True)):
                print(f"Fold {fold + 1} of {len(members)}")
                _train_member(member, split, started if fold == 0 else time.monotonic())
        if not hosts.is_lead():
            return Trained(job.workdir, {}, None)
        scores, errors = _score_held_out(job, members, splits)
        if not run:  # last, so that a folder which holds a run holds a whole ensemble
            rundir.write_run(job.workdir, _record(job, members, errors))
        return Trained(job.workdir, scores, score_test(job.workdir, splits[0].test))


def _member(job: Job, fold: int) -> Job:
    config, count = deepcopy(job.config), job.config.ensemble
    config.update(ensemble=None, minutes=config.minutes and config.minutes / count)
    config.split.update(folds=count, fold=fold)
    return replace(job, config=config, workdir=rundir.fold_folder(job.workdir, fold))


def _train_member(member: Job, split: Split, started: float) -> None:
    with claimed(member) as run:
        if not (run and run.finished):
            data = member.dataset, member.findings
            train_on_split(member.config, run, *data, split, member.workdir, started)


def _score_held_out(
    job: Job, members: Sequence[Job], splits: Sequence[Split]
) -> tuple[dict[str, Any], list[list[float]]]:
    models = [open_run(member.workdir)[1] for member in members]
    samples = [sample for sample in job.samples if any(sample in split.val for split in splits)]
    writer = ResultWriter(job.workdir, samples, classes=models[0].classes)
    counts, errors = [], []
    for model, split in zip(models, splits, strict=True):
        counts += segmentation.count_each(model, split.val, writer)
        errors.append(held_out_errors(model, split.val, writer.done))
    notes = ["Each image is scored by the one member that did not train on it."]
    if (measured := sum(map(len, errors))) < LEAST_ERRORS:
        notes.append(
            f"VBmax gets no interval: that takes {LEAST_ERRORS} labelled images with a reference "
            f"edge, and there are {measured}."
        )
    metrics = segmentation.pooled_scores(models[0], counts)
    kind = kind_of(job.config.task)
    return report(kind, job.workdir, "Validation", writer, metrics, notes=notes), errors


def _record(job: Job, members: Sequence[Job], errors: list[list[float]]) -> rundir.Run:
    runs = [rundir.read_run(member.workdir) for member in members]
    first = runs[0].splits
    return rundir.Run(
        request=job.config.to_dict(),
        config=job.config.to_dict(),
        card={"errors": errors},
        fingerprint=job.findings.fingerprint,
        splits={"train": first["train"] + first["val"], "val": [], "test": first["test"]},
        trained_on=sorted({digest for run in runs for digest in run.trained_on}),
        versions=run_setup.versions(),
        finished=True,
    )
