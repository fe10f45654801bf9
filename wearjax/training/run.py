"""One run: claim its folder, plan, train or resume, and score the restored checkpoint."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from wearjax import rundir
from wearjax.config.ignored import in_effect
from wearjax.config.loading import own_modules, presets_of, restore_config
from wearjax.data.cache import array_cache
from wearjax.data.splits import Split
from wearjax.errors import UserError
from wearjax.files import file_digest
from wearjax.models.pretrained import pinned
from wearjax.records import SPLITS, Sample
from wearjax.results.folder import OutputFolder
from wearjax.results.writer import ResultWriter
from wearjax.training import checkpoints, hosts
from wearjax.training.engine import Engine, build_engine, steps_per_epoch, steps_until
from wearjax.training.log import LogEntry, read_log
from wearjax.training.loop import fit
from wearjax.training.setup import Setup, matching_run
from wearjax.training.stages import taken_of
from wearjax.training.task import shares_tiles, weights_digest
from wearjax.training.warm_start import adopt_weights

LEAST_TIMED_STEPS = 10
# As measured on two cores. What follows the last step has a part that is mostly compilation.
SCORING_SECONDS = 3.0
APPLYING_SECONDS, APPLYING_SECONDS_PER_MEGAPIXEL = 0.05, 0.01  # a model, to one image
SCORING_PASSES = 2  # scoring an image takes this many times as long, and auditing it as much less
REMARKS = "remarks"  # their key in a card
RECORDED_LIBRARIES = (
    *("wearjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain"),
    *("numpy", "opencv-python-headless", "pillow"),
)


@dataclass(frozen=True)
class Trained:
    """A finished run. It can be given wherever a run folder is wanted."""

    workdir: Path
    validation: Mapping[str, Any]  # the scores, as in metrics.json
    test: Mapping[str, Any] | None  # where the data has a test/ folder

    def __fspath__(self) -> str:
        return str(self.workdir)


@contextmanager
def claimed(setup: Setup) -> Iterator[rundir.Run | None]:
    """Hold the folder. Gives the run that it has already, if that is this setup's."""
    workdir = setup.workdir
    with rundir.claim(workdir) if hosts.is_lead() else nullcontext():
        run = matching_run(setup.config, workdir)
        if run and run.fingerprint != setup.findings.fingerprint:
            raise UserError(
                f"{workdir} holds a run on other data than {setup.findings.dataset.root} has now. "
                f"Use another --workdir; --config.init_from={workdir} starts from its weights."
            )
        if run and run.finished:
            print(f"{workdir} is finished, so it is only scored again.")
        else:
            OutputFolder(workdir).check(["results.csv", "metrics.json", "report.html"])
        yield run


@contextmanager
def finished_run(setup: Setup, split: Split, started: float) -> Iterator[None]:
    """Hold the folder, with its run trained to the end. `minutes` count from `started`."""
    with claimed(setup) as run:
        if run and setup.config.minutes not in (None, run.request["minutes"]):
            print(f"This run keeps the {run.config['steps']} steps that it began with.")
        if not (run and run.finished):
            _train(setup, run, split, started)
        yield


def train_and_score(setup: Setup, started: float) -> Trained:
    split, workdir, notes = setup.split(), setup.workdir, []
    with finished_run(setup, split, started):
        if not hosts.is_lead():
            return Trained(workdir, {}, None)
        if checkpoints.saved(workdir, "final"):
            notes.append(
                "The validation scores are from before the last steps, which trained on the "
                "validation images too. Predictions use the last weights."
            )
        if shares_tiles(setup.config, split.val):
            notes.append("With split.by=tile these images were trained on, so the scores flatter.")
        notes += remarks_on(workdir)
        model = setup.load(validated=True)
        writer = ResultWriter(workdir, split.val, classes=model.classes)
        metrics = setup.task.score(model, split.val, writer)
        validation = report(setup, "Validation", [model], writer, metrics, read_log(workdir), notes)
        return Trained(workdir, validation, score_test(setup, split.test))


