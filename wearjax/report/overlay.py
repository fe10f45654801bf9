"""Wear drawn on its picture, as pixels."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from wearjax.records import Image, Mask, Polyline, WearClass
from wearjax.wear.measurement import Measurement

DEFAULT_CLASSES = (WearClass("wear", (255, 64, 64)),)
EDGE_COLOUR = (0, 229, 255)
MARKER_COLOUR = (255, 43, 214)
TINT = 0.3
OVERLAY_PIXELS = 2_100_000  # full HD; the mask keeps every pixel
JPEG_SIDE = 65_000


def numbered_classes(count: int) -> tuple[WearClass, ...]:
    """For masks whose classes have no names or colours."""
    if count <= 1:
        return DEFAULT_CLASSES
    hues = (colorsys.hsv_to_rgb(index / count, 0.75, 255) for index in range(count))
    return tuple(
        WearClass(f"class{number}", (int(red), int(green), int(blue)))
        for number, (red, green, blue) in enumerate(hues, start=1)
    )


def draw_overlay(image: Image, mask: Mask, classes: Sequence[WearClass]) -> Image:
    """A copy of `image` with each class tinted and outlined in its colour."""
    overlay = np.array(image, order="C")
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return overlay
    window = np.s_[top : top + height, left : left + width]
    thickness = max(1, round(min(mask.shape) / 700))
    for index, wear_class in enumerate(classes or DEFAULT_CLASSES, start=1):
        region = (mask[window] == index).view(np.uint8)
        blend = np.column_stack([(1 - TINT) * np.eye(3), TINT * np.array(wear_class.colour)])
        cv2.copyTo(cv2.transform(overlay[window], blend), region, overlay[window])
        outlines, _ = cv2.findContours(
            region, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
        )
        cv2.polylines(overlay, outlines, True, tuple(map(int, wear_class.colour)), thickness)
    return overlay


def reduced(image: Image, pixels: int = OVERLAY_PIXELS) -> Image:
    """`image`, halved until it has at most this many pixels. No other filter is as quick."""
    while image.shape[0] * image.shape[1] > pixels or max(image.shape) > JPEG_SIDE:
        size = (max(1, image.shape[1] // 2), max(1, image.shape[0] // 2))
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR), np.uint8)
    return image


def overlay_jpeg(
    picture: Image, mask: Mask, classes: Sequence[WearClass], measured: Measurement
) -> bytes:
    """The wear, the reference edge and VBmax on `picture`, which may be smaller than the mask."""
    size = picture.shape[1::-1]
    fitted = np.asarray(cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
    overlay = draw_overlay(picture, fitted, classes)
    zoom = np.divide(size, mask.shape[::-1])
    for line, colour in ((measured.edge, EDGE_COLOUR), (measured.marker, MARKER_COLOUR)):
        if line is not None:
            _draw_line(overlay, line * zoom, colour)
    return jpeg(overlay, quality=88)


def jpeg(image: Image, quality: int) -> bytes:
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _draw_line(image: Image, line: Polyline, colour: tuple[int, int, int]) -> None:
    thickness = max(1, round(min(image.shape[:2]) / 500))
    sixteenths = np.clip((line - 0.5) * 16, -(2**30), 2**30).round().astype(np.int32)
    cv2.polylines(image, [sixteenths], False, colour, thickness, cv2.LINE_AA, shift=4)
