"""Settling what a training is to do, and whether a folder's run is the same one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from wearjax import rundir
from wearjax.config.base import INCIDENTAL, KWARGS
from wearjax.config.ignored import ignored_settings, refuse_ignored
from wearjax.config.loading import (
    flatten,
    own_modules,
    presets_of,
    recommended,
    restore_config,
    with_overrides,
)
from wearjax.config.validation import SHARED_RULES, validate
from wearjax.data.checks import Findings, usable_findings
from wearjax.data.splits import Split, free_of_held_out, split_samples
from wearjax.errors import UserError
from wearjax.files import generate_once
from wearjax.io.folder import read_dataset
from wearjax.records import Sample
from wearjax.training.task import Task


@dataclass(frozen=True)
class Setup:
    """A config with its task, its checked data and the folder for its run."""

    task: Task
    config: ConfigDict
    findings: Findings
    workdir: Path

    @property
    def samples(self) -> list[Sample]:
        labelled = self.task.labelled(self.findings.dataset)
        return [sample for sample in labelled if sample.name not in self.findings.repeats]

    def split(self) -> Split:
        cut = {name: value for name, value in self.config.split.items() if name != "rejoin_at"}
        return split_samples(self.samples, seed=self.config.seed, **cut)

    def unlabelled(self, split: Split, seen: Sequence[Sample]) -> tuple[Sample, ...]:
        """The pictures without labels that a run which trains on `seen` may learn from."""
        if self.config.get("unlabelled_at", 1) == 1 or "unlabelled_at" in ignored_settings(
            self.config
        ):
            return ()
        dataset = self.findings.dataset
        labelled = {sample.name for sample in self.task.labelled(dataset)}
        others = [sample for sample in dataset.samples if sample.name not in labelled]
        return free_of_held_out(others, split, seen)

    def load(self, *, validated: bool = False) -> Any:
        return self.task.load(self.workdir, own_modules(self.config), validated=validated)


def require_valid(config: ConfigDict, workdir: Path, overridden: Collection[str] = ()) -> None:
    validate(config, SHARED_RULES)
    presets_of(config.task).require_sound(config)
    # What has begun can always go on with the command that began it.
    if not any(map(rundir.holds_run, (workdir, rundir.fold_folder(workdir, 0)))):
        refuse_ignored([config], overridden)


def set_up(
    task: Task, config: ConfigDict, workdir: Path, findings: Findings | None = None
) -> Setup:
    """A config that names no data gets generated data."""
    if config.data is None:
        config = _as_demonstration(config)
    matching_run(config, workdir)  # refused before the data is read or generated
    folder = Path(config.data or _generated_data(task, config, workdir))
    if folder.resolve() == workdir.resolve():
        raise UserError(f"{workdir} is the data folder. Give the run a --workdir of its own.")
    return Setup(task, config, findings or checked_data(folder), workdir)


def checked_data(folder: Path) -> Findings:
    findings = usable_findings(read_dataset(folder))
    for problem in findings.problems:
        print(f"Note: {problem.message}")
    return findings


def _as_demonstration(config: ConfigDict) -> ConfigDict:
    """The config for a run on generated data, reduced if there is no accelerator."""
    print("No data folder was given, so this run trains on generated data.")
    if not config.demonstration or jax.default_backend() != "cpu":
        return config
    reduced = with_overrides(config, config.demonstration)
    print("It is scaled down for a machine with no GPU, so it is not the config's own experiment:")
    before = flatten(config)
    for name, value in flatten(reduced).items():
        if name != "demonstration" and value != before[name]:
            print(f"  {name}: {value}, in place of {before[name]}")
    return reduced


def _generated_data(task: Task, config: ConfigDict, workdir: Path) -> Path:
    if jax.process_count() > 1:
        raise UserError("A training across hosts needs a data folder. Give DATA.")
    with rundir.claim(workdir):
        return generate_once(workdir / rundir.GENERATED, partial(task.generate, config=config))


def matching_run(config: ConfigDict, workdir: Path) -> rundir.Run | None:
    """The folder's run, if it has one. That of another config is refused.

    A setting matches if it is what was asked for at first, or what was planned from that. One that
    is newer than the run may also have its default.
    """
    if not rundir.holds_run(workdir):
        return None
    run = rundir.read_run(workdir)
    asked, planned = (flatten(restore_config(stored)) for stored in (run.request, run.config))
    given, ignored = flatten(config), ignored_settings(config)
    recorded, defaults = flatten(run.request), flatten(recommended(run.request["task"]))
    asked |= {
        name: x for name, x in defaults.items() if name not in recorded and x == given.get(name)
    }
    changes = [
        f"{name} is {planned.get(name)!r} there and {given.get(name)!r} here"
        for name in given | {name: None for name in asked if name.startswith(KWARGS)}
        if name not in INCIDENTAL
        and given.get(name) not in (asked.get(name), planned.get(name))
        and name not in ignored
    ]
    if changes:
        raise UserError(
            f"{workdir} holds a run of another config: {'; '.join(changes[:3])}. Use another "
            "--workdir, or the same settings to resume."
        )
    return run
