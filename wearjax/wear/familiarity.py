"""Whether a picture is like those that a model was trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from wearjax.records import Image

Signature = NDArray[np.float32]


def unusable(image: Image) -> str | None:
    """Why nothing can be seen in the picture, or None if something can."""
    return "the picture is blank" if signature(image)[0] < 2 else None


def signature(image: Image) -> Signature:
    """A short vector that says what kind of picture this is, and how sharp."""
    step = max(1, min(image.shape[:2]) // 128)
    grey = cv2.cvtColor(np.ascontiguousarray(image[::step, ::step]), cv2.COLOR_RGB2GRAY)
    return np.array([grey.std()], np.float32)


def fit_reference(
    signatures: Sequence[Signature] | Signature, groups: Sequence[str | None] | None = None
) -> dict[str, Any]:
    """What the training pictures look like, as plain JSON. `groups` names each one's tool."""
    return {"contrast": float(np.min(np.asarray(signatures)[:, 0]))}


def doubt(reference: Mapping[str, Any], signature: Signature) -> str | None:
    """Why a model with this reference should not be trusted on the picture, or None."""
    return "the picture is blank" if signature[0] < min(2, reference["contrast"]) else None
