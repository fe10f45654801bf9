"""A trained segmenter, applied to whole images."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from wearjax.data.scaling import resize
from wearjax.familiarity import reference as familiarity
from wearjax.familiarity.signatures import Signature
from wearjax.io.loose import Picture, loose_image
from wearjax.losses import wear_probabilities
from wearjax.records import Image, Mask, Row, Scale, Segmentation, WearClass
from wearjax.results.rows import row_of, size_columns
from wearjax.segmentation.focus import focused
from wearjax.segmentation.plan import Card, Network, Plan
from wearjax.segmentation.upright import (
    CERTAIN,
    CLEAR,
    View,
    any_wear,
    best_view,
    snapped,
    turned,
    view_at,
)
from wearjax.segmentation.windows import map_windows
from wearjax.training.task import Variables
from wearjax.wear.assessment import WIDTH_DIGITS, Assessment, assess
from wearjax.wear.evidence import FAULTS
from wearjax.wear.measurement import Measurement
from wearjax.wear.options import DEFAULT_OPTIONS, MeasureOptions
from wearjax.wear.shape import KnownTools

USUAL_WINDOW = 1024  # pixels along the side of what a network sees at once, unless it says
UNSURE_BELOW = 0.4  # of sharpness
LEEWAY_WITHOUT_EVIDENCE = 0.6  # of how unusual a picture may otherwise look
LEAST_SCORE = 0.4  # a model that finds nothing gets about 0.25, from the tiles without wear


@dataclass(frozen=True)
class Prediction:
    mask: Mask
    measurement: Measurement
    assessment: Assessment
    row: Row  # as in results.csv

    @property
    def vb_max_um(self) -> float | None:
        width = self.assessment.vb_max.get("um")
        return width and round(width, WIDTH_DIGITS)

    @property
    def vb_max_interval_um(self) -> tuple[float, float] | None:
        """Only an ensemble gives one."""
        return self.assessment.vb_max_interval.get("um")

    @property
    def state(self) -> str | None:
        return self.assessment.state

    @property
    def needs_review(self) -> bool:
        return self.assessment.needs_review


@partial(jax.jit, static_argnums=(0, 1))
def window_probabilities(
    network: Network, mirror: bool, weights: Variables, window: Image
) -> jax.Array:
    def wear(pixels: Any) -> jax.Array:
        return wear_probabilities(jnp.asarray(network.apply(weights, pixels[None], False)))[0]

    found = wear(window)
    if mirror:
        found = (found + jnp.flip(wear(jnp.flip(window, 1)), 1)) / 2
    return jnp.round(CERTAIN * found).astype(jnp.uint8)


class MaskModel(ABC):
    """What one segmenter and an ensemble of them have in common."""

    @property
    @abstractmethod
    def plan(self) -> Plan: ...

    @property
    @abstractmethod
    def known_tools(self) -> KnownTools | None: ...

    @abstractmethod
    def segment(self, image: Image, scale: Scale | None = None) -> Segmentation: ...

    @property
    def classes(self) -> tuple[WearClass, ...]:
        """Index k of a mask is `classes[k - 1]`."""
        return self.plan.classes

    def predict(
        self,
        image: Picture,
        *,
        um_per_px: float | None = None,
        options: MeasureOptions = DEFAULT_OPTIONS,
    ) -> Prediction:
        """The wear mask of one image, with its measurement and verdict."""
        sample, pixels = loose_image(image, um_per_px)
        found = self.segment(pixels, sample.scale)
        said = assess(sample, pixels, found, len(self.classes), options, known=self.known_tools)
        assert said.measurement is not None
        row = row_of(sample, said, size_columns(said.measurement, self.classes))
        return Prediction(found.mask, said.measurement, said, row)

    def mask_of(self, probabilities: np.ndarray, size: tuple[int, ...]) -> Mask:
        """From the working scale to an image's size, without specks."""
        return most_likely(self._without_specks(probabilities), size)

    def _without_specks(self, probabilities: np.ndarray) -> np.ndarray:
        kept = probabilities.copy()
        found = (any_wear(probabilities) > CERTAIN / 2).view(np.uint8)
        outlines, _ = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        for outline in outlines:
            # An outline runs through pixel centres, so half of its length lies outside it.
            area = cv2.contourArea(outline) + cv2.arcLength(outline, True) / 2 + 1
            if area < self.plan.speck_area:
                left, top, width, height = cv2.boundingRect(outline)
                speck = np.zeros((height, width), np.uint8)
                cv2.drawContours(speck, [outline], -1, (1,), cv2.FILLED, offset=(-left, -top))
                kept[top : top + height, left : left + width][speck > 0] = 0
        return kept

    def decide(
        self, view: View, size: tuple[int, ...], look: Signature, sources: Sequence["Segmenter"]
    ) -> Segmentation:
        mask = self.mask_of(view.probabilities, size)
        return Segmentation(mask, self._doubt(view, look, sources), sharpness=view.sharpness)

    def _doubt(self, view: View, look: Signature, sources: Sequence["Segmenter"]) -> str | None:
        if distrust := _distrust(sources, look, _leeway(view)):
            return distrust
        if view.sharpness is not None and view.sharpness < UNSURE_BELOW:
            return "the model is unsure where the wear is"
        if view.is_turned:
            return "the tool lies another way up than in the training pictures; turn the picture"
        if view.is_guess:
            return "the model cannot tell which way up the tool lies; is this a tool that it knows?"
        # The network's own mask can hide a cover, by taking its rim for wear.
        is_demanded = self.known_tools and "unlike" in self.known_tools.demanded
        return FAULTS["unlike"] if view.fits_none and is_demanded else None


