"""The training loop: steps, validation, checkpoints and resuming. It knows no task."""

import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from wearjax.data.pipeline import Batch
from wearjax.errors import UserError
from wearjax.records import Sample
from wearjax.stopping import stop_requests
from wearjax.training import checkpoints, hosts, rules
from wearjax.training.display import Display
from wearjax.training.engine import Engine, steps_per_epoch
from wearjax.training.log import Log, LogEntry
from wearjax.training.stages import Stages, plan_stages
from wearjax.training.step import State, replicate
from wearjax.training.task import Variables

LOG_ROWS = 100
STEPS_AHEAD = 8  # that a GPU may have queued, so that a late batch does not leave it idle
SAVE_SECONDS = 30.0
SAVE_SHARE = 0.02  # of the time at most, which spaces out the checkpoints of a large network


@dataclass
class Position:
    """All that a checkpoint needs beside the arrays."""

    step: int = 0  # counts on through restarts
    attempt: int = 0
    attempt_start: int = 0
    history: list[LogEntry] = field(default_factory=list)

    def validations(self, key: str) -> list[float]:
        return [row[key] for row in self.history if key in row and row["attempt"] == self.attempt]


def fit(
    engine: Engine, config: ConfigDict, folder: Path, unlabelled: Sequence[Sample] = ()
) -> None:
    """Train from the latest checkpoint in `folder`, or from the start, to the end."""
    state, position = _resume(engine, folder)
    stages = plan_stages(engine.objective, config, unlabelled)
    with closing(Log(folder, position.history)) as log, stop_requests() as stop:
        while True:
            state = _run_attempt(engine, config, stages, folder, state, position, log, stop)
            losses = position.validations("val_loss")
            if not rules.should_restart(losses, position.attempt, **config.restart):
                break
            print(f"The validation loss stayed at {min(losses):.3f}: starting with new weights.")
            position = Position(
                position.step, position.attempt + 1, position.step, position.history
            )
            state = engine.fresh_state(position.attempt)
        if position.step - position.attempt_start > stages.validated:
            checkpoints.save(folder, "final", position.step, state.weights)
    if stop.is_set():  # during the last save
        raise KeyboardInterrupt


def _resume(engine: Engine, folder: Path) -> tuple[State, Position]:
    restored = checkpoints.restore(folder, "latest")
    if restored is None:
        return engine.fresh_state(0), Position()
    leaves, notes = restored
    position = Position(**notes)
    print(f"Resuming from step {position.step}")
    return replicate(jax.tree.unflatten(engine.layout, leaves), engine.devices), position


def _run_attempt(
    engine: Engine,
    config: ConfigDict,
    stages: Stages,
    folder: Path,
    state: State,
    position: Position,
    log: Log,
    stop: threading.Event,
) -> State:
    validated, count = stages.validated, config.validation.count
    interval = -(-validated // count) if count else steps_per_epoch(engine.objective, config)
    done = position.step - position.attempt_start
    if _stops_early(config, position):
        return state

    rate = _plateau_rate(config, position)
    losses: list[jax.Array] = []
    ahead = 1 if engine.devices[0].platform == "cpu" else STEPS_AHEAD
    unchecked: deque[tuple[int, jax.Array]] = deque()

    def check_losses(leave: int = 0) -> None:
        while len(unchecked) > leave:
            _require_finite(*unchecked.popleft())

    # Epochs can be far shorter than a save, so the best weights wait for the next checkpoint.
    save_at, unsaved_best = time.monotonic() + SAVE_SECONDS, None
    stream = _batches(engine, stages, folder, position)
    with closing(stream), closing(Display(done, config.steps)) as display:
        for batch in stream:
            now = rate * rules.schedule_factor(config.optimizer.schedule, done, config.steps)
            state, loss = engine.step(state, batch, config.seed, position.step, now)
            position.step += 1
            done += 1
            unchecked.append((position.step, loss))
            check_losses(leave=ahead)  # the device works on those while the next batch is fetched
            losses.append(loss)
            display.advance()

            validates = done == validated or (done < validated and done % interval == 0)
            if validates or done == config.steps or done % -(-config.steps // LOG_ROWS) == 0:
                check_losses()
                row = {"step": position.step, "attempt": position.attempt, "learning_rate": now}
                row["loss"] = float(np.mean(jax.device_get(losses)))
                if validates:
                    row |= _validate(engine, state, position.step)
                    if _is_best(config, row, position.history):
                        unsaved_best = position.step, _copy(state.weights)
                position.history.append(row)
                log.add(row)
                display.show(row)
                losses = []
                rate = _plateau_rate(config, position)

            for kind in (kind for kind, step in stages.kept.items() if step == done):
                check_losses()
                checkpoints.save(folder, kind, position.step, state.weights)

            ends = done == config.steps or (validates and _stops_early(config, position))
            stopping, due = hosts.on_any(stop.is_set(), time.monotonic() > save_at)
            if ends or stopping or due or (validates and count):
                check_losses()
                save_at, unsaved_best = _save(folder, state, position, unsaved_best), None
            if stopping:
                raise KeyboardInterrupt
            if ends:
                break
    return state


def _batches(
    engine: Engine, stages: Stages, folder: Path, position: Position
) -> Generator[Batch, None, None]:
    """The batches that are left in this attempt."""
    step = position.step
    for examples, length in stages.examples(folder):
        if step < (end := position.attempt_start + length):
            with engine.batches(examples(), step) as stream:
                yield from itertools.islice(stream, end - step)
            step = end


def _cost(config: ConfigDict, row: LogEntry) -> float:
    return row["val_loss"] if config.validation.monitor == "loss" else -row["val_score"]


def _validate(engine: Engine, state: State, step: int) -> LogEntry:
    loss, score = hosts.as_on_lead(*map(float, engine.objective.evaluate(state.weights)))
    _require_finite(step, loss)
    return {"val_loss": loss, "val_score": score}


def _is_best(config: ConfigDict, row: LogEntry, history: Sequence[LogEntry]) -> bool:
    """Whether no earlier weights, of any attempt, were as good."""
    return all(_cost(config, row) < _cost(config, old) for old in history if "val_loss" in old)


@jax.jit
def _copy(weights: Variables) -> Variables:
    """The next step overwrites the state's own arrays."""
    return jax.tree.map(jax.numpy.copy, weights)


def _stops_early(config: ConfigDict, position: Position) -> bool:
    rows = [row for row in position.history if row["attempt"] == position.attempt]
    costs = [_cost(config, row) for row in rows if "val_loss" in row]
    return rules.should_stop(costs, **config.early_stopping)


def _plateau_rate(config: ConfigDict, position: Position) -> float:
    losses = position.validations("val_loss")
    return rules.plateau_rate(losses, config.optimizer.learning_rate, **config.plateau)


def _save(
    folder: Path, state: State, position: Position, best: tuple[int, Variables] | None
) -> float:
    """Returns when the next checkpoint is due."""
    began = time.monotonic()
    if best:
        checkpoints.save(folder, "best", *best)
    checkpoints.save(folder, "latest", position.step, jax.tree.leaves(state), asdict(position))
    return began + max(SAVE_SECONDS, (time.monotonic() - began) / SAVE_SHARE)


def _require_finite(step: int, loss: jax.Array | float) -> None:
    if not math.isfinite(loss):
        raise UserError(
            f"The loss is not finite at step {step}, so training stopped; earlier checkpoints are "
            "kept. Lower --config.optimizer.learning_rate, in a new --workdir."
        )
