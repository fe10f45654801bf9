"""The recommended grader as a task for the training loop: estimating a tool's progress."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from wearjax.data.pipeline import Batch, endless_examples
from wearjax.data.series import Pictures, Splicer
from wearjax.data.tiles import Augmentation
from wearjax.models.ensemble import Ensemble
from wearjax.records import STATES
from wearjax.tasks.grading_plan import build_network, initialise, outputs_of
from wearjax.training.task import Task, Validation, Variables, compute_dtype
from wearjax.wear.calibration import Series, calibrate


@dataclass(frozen=True)
class ProgressLoss:
    """The squared error of each member."""

    network: Ensemble

    def __call__(
        self, variables: Variables, batch: Batch, key: jax.Array
    ) -> tuple[jax.Array, Variables]:
        inputs, true = batch["input"][:, None], batch["progress"][:, None]
        readings, updated = self.network.apply(variables, inputs, True, mutable="batch_stats")
        return jnp.mean((readings - true) ** 2), dict(updated)


def read_progress(network: Ensemble, weights: Variables, pictures: np.ndarray) -> np.ndarray:
    return outputs_of(network, weights, pictures).mean(axis=1)


def state_at(progress: Any) -> np.ndarray:
    return np.digitize(progress, range(1, len(STATES)))


def build_task(config: ConfigDict, pictures: Pictures) -> Task:
    network = build_network(config, compute_dtype(config.precision))
    splicer = Splicer(pictures, Augmentation(**config.augment), config.splice)
    val = pictures.val

    def evaluate(weights: Variables) -> Validation:
        weights = jax.device_put(weights, jax.local_devices()[0])
        readings = read_progress(network, weights, pictures.pixels[val])
        loss = np.mean((readings - pictures.progress[val]) ** 2)
        return Validation(loss, np.mean(state_at(readings) == pictures.states[val]))

    return Task(
        partial(initialise, network, pictures.pixels.shape[1:]),
        endless_examples(range(len(STATES)), splicer, config.seed),
        len(pictures.train),
        ProgressLoss(network),
        evaluate,
    )


def conclude(config: ConfigDict, pictures: Pictures, weights: Variables) -> dict[str, Any]:
    network = build_network(config, compute_dtype(config.precision))
    weights = jax.device_put(weights, jax.local_devices()[0])
    readings = read_progress(network, weights, pictures.pixels).astype(float)
    tools = [
        Series(pictures.progress[own], readings[own], pictures.held_out[own])
        for own in (pictures.series == number for number in np.unique(pictures.series))
    ]
    return {"calibration": calibrate(tools)._asdict()}
