"""What a grading config makes of a data set: the picture size, the network and its outputs."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from ml_collections import ConfigDict

from wearjax.config.grading import RULES
from wearjax.config.validation import validate
from wearjax.data.checks import Findings
from wearjax.data.series import series_of, true_state
from wearjax.data.splits import Split
from wearjax.errors import UserError
from wearjax.models import vgg
from wearjax.models.ensemble import Ensemble
from wearjax.models.progress import ProgressNet
from wearjax.models.twin import DenseHead, TwinEncoder
from wearjax.records import STATES, Dataset
from wearjax.training.task import Variables
from wearjax.wear.verdict import Limits

Encoder = Callable[[np.ndarray], np.ndarray]  # from pictures to what the trained layers take

EMBEDDING = 50
CHUNK = 64
DEFAULT_STEPS = 1500


def plan_run(
    config: ConfigDict, dataset: Dataset, findings: Findings, split: Split
) -> tuple[ConfigDict, tuple[int, int]]:
    """The config with its length settled, and the height and width that pictures are given."""
    _require_sound(config)
    _require_learnable(dataset, split, Limits(**config.limits))
    config = deepcopy(config)
    if not (config.steps or config.epochs or config.minutes):
        config.steps = DEFAULT_STEPS
    if config.loss != "progress":
        return config, (config.side, config.side)
    sizes = np.array([findings.facts[sample.name].size for sample in split.train])
    typical = np.median(sizes, axis=0)
    zoom = config.side / np.sqrt(typical.prod())
    height, width = (max(8, 8 * round(length * zoom / 8)) for length in typical)
    return config, (height, width)


def build_network(config: ConfigDict, dtype: DTypeLike) -> Ensemble:
    model = config.model
    outputs = len(STATES) if config.loss == "cross_entropy" else EMBEDDING

    def member(number: int) -> nn.Module:
        if model.name == "progress":
            return ProgressNet(tuple(model.widths), number % 2 == 0, dtype)
        return (TwinEncoder if model.name == "twin" else DenseHead)(outputs, model.dropout, dtype)

    return Ensemble(tuple(map(member, range(model.members))))


def build_encoder(config: ConfigDict) -> Encoder:
    if config.model.name not in vgg.CONVOLUTIONS:
        return lambda pictures: pictures
    trunk = vgg.load_trunk(config.model.name, config.model.weights)
    return partial(in_chunks, partial(vgg.features, trunk))


def in_chunks(function: Callable[[np.ndarray], jax.Array], inputs: np.ndarray) -> np.ndarray:
    """Applies a jitted function in batches of one shape, so that it is compiled once."""
    size = 1 if len(inputs) == 1 else CHUNK
    starts = range(0, len(inputs), size)
    chunks = (inputs.take(range(start, start + size), axis=0, mode="clip") for start in starts)
    return np.concatenate([np.asarray(function(chunk)) for chunk in chunks])[: len(inputs)]


@partial(jax.jit, static_argnums=0)
def apply_network(network: Ensemble, weights: Variables, inputs: np.ndarray) -> jax.Array:
    return jnp.asarray(network.apply(weights, inputs[:, None]))


def outputs_of(network: Ensemble, weights: Variables, inputs: np.ndarray) -> np.ndarray:
    """Each member's output for each input, as (n, members, ...)."""
    return in_chunks(partial(apply_network, network, weights), inputs)


@partial(jax.jit, static_argnums=(0, 1))
def initialise(network: Ensemble, shape: Sequence[int], key: jax.Array) -> Variables:
    return dict(network.init(key, jnp.zeros((1, 1, *shape))))


def _require_sound(config: ConfigDict) -> None:
    validate(config, RULES)
    if (config.loss == "progress") != (config.model.name == "progress"):
        raise UserError(
            f"The loss {config.loss} does not suit the model {config.model.name}: the loss and the "
            "model named progress go only together. Start from a file in configs/."
        )
    if config.loss != "progress" and config.window is None:
        raise UserError(f"The loss {config.loss} needs a vote. Set --config.window, 1 for none.")


def _require_learnable(dataset: Dataset, split: Split, limits: Limits) -> None:
    if len({series_of(sample) for sample in split.train + split.val}) < 2:
        raise UserError(
            f"{dataset.root} gives one tool only to train on, so a grader could not learn how "
            "tools differ. Add a second tool; name each in the tool column of metadata.csv, or by "
            "folders tool/state/image."
        )
    present = {STATES[true_state(sample, limits)] for sample in split.train}
    if missing := [state for state in STATES if state not in present]:
        raise UserError(
            f"{dataset.root} has no {' and no '.join(missing)} image to train on, once validation "
            "and test images are set aside. Add images of tools in every state."
        )
