"""The contract between the training loop and what it trains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from wearjax.data.pipeline import Batch, Examples

Variables = dict[str, Any]  # flax collections: "params", and others such as "batch_stats"

# (variables, one device's share of the batch, key) -> (its mean loss, the updated collections other
# than "params"). Runs whose losses compare equal share one compilation, so make it a frozen
# dataclass with `__call__`, not a closure.
Loss = Callable[[Variables, Batch, jax.Array], tuple[jax.Array, Variables]]


class Validation(NamedTuple):
    loss: float
    score: float  # higher is better


@dataclass(frozen=True)
class Task:
    init: Callable[[jax.Array], Variables]
    examples: Examples  # endless; see data.pipeline
    examples_per_epoch: int
    loss: Loss
    evaluate: Callable[[Variables], Validation]
    # Training and validation data together, used from `split.rejoin_at` on. None keeps them apart.
    all_examples: Examples | None = None


def compute_dtype(precision: str) -> DTypeLike:
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)
