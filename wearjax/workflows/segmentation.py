"""Segmentation runs: the functions of `kinds.Kind`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from wearjax.data.cache import ArrayCache
from wearjax.data.checks import Findings
from wearjax.data.splits import Split
from wearjax.errors import UserError
from wearjax.inference.segmenter import MaskModel, Segmenter
from wearjax.io.folder import read_dataset
from wearjax.metrics.segmentation import count_pixels, joined_scores, summarise
from wearjax.models import convnext
from wearjax.models.layers import PRETRAINED
from wearjax.records import Dataset, Image, Sample
from wearjax.results.writer import ResultWriter
from wearjax.synthetic.inserts import write_inserts
from wearjax.tasks.segmentation import build_task, load_sources
from wearjax.tasks.segmentation_plan import Plan, build_network, plan_run
from wearjax.training.task import Variables
from wearjax.wear.familiarity import fit_reference
from wearjax.workflows.batch import for_each_image
from wearjax.workflows.kinds import Card, Prepared

HEADLINE = ("iou_mean", "iou_pooled")


def generate(folder: Path, config: ConfigDict) -> None:
    write_inserts(folder, seed=config.seed)


def labelled(dataset: Dataset) -> list[Sample]:
    samples = [sample for sample in dataset.samples if sample.annotation]
    if not samples:
        raise UserError(f"{dataset.root} has no masks, and segmentation needs them. Add masks.")
    return samples


def prepare(
    config: ConfigDict,
    dataset: Dataset,
    findings: Findings,
    split: Split,
    cache: ArrayCache,
    rejoin: bool,
) -> Prepared:
    config, plan = plan_run(config, dataset.classes, split.train, findings.facts)
    train, val = (load_sources(samples, plan, cache) for samples in (split.train, split.val))
    seen = train + val if rejoin else train
    reference = fit_reference([s.signature for s in seen], [s.sample.tool for s in seen])
    card = plan.to_json() | {"reference": reference}
    task = build_task(config, plan, train, val, rejoin)

    def start(fresh: Variables) -> Variables:
        if PRETRAINED not in fresh["params"]:
            return fresh
        return convnext.load_weights(fresh, PRETRAINED, config.model.weights)

    def conclude(weights: Variables) -> Card:
        return {"score": float(task.evaluate(weights).score)}

    return Prepared(config, card, task, conclude, start)


def load(config: ConfigDict, card: Card, weights: Variables) -> Segmenter:
    plan = Plan.from_json(card)
    network = build_network(config, plan, jnp.float32)
    return Segmenter(network, weights, plan, card["reference"], card.get("score"), config.mirror)


def read_labelled(model: MaskModel, data: Path, um_per_px: Any) -> Dataset:
    return read_dataset(data, um_per_px=um_per_px, classes=model.plan.labelled)


def annotator(model: MaskModel, writer: ResultWriter) -> Callable[[Sequence[Sample]], None]:
    def annotate(sample: Sample, image: Image) -> None:
        writer.add_mask(sample, image, model.segment(image, sample.scale))

    def annotate_all(samples: Sequence[Sample]) -> None:
        for_each_image(annotate, samples, writer)

    return annotate_all


def score(model: MaskModel, samples: Sequence[Sample], writer: ResultWriter) -> dict[str, Any]:
    return pooled_scores(model, count_each(model, samples, writer))


def count_each(
    model: MaskModel, samples: Sequence[Sample], writer: ResultWriter
) -> list[np.ndarray]:
    """Give each sample its row, and count its pixels by true and predicted class."""
    plan = model.plan

    def count(sample: Sample, image: Image) -> np.ndarray:
        assert sample.annotation is not None
        truth = plan.of_interest(sample.annotation.mask())
        found = model.segment(image, sample.scale)
        counts = count_pixels(truth, found.mask, (len(plan.labelled), len(plan.classes)))
        iou = round(joined_scores(counts)["iou"], 4)
        writer.add_mask(sample, image, found, truth=plan.as_predicted(truth), columns={"iou": iou})
        return counts

    return for_each_image(count, samples, writer)


def pooled_scores(model: MaskModel, counts: Sequence[np.ndarray]) -> dict[str, Any]:
    if not counts:
        return {"images": 0}
    names = ([c.name for c in classes] for classes in (model.plan.labelled, model.classes))
    return {"images": len(counts)} | summarise(counts, *names)