def _train(setup: Setup, run: rundir.Run | None, split: Split, started: float) -> None:
    config, workdir = setup.config, setup.workdir
    if run:
        config = restore_config(run.config)
        config.workers = setup.config.workers
    # The user's own val/ folder, and a fold of a cross-validation, are never trained on.
    kept_apart = config.split.fold is not None or any(s.split == "val" for s in split.val)
    rejoin = config.split.rejoin_at < 1 and not kept_apart
    seen = split.train + (split.val if rejoin or shares_tiles(config, split.val) else ())
    unlabelled = setup.unlabelled(split, seen)
    with array_cache(workdir / rundir.PRIVATE / f"cache-{jax.process_index()}") as cache:
        allow = own_modules(setup.config)  # never what the folder names
        config, objective = setup.task.prepare(config, setup.findings, split, cache, rejoin, allow)
        # After the plan, so that a bad setting is named before anything is downloaded.
        if run is None and (source := presets_of(config.task).pretrained_source(config)):
            config.model.weights = pinned(source)
        if config.init_from:
            objective = replace(objective, start=partial(adopt_weights, run=Path(config.init_from)))
        engine = build_engine(objective, config)
        if run is None:
            engine.fresh_state(0)  # weights that do not fit must not bind the folder to this config
            config.steps = _step_count(config, engine, setup, split, unlabelled, started)
            taken = taken_of(unlabelled, config.steps)
            parts = dict(zip(SPLITS, split, strict=True)) | ({"unlabelled": taken} if taken else {})
            run = rundir.Run(
                in_effect(setup.config),
                in_effect(config),
                objective.card(None),
                setup.findings.fingerprint,
                {name: [s.name for s in part] for name, part in parts.items()},
                [file_digest(s.path) for s in (*seen, *taken)],
                _versions(),
            )
            if hosts.is_lead():
                rundir.write_run(workdir, run)
        print(
            f"Training on {len(split.train)} images and validating on {len(split.val)}: "
            f"{config.steps} steps of batch {config.batch} on {len(engine.devices)} x "
            f"{engine.devices[0].device_kind}."
        )
        fit(engine, config, workdir, unlabelled)
        if hosts.is_lead():
            card = objective.card(checkpoints.load_weights(workdir, validated=True))
            if objective.audit and (early := checkpoints.restore(workdir, "early")):
                card[REMARKS] = objective.audit(early[0])
            rundir.write_run(workdir, replace(run, card=card, finished=True))
            for kind in ("early", "teacher"):
                checkpoints.discard(workdir, kind)


def remarks_on(workdir: Path) -> list[str]:
    """What a finished run has to say of its labels."""
    return rundir.read_run(workdir).card.get(REMARKS, [])


def _step_count(
    config: ConfigDict,
    engine: Engine,
    setup: Setup,
    split: Split,
    unlabelled: Sequence[Sample],
    started: float,
) -> int:
    if config.steps:
        return config.steps
    if not config.minutes:
        return config.epochs * steps_per_epoch(engine.objective, config)

    def megapixels(samples: Sequence[Sample]) -> float:
        return sum(math.prod(setup.findings.facts[sample.name].size) for sample in samples) / 1e6

    def applying(samples: Sequence[Sample]) -> float:
        return APPLYING_SECONDS * len(samples) + APPLYING_SECONDS_PER_MEGAPIXEL * megapixels(
            samples
        )

    after = SCORING_SECONDS + SCORING_PASSES * applying(split.val + split.test)
    if engine.objective.audit:
        after += applying(split.train + split.val) / SCORING_PASSES
    deadline = started + 60 * config.minutes - after
    steps = steps_until(deadline, engine, config)
    teaching = SCORING_PASSES * applying(taken_of(unlabelled, steps))
    steps = int(*hosts.as_on_lead(steps * (1 - teaching / max(deadline - time.monotonic(), 1))))
    if steps < LEAST_TIMED_STEPS:
        print(
            f"{config.minutes:g} minutes are too few here; the run takes longer and learns little."
        )
    return max(steps, LEAST_TIMED_STEPS)


def _versions() -> dict[str, str]:
    installed = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    versions = {name: installed[name] for name in RECORDED_LIBRARIES if name in installed}
    return versions | {"devices": f"{jax.device_count()} x {jax.local_devices()[0].device_kind}"}


def score_test(setup: Setup, samples: Sequence[Sample]) -> dict[str, Any] | None:
    if not samples:
        return None
    model = setup.load()
    writer = ResultWriter(setup.workdir / "test", samples, classes=model.classes)
    return report(setup, "Test", [model], writer, setup.task.score(model, samples, writer))


def report(
    setup: Setup,
    name: str,
    models: Sequence[Any],
    writer: ResultWriter,
    metrics: Mapping[str, Any],
    history: Sequence[LogEntry] = (),
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    """Write and print a run's scores. Returns the contents of metrics.json."""
    if (setup.workdir / rundir.GENERATED).exists():
        notes = [*notes, "These images are generated."]
    title = f"{name} of {setup.workdir.resolve().name}"
    results = writer.finish(
        title=title, metrics=metrics, history=history, notes=notes, weights=weights_digest(*models)
    )
    scores = results.headline(setup.task.HEADLINE)
    print(f"{name}: {scores}. Report: {results.report}", *notes, sep="\n")
    return results.metrics
