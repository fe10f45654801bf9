"""The Siamese paper's system and its rival classifiers, as tasks for the training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from wearjax import losses
from wearjax.data import pairs
from wearjax.data.pipeline import Batch, endless_examples
from wearjax.data.series import Pictures
from wearjax.errors import UserError
from wearjax.models.ensemble import Ensemble
from wearjax.records import STATES
from wearjax.tasks.grading_plan import build_encoder, build_network, initialise, outputs_of
from wearjax.training.task import Task, Validation, Variables, compute_dtype

SAME_BELOW = 0.5  # Algorithm 3: a pair that is closer than this is called the same state


@dataclass(frozen=True)
class PaperLoss:
    """Inputs are (n, arms, members, ...): three arms for a pair loss, one for a classifier."""

    network: Ensemble
    name: str
    margin: float

    def __call__(
        self, variables: Variables, batch: Batch, key: jax.Array
    ) -> tuple[jax.Array, Variables]:
        inputs = batch["input"]
        flat = inputs.reshape(-1, *inputs.shape[2:])
        outputs = jnp.asarray(self.network.apply(variables, flat, True, rngs={"dropout": key}))
        return self.of_outputs(outputs.reshape(*inputs.shape[:3], -1), batch["state"]), {}

    def of_outputs(self, outputs: Any, states: Any) -> jax.Array:
        if self.name == "cross_entropy":
            return optax.softmax_cross_entropy_with_integer_labels(outputs[:, 0], states).mean()
        anchor, positive, negative = (
            outputs[:, k].reshape(-1, outputs.shape[-1]) for k in range(3)
        )
        if self.name == "triplet":
            return losses.triplet(anchor, positive, negative, self.margin).mean()
        same = jnp.ones(len(anchor))
        alike = losses.contrastive(anchor, positive, same, self.margin)
        return (alike + losses.contrastive(anchor, negative, 1 - same, self.margin)).mean() / 2


_loss_of_outputs = jax.jit(PaperLoss.of_outputs, static_argnums=0)


def pair_accuracy(embeddings: np.ndarray, triplets: pairs.Indices) -> float:
    anchor, positive, negative = embeddings[triplets.T]
    near, far = (np.linalg.norm(anchor - other, axis=-1) for other in (positive, negative))
    return float(np.mean([near < SAME_BELOW, far >= SAME_BELOW]))


def classify(outputs: np.ndarray, means: Any = None) -> np.ndarray:
    """The state whose mean embedding is nearest or, without means, the likeliest one.

    Outputs are (n, members, k) and means (states, members, k). Members count equally.
    """
    if means is not None:
        return np.linalg.norm(outputs[:, None] - np.asarray(means), axis=-1).mean(-1).argmin(-1)
    odds = np.exp(outputs - outputs.max(-1, keepdims=True))
    return (odds / odds.sum(-1, keepdims=True)).mean(1).argmax(-1)


def build_task(
    config: ConfigDict, pictures: Pictures
) -> tuple[Task, Callable[[Variables], dict[str, Any]]]:
    """The task, and the function that gives the card its class means after training."""
    network = build_network(config, compute_dtype(config.precision))
    loss = PaperLoss(network, config.loss, config.margin)
    is_siamese = config.loss != "cross_entropy"
    rng = np.random.default_rng(config.seed)
    states, val = pictures.states, pictures.val
    if is_siamese and len(np.unique(states[val])) < 2:
        raise UserError(
            "The validation images are all of one state, so they make no pairs. Put other states "
            "in val/, or raise --config.split.share."
        )

    balanced = pairs.balance(pictures.train, states, pictures.series)
    # Each picture is encoded once, and so is each turned copy that balancing calls for.
    used = np.union1d(np.arange(len(states)), balanced)
    inputs = build_encoder(config)(pairs.take(pictures.pixels, used))
    rows = pairs.triplets(rng, balanced, states) if is_siamese else balanced[:, None]
    rows = pairs.bagged(rng, np.searchsorted(used, rows), config.model.members)
    input_states = states[used % len(states)].astype(np.int32)
    checked = np.arange(len(val))
    checked = pairs.triplets(rng, checked, states[val]) if is_siamese else checked[:, None]

    def example(index: int, _: np.random.Generator) -> Batch:
        return {"input": inputs[rows[index]], "state": input_states[rows[index, 0]]}

    def outputs_at(weights: Variables, members: pairs.Indices) -> np.ndarray:
        return outputs_of(network, jax.device_put(weights, jax.local_devices()[0]), inputs[members])

    def evaluate(weights: Variables) -> Validation:
        outputs = outputs_at(weights, val)
        true = np.repeat(input_states[val][checked[:, :1]], config.model.members, axis=1)
        value = float(_loss_of_outputs(loss, outputs[checked], true))
        if is_siamese:
            return Validation(value, pair_accuracy(outputs, checked))
        return Validation(value, np.mean(classify(outputs) == states[val]))

    def conclude(weights: Variables) -> dict[str, Any]:
        if not is_siamese:
            return {}
        embeddings, true = outputs_at(weights, pictures.train), states[pictures.train]
        return {"means": [embeddings[true == k].mean(0).tolist() for k in range(len(STATES))]}

    init = partial(initialise, network, inputs.shape[1:])
    examples = endless_examples(range(len(rows)), example, config.seed)
    return Task(init, examples, len(rows), loss, evaluate), conclude
