"""Segmenters that were trained on different folds, applied as one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from wearjax.data.scaling import resize
from wearjax.records import Image, Opinion, Sample, Scale, Segmentation
from wearjax.segmentation.plan import Plan
from wearjax.segmentation.predictor import MaskModel, Segmenter
from wearjax.segmentation.upright import sharpness_of
from wearjax.wear.assessment import Assessment
from wearjax.wear.interval import root_error
from wearjax.wear.shape import KnownTools


@dataclass(frozen=True, eq=False)
class SegmenterEnsemble(MaskModel):
    members: Sequence[Segmenter]
    errors: Sequence[Sequence[float]]  # each member's `validation_errors`

    @property
    def plan(self) -> Plan:
        return self.members[0].plan

    @property
    def known_tools(self) -> KnownTools | None:
        return self.members[0].known_tools

    def segment(self, image: Image, scale: Scale | None = None) -> Segmentation:
        view, look = self.members[0].view(image, scale)
        others = (member.probabilities(image, scale, view.degrees) for member in self.members[1:])
        each = [view.probabilities, *others]
        total = np.zeros(each[0].shape, np.uint16)
        for probabilities in each:
            total += resize(probabilities, total.shape)  # each member planned its own scale
        mean = ((total + len(each) // 2) // len(each)).astype(np.uint8)
        opinions = tuple(
            Opinion(
                partial(member.mask_of, probabilities, image.shape),
                np.divide(errors, _root_zoom(member, scale)),
            )
            for member, probabilities, errors in zip(self.members, each, self.errors, strict=True)
        )
        view = view._replace(probabilities=mean, sharpness=sharpness_of(mean, self.plan.speck_area))
        return replace(self.decide(view, image.shape, look, self.members), opinions=opinions)


def validation_errors(
    member: Segmenter, samples: Sequence[Sample], assessment: Callable[[str], Assessment]
) -> list[float]:
    """Root errors of VBmax in working pixels, so that they carry over to another magnification."""
    errors = []
    for sample in samples:
        said = assessment(sample.name)
        found, true = said.vb_max, said.vb_max_true
        if found and true:
            errors.append(root_error(found["px"], true["px"]) * _root_zoom(member, sample.scale))
    return errors


def _root_zoom(member: Segmenter, scale: Scale | None) -> float:
    return float(prod(member.plan.scale.zooms(scale)) ** 0.25)
