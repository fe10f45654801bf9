"""Trying a trained network's short cuts on its labelled pictures, before it may use them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wearjax.data.splits import evenly
from wearjax.segmentation.examples import WorkingImage
from wearjax.segmentation.focus import overlooks
from wearjax.segmentation.predictor import Segmenter
from wearjax.segmentation.upright import CERTAIN, View, any_wear, view_at

FIRST_LOOKS, TURNED_PICTURES = 64, 8
NONSENSE_IOU = 0.25
MOST_MISLED = 0.2  # of the pictures


def with_first_look_tried(model: Segmenter, images: Sequence[WorkingImage]) -> Segmenter:
    """It is kept only if it passes over no labelled wear."""
    coarser = model.plan.coarser
    if coarser and any(
        overlooks(model.of_windows, x.image(), _worn(x.target()), coarser)
        for x in evenly(images, FIRST_LOOKS)
    ):
        return replace(model, card=replace(model.card, plan=replace(model.plan, coarser=None)))
    return model


def with_turns_tried(model: Segmenter, images: Sequence[WorkingImage]) -> Segmenter:
    """Some networks are surest of nonsense, as when grinding marks lie the other way."""

    def is_misled(working: WorkingImage) -> bool:
        def iou(view: View) -> float:
            found, worn = _worn(view.probabilities), _worn(working.target())
            return float(np.sum(found & worn) / (np.sum(found | worn) or 1))

        upright, *others = (
            view_at(model.glance, working.image(), degrees, model.plan.speck_area)
            for degrees in (0, 90, 180, 270)
        )
        rival = max(others, key=lambda view: view.rank)
        return rival.beats(upright) and iou(rival) < min(NONSENSE_IOU, iou(upright))

    misled = [is_misled(working) for working in evenly(images, TURNED_PICTURES)]
    return replace(model, card=replace(model.card, turns=bool(np.mean(misled) <= MOST_MISLED)))


def _worn(wear: np.ndarray) -> np.ndarray:
    return any_wear(wear) > CERTAIN / 2
