"""Learning from unlabelled pictures, by the masks that the half-trained network is sure of."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from wearjax.data.cache import ArrayCache
from wearjax.errors import UserError
from wearjax.familiarity.signatures import signature
from wearjax.io.images import DECODING_THREADS, read_sample
from wearjax.records import Mask, Sample
from wearjax.segmentation.examples import WorkingImage, working_image
from wearjax.segmentation.predictor import Segmenter
from wearjax.segmentation.upright import CERTAIN, CLEAR, POSSIBLE, View, any_wear, sharpness_of
from wearjax.wear.assessment import assess
from wearjax.wear.options import DEFAULT_OPTIONS


def with_unlabelled(
    teacher: Segmenter,
    labelled: Sequence[WorkingImage],
    unlabelled: Sequence[Sample],
    cache: ArrayCache,
) -> list[WorkingImage]:
    """The labelled images are repeated, so that they still give about half of the tiles."""
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        taught = list(filter(None, pool.map(partial(_taught, teacher, cache), unlabelled)))
    print(f"\nLearning from {len(taught)} of {len(unlabelled)} unlabelled images too.")
    return [*labelled] * max(1, round(len(taught) / len(labelled))) + taught


def _taught(teacher: Segmenter, cache: ArrayCache, sample: Sample) -> WorkingImage | None:
    """Only clear wear that would need no review is taught, and never that a tool is unworn."""
    picture = read_sample(sample)
    try:
        found = teacher.probabilities(picture, sample.scale)
    except UserError:  # its scale is that of another rig
        return None
    view = View(0, found, sharpness_of(found, teacher.plan.speck_area))
    if view.rank < CLEAR:
        return None
    view = teacher.posed(view, teacher.pose(picture, sample.scale))
    wear = teacher.decide(view, picture.shape, signature(picture), [teacher])
    # A network can be sure of a bright facet; only measuring shows that it is not at the edge.
    if assess(sample, picture, wear, 1, DEFAULT_OPTIONS, known=teacher.known_tools).needs_review:
        return None

    def mask() -> Mask:  # asked for again only if the cache is full
        return _generous_mask(teacher, teacher.probabilities(read_sample(sample), sample.scale))

    cache.get(key := f"taught {sample.name}", partial(_generous_mask, teacher, found))
    return working_image(sample, picture, partial(cache.get, key, mask), None, teacher.plan, cache)


def _generous_mask(teacher: Segmenter, probabilities: np.ndarray) -> Mask:
    """All that may be wear, since a network that has seen few lands draws new ones too narrow."""
    possible = (any_wear(probabilities) > POSSIBLE) * np.uint8(CERTAIN)
    worn = teacher.mask_of(possible[..., None], possible.shape)
    return worn * (probabilities.argmax(-1) + 1).astype(np.uint8)
