"""Naming the labels that disagree with what the others teach."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from wearjax.io.images import DECODING_THREADS
from wearjax.segmentation.examples import WorkingImage
from wearjax.segmentation.predictor import Segmenter
from wearjax.segmentation.upright import CERTAIN, any_wear

SLIVER = 4  # working pixels: two careful outlines differ by strips this thin
ODD_SHARE = 0.5  # of the area that the label or the network marks is disputed
USUAL_SHARE = 0.2  # if a quarter of the labels are disputed more, the fault is the network's
LEAST_LABELS = 4  # with fewer there is no "rest"


def odd_labels(early: Segmenter, images: Sequence[WorkingImage]) -> list[str]:
    """A remark on each, the worst first. `early` has not learnt single pictures by heart yet."""
    if len(images) < LEAST_LABELS:
        return []
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        shares = list(pool.map(partial(_disputed_share, early), images))
    if np.percentile(shares, 75, method="lower") > USUAL_SHARE:
        return []
    odd = [(share, x.sample.name) for share, x in zip(shares, images, strict=True)]
    return [
        f"The mask of {name} disagrees with what the other labels teach. If it is wrong, it "
        "harms the whole model; if it is right, label more pictures like it."
        for share, name in sorted(odd, reverse=True)
        if share > ODD_SHARE
    ]


def _disputed_share(early: Segmenter, working: WorkingImage) -> float:
    found = early.mask_of(early.of_working(np.asarray(working.image())), working.size) > 0
    worn = any_wear(working.target()) > CERTAIN / 2
    if working.ignored:
        judged = working.ignored()[..., 0] <= CERTAIN / 2
        found, worn = found & judged, worn & judged
    kernel = np.ones((SLIVER + 1, SLIVER + 1), np.uint8)
    disputed = cv2.morphologyEx((found ^ worn).view(np.uint8), cv2.MORPH_OPEN, kernel)
    return cv2.countNonZero(disputed) / int(np.sum(found | worn) or 1)
