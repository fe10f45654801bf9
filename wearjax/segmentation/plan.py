"""What a segmentation run derives from its data: classes, working scale, tile, batch and steps."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import cv2
import jax
import numpy as np
from jax.typing import DTypeLike
from ml_collections import ConfigDict

from wearjax.config.segmentation import NETWORKS, require_sound
from wearjax.data.checks import ImageFacts
from wearjax.data.scaling import WorkingScale
from wearjax.errors import UserError
from wearjax.models.building import build_named
from wearjax.own_code import Allowed
from wearjax.records import Mask, Sample, Scale, WearClass
from wearjax.rundir import StoredCard
from wearjax.segmentation import focus
from wearjax.segmentation.windows import GRID
from wearjax.wear.shape import KnownTools

WORKING_WIDTH = 20  # pixels across a typical wear land, as the network sees it
# Broad wear is told by its texture, which a coarse scale averages away.
FINE_WIDTH, FINE_SIDE = 48, 512
LEAST_WORKING_SIDE = 256
QUICK_ZOOMS = (0.5, 0.25)  # OpenCV averages these many times more quickly
NEAR = (0.85, 1.1)  # times one of them: a zoom that is worth moving to it
TILE = 192
CPU_BATCH, ACCELERATOR_BATCH = 4, 16
STEPS_PER_IMAGE, STEP_RANGE = 100, (3000, 10000)
SPECK_SHARE = 0.05  # of the wear area of a lightly worn training image
JOINED = WearClass("wear", (255, 64, 64))

Network: TypeAlias = Any  # a Flax module with a `stride` and a `reach`; see models/unet.py


@dataclass(frozen=True)
class Plan:
    """What is settled before the training."""

    labelled: tuple[WearClass, ...]  # the classes in the training masks
    classes: tuple[WearClass, ...]  # the classes that the network predicts
    scale: WorkingScale
    speck_area: float  # in working pixels: a smaller patch of wear is dropped
    coarser: int | None = None  # working pixels along a pixel of the first look; None takes none

    @property
    def logits(self) -> int:
        return len(self.classes) + (len(self.classes) > 1)

    def _class_table(self) -> np.ndarray:
        """For each index of a training mask, the index to predict."""
        table = np.zeros(256, np.uint8)
        for index, wear_class in enumerate(self.labelled, 1):
            if self.classes == (JOINED,):
                table[index] = 1
            elif wear_class in self.classes:
                table[index] = self.classes.index(wear_class) + 1
        return table

    def as_predicted(self, mask: Mask) -> Mask:
        """A training mask in the classes that the network predicts."""
        return np.asarray(cv2.LUT(mask, self._class_table()), np.uint8)

    def of_interest(self, mask: Mask) -> Mask:
        """A training mask without the classes that this run ignores."""
        return mask * (self.as_predicted(mask) > 0)


@dataclass(frozen=True)
class Card:
    """What a segmenter must know, beside its config and weights."""

    plan: Plan
    reference: Mapping[str, Any]  # what the training images looked like
    score: float | None = None  # the IoU on the validation tiles; None until the run is finished
    tools: KnownTools | None = None  # their shapes, which the first release's runs lack
    turns: bool = True  # whether the network's sharpness can tell which way up a picture lies

    def to_json(self) -> StoredCard:
        plan = vars(self.plan).copy()
        plan["zoom"], plan["um_per_px"] = plan.pop("scale")
        tools = self.tools and self.tools.to_json()
        said = {"reference": self.reference, "score": self.score, "turns": self.turns}
        return plan | said | {"tools": tools}

    @classmethod
    def from_json(cls, card: StoredCard) -> "Card":
        labelled, classes = (
            tuple(WearClass(name, tuple(colour)) for name, colour in card[key])
            for key in ("labelled", "classes")
        )
        scale = WorkingScale(card["zoom"], card["um_per_px"] and Scale(*card["um_per_px"]))
        plan = Plan(labelled, classes, scale, card["speck_area"], card.get("coarser"))
        tools = KnownTools.from_json(card["tools"]) if card.get("tools") else None
        return cls(plan, card["reference"], card.get("score"), tools, card.get("turns", True))


def build_network(config: ConfigDict, plan: Plan, dtype: DTypeLike, allow: Allowed) -> Network:
    network = build_named(config.model, NETWORKS, allow, logits=plan.logits, dtype=dtype)
    stride, reach = (getattr(network, name, None) for name in ("stride", "reach"))
    if not (isinstance(stride, int) and isinstance(reach, int) and stride > 0 == GRID % stride):
        raise UserError(
            f"{config.model.name} needs two whole numbers as attributes: `stride`, a power of two "
            f"up to {GRID} that its inputs' sides are multiples of, and `reach`, how many pixels "
            "away a logit can see."
        )
    return network


def plan_run(
    config: ConfigDict,
    labelled: tuple[WearClass, ...],
    samples: Sequence[Sample],
    facts: Mapping[str, ImageFacts],
    allow: Allowed,
) -> tuple[ConfigDict, Plan]:
    """Fill in the settings left open, from the training images alone."""
    require_sound(config)
    config = deepcopy(config)
    classes = _predicted_classes(config.classes, labelled)
    scales = [sample.scale for sample in samples if sample.scale]
    typical = sorted(scales)[len(scales) // 2] if scales else None

    def relative(sample: Sample) -> float:
        """One of this image's pixels, in pixels of the typical image."""
        return (
            float(np.sqrt(np.prod(sample.scale) / np.prod(typical)))
            if sample.scale and typical
            else 1.0
        )

    wanted = [classes == (JOINED,) or wear_class in classes for wear_class in labelled]
    areas = np.array(
        [np.dot(facts[s.name].class_pixels, wanted) * relative(s) ** 2 for s in samples]
    )
    if not areas.any():
        raise UserError(
            "None of the training masks shows the wear to be learnt; it is all in the validation "
            "or test images. Label more worn images."
        )
    if config.zoom is None:
        widths = np.array([facts[s.name].wear_width_px * relative(s) for s in samples])
        side = np.median([min(facts[s.name].size) * relative(s) for s in samples])
        width = np.median(widths[areas > 0])
        zoom = np.clip(FINE_SIDE / side, WORKING_WIDTH / width, FINE_WIDTH / width)
        zoom = max(zoom, LEAST_WORKING_SIDE / side)
        zoom = next((x for x in QUICK_ZOOMS if NEAR[0] < zoom / x < NEAR[1]), zoom)
        config.zoom = round(float(np.clip(zoom, 0.02, 1)), 2)
    speck_area = SPECK_SHARE * np.percentile(areas[areas > 0], 10) * config.zoom**2
    scale = WorkingScale(config.zoom, typical)
    sizes = np.array([scale.size(facts[s.name].size, s.scale) for s in samples])
    usual = np.median(np.sort(sizes), axis=0).tolist()
    if config.focus is None:
        config.focus = focus.is_large(usual)
    is_paper = config.cutter == "paper"
    plan = Plan(
        labelled,
        classes,
        scale,
        0.0 if is_paper else round(float(speck_area), 1),
        focus.coarser_for(usual) if config.focus and not is_paper else None,
    )

    stride = build_network(config, plan, np.float32, allow).stride
    if config.tile is None:
        config.tile = -(-min(TILE, int(sizes.max())) // stride) * stride
    if config.tile % stride:
        raise UserError(f"The setting tile is {config.tile}. Make it a multiple of {stride}.")
    if plan.coarser and focus.WINDOW % stride:  # a researcher's own network, and a deep one
        config.focus, plan = False, replace(plan, coarser=None)
    if config.batch is None:
        batch = CPU_BATCH if jax.default_backend() == "cpu" else ACCELERATOR_BATCH
        config.batch = -(-batch // jax.device_count()) * jax.device_count()
    if not (config.steps or config.epochs or config.minutes):
        config.steps = int(np.clip(STEPS_PER_IMAGE * len(samples), *STEP_RANGE))
    return config, plan


def _predicted_classes(choice: str, labelled: tuple[WearClass, ...]) -> tuple[WearClass, ...]:
    options = {c.name: (c,) for c in labelled} | {"apart": labelled, "joined": (JOINED,)}
    if choice not in options:
        raise UserError(f"The setting classes is {choice!r}. Make it one of {', '.join(options)}.")
    return options[choice]