@dataclass(frozen=True, eq=False)
class Segmenter(MaskModel):
    network: Network
    weights: Variables
    card: Card
    mirror: bool = False  # whether to average with the prediction for the mirror image

    @property
    def plan(self) -> Plan:
        return self.card.plan

    @property
    def known_tools(self) -> KnownTools | None:
        return self.card.tools

    def segment(self, image: Image, scale: Scale | None = None) -> Segmentation:
        view, look = self.view(image, scale)
        return self.decide(view, image.shape, look, [self])

    def view(self, image: Image, scale: Scale | None = None) -> tuple[View, Signature]:
        """The probabilities for the picture turned the way that the network knows, and its look."""
        with ThreadPoolExecutor(1) as beside:  # small windows leave a core free
            pose = beside.submit(self.pose, image, scale)
            look = beside.submit(familiarity.signature, image)
            working, speck = self._working(image, scale), self.plan.speck_area
            if self.card.turns:
                view = best_view(self.of_working, self.glance, working, pose.result, speck)
            else:
                view = self.posed(view_at(self.of_working, working, 0, speck), pose.result())
        return view._replace(fits_none=pose.result() is None), look.result()

    def posed(self, as_taken: View, turn: float | None) -> View:
        """With what the tool's shape says. `turn` is from `pose`."""
        has_shape = self.known_tools and "no edge" not in self.known_tools.excused
        is_turned = bool(snapped(turn or 0))
        return as_taken._replace(
            is_aligned=turn is not None and not is_turned,
            fits_none=turn is None,
            is_turned=is_turned and bool(has_shape),
        )

    def pose(self, image: Image, scale: Scale | None) -> float | None:
        return self.known_tools.pose(image, scale) if self.known_tools else None

    def probabilities(
        self, image: Image, scale: Scale | None = None, turn: float = 0
    ) -> np.ndarray:
        """Of each wear class, out of 255, at the working scale. `turn` is in degrees."""
        return turned(self.of_working, self._working(image, scale), turn)

    def _working(self, image: Image, scale: Scale | None) -> Image:
        return resize(image, self.plan.scale.size(image.shape, scale))

    def of_windows(self, windows: Sequence[Image]) -> list[np.ndarray]:
        started = [
            window_probabilities(self.network, self.mirror, self.weights, x) for x in windows
        ]
        return list(map(np.asarray, started))

    def of_working(self, image: Image) -> np.ndarray:
        """For a picture at the working scale. Only a whole pass may say that it has no wear."""
        found = self._focused(image)
        if found is None or self._without_specks(found).max() <= CERTAIN / 2:
            return self._whole(image)
        return found

    def glance(self, image: Image) -> np.ndarray:
        """Like `of_working`, where it does no harm to overlook wear."""
        found = self._focused(image)
        return self._whole(image) if found is None else found

    def _focused(self, image: Image) -> np.ndarray | None:
        coarser = self.plan.coarser
        return focused(self.of_windows, image, coarser, len(self.classes)) if coarser else None

    def _whole(self, image: Image) -> np.ndarray:
        return map_windows(
            partial(window_probabilities, self.network, self.mirror, self.weights),
            image,
            limit=getattr(self.network, "window", USUAL_WINDOW),
            reach=self.network.reach,
            stride=self.network.stride,
        )


def _leeway(view: View) -> float:
    """Clear wear on a known shape outweighs an unusual look. Finding nothing is no evidence."""
    if view.is_aligned and view.rank >= CLEAR:
        return math.inf
    return LEEWAY_WITHOUT_EVIDENCE if view.sharpness is None and not view.is_aligned else 1.0


def _distrust(models: Sequence[Segmenter], look: Signature, leeway: float) -> str | None:
    """A picture is familiar to several models if it is to one of them."""
    doubts = [familiarity.doubt(model.card.reference, look, leeway) for model in models]
    if all(doubts):
        return doubts[0]
    scores = [model.card.score for model in models if model.card.score is not None]
    if len(scores) < len(models):
        return "the model's training is not finished"
    if np.mean(scores) < LEAST_SCORE:
        return "the model did poorly on validation; train it for longer, or on more images"
    return None


def most_likely(probabilities: np.ndarray, size: tuple[int, ...]) -> Mask:
    """Each pixel's class. Probabilities, not classes, are enlarged, so outlines stay smooth."""
    best = resize((CERTAIN - any_wear(probabilities))[..., None], size)[..., 0]
    layers = (resize(x[..., None], size)[..., 0] for x in cv2.split(probabilities))
    mask = ((layer := next(layers)) > best).view(np.uint8)
    for index, following in enumerate(layers, 2):
        best, layer = np.maximum(best, layer), following
        np.copyto(mask, index, where=layer > best)
    return mask
