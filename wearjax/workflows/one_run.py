"""One run: check the data, plan, train or resume, and score the restored checkpoint."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from wearjax import rundir
from wearjax.config.loading import restore_config
from wearjax.data.cache import array_cache
from wearjax.data.checks import Findings, check_dataset, raise_if_fatal
from wearjax.data.splits import Split, split_samples
from wearjax.errors import UserError
from wearjax.files import file_digest
from wearjax.io.folder import read_dataset
from wearjax.records import SPLITS, Dataset, Sample
from wearjax.results.folder import OutputFolder
from wearjax.results.writer import ResultWriter
from wearjax.training import checkpoints, hosts
from wearjax.training.engine import Engine, build_engine, steps_per_epoch, steps_until
from wearjax.training.log import read_log
from wearjax.training.loop import fit
from wearjax.training.warm_start import adopt_weights
from wearjax.workflows import run_setup
from wearjax.workflows.kinds import Kind, headline, kind_of, open_run

LEAST_TIMED_STEPS = 10
# Scoring and reporting after the last step, as measured on two cores: a part that is mostly
# compilation, and a part for each image.
SCORING_SECONDS, SCORING_SECONDS_PER_MEGAPIXEL = 1.5, 0.06


@dataclass(frozen=True)
class Trained:
    """A finished run. It can be given wherever a run folder is wanted."""

    workdir: Path
    validation: Mapping[str, Any]  # the scores, as in metrics.json
    test: Mapping[str, Any] | None  # where the data has a test/ folder

    def __fspath__(self) -> str:
        return str(self.workdir)


@dataclass(frozen=True)
class Job:
    """A config with its checked data."""

    config: ConfigDict
    workdir: Path
    dataset: Dataset
    findings: Findings

    @property
    def samples(self) -> list[Sample]:
        labelled = kind_of(self.config.task).labelled(self.dataset)
        return [sample for sample in labelled if sample.name not in self.findings.repeats]

    def split(self) -> Split:
        names = "by", "share", "folds", "fold", "test_tool"
        cut = {name: self.config.split[name] for name in names}
        return split_samples(self.samples, seed=self.config.seed, **cut)


def open_job(
    config: ConfigDict, workdir: Path, checked: tuple[Dataset, Findings] | None = None
) -> Job:
    if config.data is None:
        config = run_setup.as_demonstration(config)
    run_setup.matching_run(config, workdir)  # refused before the data is read or generated
    folder = Path(config.data or run_setup.generated_data(config, workdir))
    dataset, findings = checked or checked_data(folder)
    if folder.resolve() == workdir.resolve():
        raise UserError(f"{workdir} is the data folder. Give the run a --workdir of its own.")
    return Job(config, workdir, dataset, findings)


@contextmanager
def claimed(job: Job) -> Iterator[rundir.Run | None]:
    """Hold the job's folder. Gives the run that it has already, if that is this job's."""
    workdir = job.workdir
    with rundir.claim(workdir) if hosts.is_lead() else nullcontext():
        run = run_setup.matching_run(job.config, workdir)
        if run and run.fingerprint != job.findings.fingerprint:
            raise UserError(
                f"{workdir} holds a run on other data than {job.dataset.root} has now. Use another "
                f"--workdir; --config.init_from={workdir} starts from this run's weights."
            )
        if run and run.finished:
            print(f"{workdir} is finished, so it is only scored again.")
        else:
            OutputFolder(workdir).check(["results.csv", "metrics.json", "report.html"])
        yield run


def train_job(job: Job, started: float) -> Trained:
    config, split = job.config, job.split()
    with claimed(job) as run:
        if run and config.minutes not in (None, run.request["minutes"]):
            print(f"This run keeps the {run.config['steps']} steps that it began with.")
        if not (run and run.finished):
            train_on_split(config, run, job.dataset, job.findings, split, job.workdir, started)
        if not hosts.is_lead():
            return Trained(job.workdir, {}, None)
        validation = _score_validation(job.workdir, split.val)
        return Trained(job.workdir, validation, score_test(job.workdir, split.test))


def checked_data(folder: Path) -> tuple[Dataset, Findings]:
    dataset = read_dataset(folder)
    findings = check_dataset(dataset)
    raise_if_fatal(findings.problems)
    for problem in findings.problems:
        print(f"Note: {problem.message}")
    return dataset, findings


def train_on_split(
    request: ConfigDict,
    run: rundir.Run | None,
    dataset: Dataset,
    findings: Findings,
    split: Split,
    workdir: Path,
    started: float,
) -> None:
    """Train a new `run` (None) or an unfinished one to its end, in a folder already claimed."""
    config = request
    if run:
        config = restore_config(run.config)
        config.workers = request.workers
    # The user's own val/ folder, and a fold of a cross-validation, are never trained on.
    kept_apart = config.split.fold is not None or any(s.split == "val" for s in split.val)
    rejoin = config.split.rejoin_at < 1 and not kept_apart
    with array_cache(workdir / rundir.PRIVATE / f"cache-{jax.process_index()}") as cache:
        prepared = kind_of(config.task).prepare(config, dataset, findings, split, cache, rejoin)
        config, task = deepcopy(prepared.config), prepared.task
        # Once there is a checkpoint, an earlier run or a download is needed only for a restart.
        needs_start = config.restart.tries > 1 or not checkpoints.saved(workdir, "latest")
        if needs_start:
            init, start = task.init, prepared.start
            if config.init_from:
                start = partial(adopt_weights, run=Path(config.init_from))
            task = replace(task, init=lambda key: start(init(key)))
        engine = build_engine(task, config)
        if run is None:
            config.steps = _step_count(config, engine, findings, split, started)
            names = {name: [s.name for s in part] for name, part in zip(SPLITS, split, strict=True)}
            run = rundir.Run(
                request.to_dict(),
                config.to_dict(),
                prepared.card,
                findings.fingerprint,
                names,
                [file_digest(s.path) for s in split.train + (split.val if rejoin else ())],
                run_setup.versions(),
            )
            if hosts.is_lead():
                rundir.write_run(workdir, run)
        print(
            f"Training on {len(split.train)} images and validating on {len(split.val)}: "
            f"{config.steps} steps of batch {config.batch} on {len(engine.devices)} x "
            f"{engine.devices[0].device_kind}."
        )
        fit(engine, config, workdir)
        if hosts.is_lead():
            card = run.card | prepared.conclude(checkpoints.load_weights(workdir, validated=True))
            rundir.write_run(workdir, replace(run, card=card, finished=True))


def _step_count(
    config: ConfigDict, engine: Engine, findings: Findings, split: Split, started: float
) -> int:
    if config.steps:
        return config.steps
    if not config.minutes:
        return config.epochs * steps_per_epoch(engine.task, config)
    sizes = [findings.facts[sample.name].size for sample in split.val + split.test]
    scoring = SCORING_SECONDS + SCORING_SECONDS_PER_MEGAPIXEL * sum(h * w for h, w in sizes) / 1e6
    steps = steps_until(started + 60 * config.minutes - scoring, engine, config)
    if steps < LEAST_TIMED_STEPS:
        print(
            f"{config.minutes:g} minutes are too few here; the run takes longer and learns little."
        )
    return max(steps, LEAST_TIMED_STEPS)


def _score_validation(workdir: Path, samples: Sequence[Sample]) -> dict[str, Any]:
    """On weights that never trained on these images."""
    notes = []
    if checkpoints.saved(workdir, "final"):
        notes.append(
            "The validation scores are from before the last steps, which trained on the "
            "validation images too. Predictions use the last weights."
        )
    kind, model = open_run(workdir, validated=True)
    writer = ResultWriter(workdir, samples, classes=model.classes)
    metrics = kind.score(model, samples, writer)
    return report(kind, workdir, "Validation", writer, metrics, read_log(workdir), notes)


def score_test(workdir: Path, samples: Sequence[Sample]) -> dict[str, Any] | None:
    if not samples:
        return None
    kind, model = open_run(workdir)
    writer = ResultWriter(workdir / "test", samples, classes=model.classes)
    return report(kind, workdir, "Test", writer, kind.score(model, samples, writer))


def report(
    kind: Kind,
    workdir: Path,
    name: str,
    writer: ResultWriter,
    metrics: Mapping[str, Any],
    history: Sequence[Mapping[str, Any]] = (),
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    """Write and print a run's scores. Returns the contents of metrics.json."""
    if (workdir / run_setup.GENERATED).exists():
        notes = [*notes, "These images are generated."]
    title = f"{name} of {workdir.resolve().name}"
    results = writer.finish(title=title, metrics=metrics, history=history, notes=notes)
    print(f"{name}: {headline(kind, results)}. Report: {results.report}", *notes, sep="\n")
    return results.metrics
