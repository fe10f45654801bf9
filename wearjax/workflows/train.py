"""`train`: check the data, plan, train or resume, and score the restored checkpoint."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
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
from wearjax.records import SPLITS, Dataset
from wearjax.results.folder import OutputFolder
from wearjax.results.summary import Results
from wearjax.results.writer import ResultWriter
from wearjax.training import checkpoints, hosts
from wearjax.training.engine import Engine, build_engine, steps_per_epoch, steps_until
from wearjax.training.log import read_log
from wearjax.training.loop import fit
from wearjax.training.warm_start import adopt_weights
from wearjax.workflows import run_setup
from wearjax.workflows.kinds import headline, kind_of, open_run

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


def train(
    config: ConfigDict | str | Path | None = None,
    workdir: str | Path | None = None,
    *,
    data: str | Path | None = None,
    minutes: float | None = None,
    overrides: Sequence[str] = (),
    started: float | None = None,
) -> Trained:
    """Train or resume. With no config, the recommended recipe for what the data holds is used.

    `overrides` are `a.b=VALUE`. `minutes` count from `started`, on the monotonic clock.
    """
    started = started or time.monotonic()
    hosts.set_up_jax()
    checked = _checked(Path(data)) if config is None and data is not None else None
    task = checked[1].task if checked else None
    request = run_setup.requested_config(config, task or "segmentation", data, minutes, overrides)
    workdir = Path(workdir or Path("runs") / request.name)
    if request.get("each_tool"):
        from wearjax.workflows.held_out import score_each_tool  # which calls this for each tool

        return Trained(workdir, {}, score_each_tool(request, workdir).metrics)
    return _train_one(request, workdir, checked, started)


def _train_one(
    config: ConfigDict, workdir: Path, checked: tuple[Dataset, Findings] | None, started: float
) -> Trained:
    if config.data is None:
        config = run_setup.as_demonstration(config)
    if rundir.holds_run(workdir):
        run_setup.require_same_config(rundir.read_run(workdir), config, workdir)
    folder = Path(config.data or run_setup.generated_data(config, workdir))
    dataset, findings = checked or _checked(folder)
    if folder.resolve() == workdir.resolve():
        raise UserError(f"{workdir} is the data folder. Give the run a --workdir of its own.")
    cut = {name: config.split[name] for name in ("by", "share", "folds", "fold", "test_tool")}
    samples = [s for s in kind_of(config.task).labelled(dataset) if s.name not in findings.repeats]
    split = split_samples(samples, seed=config.seed, **cut)

    with rundir.claim(workdir) if hosts.is_lead() else nullcontext():
        run = rundir.read_run(workdir) if rundir.holds_run(workdir) else None
        if run and run.fingerprint != findings.fingerprint:
            raise UserError(
                f"{workdir} holds a run on other data than {folder} has now. Use another "
                f"--workdir; --config.init_from={workdir} starts from this run's weights."
            )
        if run and config.minutes not in (None, run.request["minutes"]):
            print(f"This run keeps the {run.config['steps']} steps that it began with.")
        if run and run.finished:
            print(f"{workdir} is finished, so it is only scored again.")
        else:
            OutputFolder(workdir).check(["results.csv", "metrics.json", "report.html"])
            train_on_split(config, run, dataset, findings, split, workdir, started)
        if not hosts.is_lead():
            return Trained(workdir, {}, None)
        return _score(workdir, split)


def _checked(folder: Path) -> tuple[Dataset, Findings]:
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
        # Once there is a checkpoint, the earlier run is needed only for a restart.
        needs_start = config.restart.tries > 1 or not checkpoints.saved(workdir, "latest")
        if config.init_from and needs_start:
            init, source = task.init, Path(config.init_from)
            task = replace(task, init=lambda key: adopt_weights(init(key), source))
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


def _score(workdir: Path, split: Split) -> Trained:
    """Validation is scored on weights that never trained on it, the test images on the last."""

    def score(name: str, out: Path, *, validated: bool, notes: Sequence[str]) -> Results:
        samples = split.val if validated else split.test
        kind, model = open_run(workdir, validated=validated)
        writer = ResultWriter(out, samples, classes=model.classes)
        results = writer.finish(
            title=f"{name} of {workdir.resolve().name}",
            metrics=kind.score(model, samples, writer),
            history=read_log(workdir) if validated else None,
            notes=notes,
        )
        print(f"{name}: {headline(kind, results)}. Report: {results.report}")
        return results

    notes = []
    if checkpoints.saved(workdir, "final"):
        notes.append(
            "The validation scores are from before the last steps, which trained on the "
            "validation images too. Predictions use the last weights."
        )
    if (workdir / run_setup.GENERATED).exists():
        notes.append("These images are generated.")
    validation = score("Validation", workdir, validated=True, notes=notes)
    test = score("Test", workdir / "test", validated=False, notes=()) if split.test else None
    print(*notes, sep="\n", end="\n" if notes else "")
    return Trained(workdir, validation.metrics, test.metrics if test else None)
