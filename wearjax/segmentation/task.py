"""Segmentation as a `training.task.Task`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from wearjax import rundir
from wearjax.config.loading import restore_config
from wearjax.data.cache import ArrayCache
from wearjax.data.checks import Findings
from wearjax.data.splits import Split
from wearjax.errors import UserError
from wearjax.io.folder import read_dataset
from wearjax.io.series import SeriesOptions
from wearjax.models.building import require_fit
from wearjax.own_code import Allowed, is_own
from wearjax.records import Dataset, Image, Sample
from wearjax.results.batch import for_each_image
from wearjax.results.writer import ResultWriter
from wearjax.segmentation.ensemble import SegmenterEnsemble
from wearjax.segmentation.examples import load_images
from wearjax.segmentation.objective import build_objective, initialise
from wearjax.segmentation.plan import Card, build_network, plan_run
from wearjax.segmentation.predictor import MaskModel, Segmenter
from wearjax.segmentation.scores import count_pixels, joined_scores, summarise
from wearjax.synthetic.inserts import write_inserts
from wearjax.training.checkpoints import load_weights
from wearjax.training.task import Objective, on_one_device

HEADLINE: tuple[str, ...] = ("iou_mean", "iou_pooled")


def generate(folder: Path, config: ConfigDict) -> None:
    write_inserts(folder, seed=config.seed)


def labelled(dataset: Dataset) -> list[Sample]:
    samples = [sample for sample in dataset.samples if sample.annotation]
    if not samples:
        raise UserError(f"{dataset.root} has no masks, and segmentation needs them. Add masks.")
    return samples


def prepare(
    config: ConfigDict,
    findings: Findings,
    split: Split,
    cache: ArrayCache,
    rejoin: bool,
    allow: Allowed,
) -> tuple[ConfigDict, Objective]:
    config, plan = plan_run(config, findings.dataset.classes, split.train, findings.facts, allow)
    train, val = (load_images(samples, plan, cache) for samples in (split.train, split.val))
    return config, build_objective(config, plan, train, val, rejoin, cache, allow)


def load(folder: Path, allow: Allowed, *, validated: bool = False) -> Any:
    run = rundir.read_run(folder)
    config = restore_config(run.config)
    if config.ensemble:
        members = [load(rundir.fold_folder(folder, fold), allow) for fold in range(config.ensemble)]
        return SegmenterEnsemble(members, run.card["errors"])
    card, weights = Card.from_json(run.card), load_weights(folder, validated=validated)
    network = build_network(config, card.plan, jnp.float32, allow)
    if is_own(config.model.name):
        require_fit(config.model.name, partial(initialise, network), weights)
    return Segmenter(network, on_one_device(weights), card, config.mirror)


def read_labelled(model: MaskModel, data: Path, um_per_px: Any, series: SeriesOptions) -> Dataset:
    return read_dataset(data, um_per_px=um_per_px, classes=model.plan.labelled, series=series)


def annotator(model: MaskModel, writer: ResultWriter) -> Callable[[Sequence[Sample]], object]:
    def annotate(sample: Sample, image: Image) -> None:
        writer.add_mask(sample, image, model.segment(image, sample.scale), known=model.known_tools)

    return partial(for_each_image, annotate, writer=writer)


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
        ignored = sample.annotation.ignored()
        scored = (x if ignored is None else x[~ignored] for x in (truth, found.mask))
        counts = count_pixels(next(scored), next(scored), (len(plan.labelled), len(plan.classes)))
        iou = round(joined_scores(counts)["iou"], 4)
        writer.add_mask(
            sample, image, found, known=model.known_tools, truth=plan.as_predicted(truth), iou=iou
        )
        return counts

    return for_each_image(count, samples, writer)


def pooled_scores(model: MaskModel, counts: Sequence[np.ndarray]) -> dict[str, Any]:
    if not counts:
        return {"images": 0}
    names = ([c.name for c in classes] for classes in (model.plan.labelled, model.classes))
    return {"images": len(counts)} | summarise(counts, *names)
