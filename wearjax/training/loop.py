"""The training loop: steps, validation, checkpoints and resuming. It knows no task."""

import itertools
import math
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from wearjax.data.pipeline import Batch
from wearjax.errors import UserError
from wearjax.stopping import stop_requests
from wearjax.training import checkpoints, hosts, rules
from wearjax.training.display import Display
from wearjax.training.engine import Engine, steps_per_epoch
from wearjax.training.log import Log, Row
from wearjax.training.step import State, replicate
from wearjax.training.task import Variables

LOG_ROWS = 100
SAVE_SECONDS = 30.0
SAVE_SHARE = 0.02  # of the time at most, which spaces out the checkpoints of a large network


@dataclass
class Progress:
    """All that a checkpoint needs beside the arrays."""

    step: int = 0  # counts on through restarts
    attempt: int = 0
    attempt_start: int = 0
    history: list[Row] = field(default_factory=list)

    def validations(self, key: str) -> list[float]:
        return [row[key] for row in self.history if key in row and row["attempt"] == self.attempt]


def fit(engine: Engine, config: ConfigDict, folder: Path) -> None:
    """Train from the latest checkpoint in `folder`, or from the start, to the end."""
    state, progress = _resume(engine, folder)
    with closing(Log(folder, progress.history)) as log, stop_requests() as stop:
        while True:
            state = _run_attempt(engine, config, folder, state, progress, log, stop)
            losses = progress.validations("val_loss")
            if not rules.should_restart(losses, progress.attempt, **config.restart):
                break
            print(f"The validation loss stayed at {min(losses):.3f}: starting with new weights.")
            progress = Progress(
                progress.step, progress.attempt + 1, progress.step, progress.history
            )
            state = engine.fresh_state(progress.attempt)
    if progress.step - progress.attempt_start > held_out_steps(engine, config):
        checkpoints.save(folder, "final", progress.step, state.weights)


def held_out_steps(engine: Engine, config: ConfigDict) -> int:
    """The steps during which validation data is kept out of training."""
    share = 1 if engine.task.all_examples is None else config.split.rejoin_at
    return max(1, round(share * config.steps))


def _resume(engine: Engine, folder: Path) -> tuple[State, Progress]:
    state = engine.fresh_state(0)
    restored = checkpoints.restore(folder, "latest")
    if restored is None:
        return state, Progress()
    leaves, notes = restored
    progress = Progress(**notes)
    print(f"Resuming from step {progress.step}")
    return replicate(
        jax.tree.unflatten(jax.tree.structure(state), leaves), engine.devices
    ), progress


def _run_attempt(
    engine: Engine,
    config: ConfigDict,
    folder: Path,
    state: State,
    progress: Progress,
    log: Log,
    stop: threading.Event,
) -> State:
    held_out = held_out_steps(engine, config)
    count = config.validation.count
    interval = -(-held_out // count) if count else steps_per_epoch(engine.task, config)
    done = progress.step - progress.attempt_start
    if _stops_early(config, progress):
        return state

    rate = _plateau_rate(config, progress)
    losses: list[jax.Array] = []
    # Epochs can be far shorter than a save, so the best weights wait for the next checkpoint.
    save_at, unsaved_best = time.monotonic() + SAVE_SECONDS, None
    stream = _batches(engine, config, progress)
    with closing(stream), closing(Display(done, config.steps)) as display:
        for batch in stream:
            now = rate * rules.schedule_factor(config.optimizer.schedule, done, config.steps)
            state, loss = engine.step(state, batch, config.seed, progress.step, now)
            progress.step += 1
            done += 1
            # Looking at the step before lets the device work while the next batch is fetched.
            _require_finite(losses[-1:], progress.step - 1)
            losses.append(loss)
            display.advance()

            validates = done == held_out or (done < held_out and done % interval == 0)
            if validates or done == config.steps or done % -(-config.steps // LOG_ROWS) == 0:
                _require_finite([loss], progress.step)
                row = {"step": progress.step, "attempt": progress.attempt, "learning_rate": now}
                row["loss"] = float(np.mean(jax.device_get(losses)))
                if validates:
                    row |= _validate(engine, state, progress.step)
                    if _is_best(config, row, progress.history):
                        unsaved_best = progress.step, _copy(state.weights)
                progress.history.append(row)
                log.add(row)
                display.show(row)
                losses = []
                rate = _plateau_rate(config, progress)

            ends = done == config.steps or (validates and _stops_early(config, progress))
            stopping, due = hosts.on_any(stop.is_set(), time.monotonic() > save_at)
            if ends or stopping or due or (validates and count):
                _require_finite([loss], progress.step)
                save_at, unsaved_best = _save(folder, state, progress, unsaved_best), None
            if stopping:
                raise KeyboardInterrupt
            if ends:
                break
    return state


def _batches(
    engine: Engine, config: ConfigDict, progress: Progress
) -> Generator[Batch, None, None]:
    """The batches that are left in this attempt."""
    step, task = progress.step, engine.task
    stages = ((task.examples, held_out_steps(engine, config)), (task.all_examples, config.steps))
    for examples, length in stages:
        if step < (end := progress.attempt_start + length):
            with engine.batches(examples, step) as stream:
                yield from itertools.islice(stream, end - step)
            step = end


def _cost(config: ConfigDict, row: Row) -> float:
    return row["val_loss"] if config.validation.monitor == "loss" else -row["val_score"]


def _validate(engine: Engine, state: State, step: int) -> Row:
    loss, score = hosts.as_on_lead(*map(float, engine.task.evaluate(state.weights)))
    _require_finite([loss], step)
    return {"val_loss": loss, "val_score": score}


def _is_best(config: ConfigDict, row: Row, history: Sequence[Row]) -> bool:
    """Whether no earlier weights, of any attempt, were as good."""
    return all(_cost(config, row) < _cost(config, old) for old in history if "val_loss" in old)


@jax.jit
def _copy(weights: Variables) -> Variables:
    """The next step overwrites the state's own arrays."""
    return jax.tree.map(jax.numpy.copy, weights)


def _stops_early(config: ConfigDict, progress: Progress) -> bool:
    rows = [row for row in progress.history if row["attempt"] == progress.attempt]
    costs = [_cost(config, row) for row in rows if "val_loss" in row]
    return rules.should_stop(costs, **config.early_stopping)


def _plateau_rate(config: ConfigDict, progress: Progress) -> float:
    losses = progress.validations("val_loss")
    return rules.plateau_rate(losses, config.optimizer.learning_rate, **config.plateau)


def _save(
    folder: Path, state: State, progress: Progress, best: tuple[int, Variables] | None
) -> float:
    """Returns when the next checkpoint is due."""
    began = time.monotonic()
    if best:
        checkpoints.save(folder, "best", *best)
    checkpoints.save(folder, "latest", progress.step, jax.tree.leaves(state), asdict(progress))
    return began + max(SAVE_SECONDS, (time.monotonic() - began) / SAVE_SHARE)


def _require_finite(losses: Sequence[jax.Array | float], step: int) -> None:
    if not all(map(math.isfinite, losses)):
        raise UserError(
            f"The loss is not finite at step {step}, so training stopped; earlier checkpoints are "
            "kept. Lower --config.optimizer.learning_rate, in a new --workdir."
        )
