"""What a segmenter is trained on and validated by: the loss on its tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from wearjax.config.segmentation import LOSSES
from wearjax.data.cache import MEMORY_BYTES, ArrayCache
from wearjax.data.pipeline import Batch, Examples, padded_batches
from wearjax.data.shapes import known_tools
from wearjax.data.splits import hold_out_units
from wearjax.data.tiles import Augmentation
from wearjax.data.transforms import chained
from wearjax.errors import UserError
from wearjax.familiarity.reference import fit_reference
from wearjax.losses import wear_probabilities, with_background
from wearjax.models.building import require_shape, started
from wearjax.own_code import Allowed, resolve
from wearjax.records import Sample
from wearjax.rundir import StoredCard
from wearjax.segmentation.audit import odd_labels
from wearjax.segmentation.examples import (
    WorkingImage,
    all_with_ignored,
    cutter,
    fixed_examples,
    paper_tiles,
    training_examples,
    validation_tiles,
)
from wearjax.segmentation.plan import Card, Network, Plan, build_network
from wearjax.segmentation.predictor import Segmenter
from wearjax.segmentation.teaching import with_unlabelled
from wearjax.segmentation.trials import with_first_look_tried, with_turns_tried
from wearjax.training.task import (
    Objective,
    Validation,
    Variables,
    compute_dtype,
    on_one_device,
    shares_tiles,
)

SURE_LOGIT = 16.0  # a probability within 1e-7 of 1


def without_ignored(logits: jax.Array, batch: Batch) -> tuple[jax.Array, jax.Array]:
    """Logits and target that agree on no wear at ignored pixels, so that no loss learns there."""
    if "ignored" not in batch:
        return logits, batch["target"]
    ignored, count = batch["ignored"] > 127, logits.shape[-1]
    sure = SURE_LOGIT * (np.eye(count)[0] if count > 1 else -np.ones(1))
    no_wear = sure.reshape(1, 1, 1, -1).astype(logits.dtype)
    return jnp.where(ignored, no_wear, logits), jnp.where(ignored, np.uint8(0), batch["target"])


@dataclass(frozen=True)
class TileLoss:
    network: Network
    function: Callable[[jax.Array, jax.Array], jax.Array]

    def __call__(
        self, variables: Variables, batch: Batch, key: jax.Array
    ) -> tuple[jax.Array, Variables]:
        logits, updated = self.network.apply(
            variables, batch["image"], True, rngs={"dropout": key}, mutable="batch_stats"
        )
        return self.of_logits(*without_ignored(logits, batch)).mean(), dict(updated)

    def of_logits(self, logits: jax.Array, wear: jax.Array) -> jax.Array:
        target = wear.astype(jnp.float32) / 255
        target = with_background(target) if wear.shape[-1] > 1 else target
        require_shape("The network", logits, target.shape, "its `logits` values for each pixel")
        values = self.function(logits.astype(jnp.float32), target)
        return require_shape("The loss", values, target.shape[:1], "one value for each example")


@partial(jax.jit, static_argnums=0)
def initialise(network: Network, key: jax.Array) -> Variables:
    pixels = jnp.zeros((1, network.stride, network.stride, 3), jnp.uint8)
    return dict(network.init(key, pixels, False))


@partial(jax.jit, static_argnums=0)
def _loss_and_iou(loss: TileLoss, variables: Variables, batch: Batch) -> jax.Array:
    logits = jnp.asarray(loss.network.apply(variables, batch["image"], False))
    logits, target = without_ignored(logits, batch)
    found = wear_probabilities(logits).sum(-1) > 0.5
    worn = target.astype(jnp.float32).sum(-1) > 255 / 2
    union = (found | worn).sum((1, 2), jnp.float32)
    iou = jnp.where(union > 0, (found & worn).sum((1, 2), jnp.float32) / union, 1)
    return jnp.stack([loss.of_logits(logits, target), iou], -1)


def build_objective(
    config: ConfigDict,
    plan: Plan,
    train: Sequence[WorkingImage],
    val: Sequence[WorkingImage],
    rejoin: bool,
    cache: ArrayCache,
    allow: Allowed,
) -> Objective:
    network = build_network(config, plan, compute_dtype(config.precision), allow)
    loss = TileLoss(network, resolve(config.loss, LOSSES, allow))
    transform = chained(config.transforms, allow)
    if has_ignored := any(working.ignored for working in (*train, *val)):
        train, val = all_with_ignored(train), all_with_ignored(val)
    if config.split.by == "tile":
        # The authors' split. Neighbouring tiles overlap, so validation sees training pixels.
        pool = [*train, *val] if shares_tiles(config, [one.sample for one in val]) else train
        placed = paper_tiles(pool, config, Augmentation(**config.augment))
        cut = config.split
        held = hold_out_units(np.arange(len(placed)), cut.share, cut.folds, cut.fold, config.seed)
        checked = [placed[k] for k in np.flatnonzero(held)]
        examples, count = fixed_examples(
            [placed[k] for k in np.flatnonzero(~held)], config, transform
        )
    else:
        checked = validation_tiles(val, config)
        examples, count = training_examples(train, config, transform)
    if not checked:
        raise UserError(
            "The validation images show no wear, and the paper's cutter takes only tiles with "
            "wear. Put worn images in val/, or change --config.seed."
        )

    cut_anew = partial(padded_batches, checked, cutter(config), config.batch)
    fits = len(checked) * config.tile**2 * (3 + len(plan.classes)) <= MEMORY_BYTES
    kept = list(cut_anew()) if fits else None

    def evaluate(variables: Variables) -> Validation:
        batches = kept or cut_anew()
        variables = on_one_device(variables)
        scores = [(_loss_and_iou(loss, variables, batch), real) for batch, real in batches]
        return Validation(*np.concatenate([np.asarray(s)[:real] for s, real in scores]).mean(0))

    seen = [*train, *val] if rejoin else train
    reference = fit_reference([s.signature for s in seen], [s.sample.tool for s in seen])
    card = Card(plan, reference, tools=known_tools([s.sample for s in seen], plan.of_interest))
    exact = build_network(config, plan, np.float32, allow)

    def model_of(weights: Variables) -> Segmenter:
        scored = replace(card, score=float(evaluate(weights).score))
        model = Segmenter(exact, on_one_device(weights), scored)
        return with_first_look_tried(model, [*val, *train])

    def card_of(weights: Variables | None) -> StoredCard:
        return (
            with_turns_tried(model_of(weights), [*val, *train]).card if weights else card
        ).to_json()

    def taught(weights: Variables, unlabelled: Sequence[Sample]) -> Examples:
        images = with_unlabelled(model_of(weights), seen, unlabelled, cache)
        alike = all_with_ignored(images) if has_ignored else images
        return training_examples(alike, config, transform)[0]

    def audit(weights: Variables) -> list[str]:
        model = Segmenter(exact, on_one_device(weights), card)
        return odd_labels(model, [*train, *val])

    return Objective(
        init=partial(initialise, network),
        examples=examples,
        examples_per_epoch=count,
        loss=loss,
        evaluate=evaluate,
        all_examples=training_examples(seen, config, transform)[0] if rejoin else None,
        taught=taught,
        audit=None if config.cutter == "paper" else audit,
        card=card_of,
        start=partial(started, network),
    )
