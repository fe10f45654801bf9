"""A mask as the bytes of a palette PNG or of a labelme file."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import PIL.Image

from wearjax.records import Mask, Polyline, WearClass

POLYGON_TOLERANCE_PX = 0.8  # drops the pixel staircase, which nobody could edit by hand


def palette_png(mask: Mask, classes: Sequence[WearClass]) -> bytes:
    picture = PIL.Image.fromarray(mask)
    colours = [(0, 0, 0), *(wear_class.colour for wear_class in classes)]
    picture.putpalette([channel for colour in colours for channel in colour])
    content = io.BytesIO()
    picture.save(content, "PNG", compress_level=1)
    return content.getvalue()


def labelme_json(
    mask: Mask, classes: Sequence[WearClass], image_name: str, edge: Polyline | None
) -> bytes:
    shapes = [
        _shape(wear_class.name, "polygon", polygon)
        for index, wear_class in enumerate(classes, start=1)
        for polygon in _polygons(_underlapping(mask, index))
    ]
    if edge is not None:
        shapes.append(_shape("edge", "line" if len(edge) == 2 else "linestrip", edge))
    document = {
        "version": "5.5.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": mask.shape[0],
        "imageWidth": mask.shape[1],
    }
    return json.dumps(document, indent=1).encode()


def _underlapping(mask: Mask, index: int) -> np.ndarray:
    """A class reaches a little under the later ones, so that simplified polygons leave no seam."""
    own = mask == index
    near = cv2.dilate(own.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    return own | (near & (mask > index))


def _shape(label: str, kind: str, points: np.ndarray) -> dict[str, Any]:
    return {
        "label": label,
        "points": points.astype(float).tolist(),
        "group_id": None,
        "shape_type": kind,
        "flags": {},
    }


def _polygons(region: np.ndarray) -> Iterator[np.ndarray]:
    """One polygon for each connected part. labelme has no holes, so a slit leads to each."""
    contours, tree = cv2.findContours(
        region.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    for index, contour in enumerate(contours):
        _, _, hole, parent = tree[0, index]
        if parent >= 0:
            continue
        polygon = _simplified(contour)
        while hole >= 0:
            polygon = _with_hole(polygon, _simplified(contours[hole]))
            hole = tree[0, hole, 0]
        yield np.resize(polygon, (max(3, len(polygon)), 2))  # labelme needs three points


def _simplified(contour: np.ndarray) -> np.ndarray:
    return cv2.approxPolyDP(contour, POLYGON_TOLERANCE_PX, closed=True)[:, 0]


def _with_hole(polygon: np.ndarray, hole: np.ndarray) -> np.ndarray:
    at = int(np.linalg.norm(polygon - hole[0], axis=1).argmin())
    return np.concatenate([polygon[: at + 1], hole, hole[:1], polygon[at:]])
