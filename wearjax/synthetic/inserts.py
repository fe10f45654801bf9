"""Generated microscope pictures of a drill insert's flank, with two wear classes of known width.

The flank fills the top of the picture and ends at the cutting edge. The wear land rises from
that edge: adhered material below, bare abrasion above. Beyond it lies a band that the heat has
discoloured, which is not wear.
"""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image

from wearjax.records import Image, Mask, WearClass
from wearjax.synthetic.noise import Field, ramp, smooth_noise, wiggle

CLASSES = (WearClass("abrasion", (0, 143, 255)), WearClass("adhesion", (248, 249, 0)))
FIELD_OF_VIEW_UM = 2800.0  # the picture's height, at any resolution


@dataclass(frozen=True)
class Insert:
    image: Image
    mask: Mask
    um_per_px: float
    vb_max_um: float  # the widest land, at right angles to the edge, before rounding to pixels


class _Outline(NamedTuple):
    """For each column, in pixels: the edge's row, and how far each zone rises above it."""

    edge: Field
    adhesion: Field
    land: Field
    band: Field


def draw_insert(
    rng: np.random.Generator,
    size: tuple[int, int] = (384, 1024),
    vb_max_um: float = 300.0,
    camera: np.random.Generator | None = None,
) -> Insert:
    """Draws a picture of `size` (height, width).

    `rng` decides the tool. `camera`, by default the same generator, decides what differs between
    two pictures of it: pose, light, glare and what has stuck to the land.
    """
    camera = camera or rng
    um_per_px = FIELD_OF_VIEW_UM / size[0]
    outline = _outline(rng, camera, size, vb_max_um / um_per_px)
    above = outline.edge - (np.arange(size[0], dtype=np.float32)[:, None] + 0.5)

    planes = _flank(rng, size)
    # Only the rows that wear and heat can reach are painted again.
    rows = slice(max(0, int((outline.edge - outline.band).min() - 0.05 * size[0])), size[0])
    _paint_band(rng, planes[:, rows], above[rows], outline, size[0])
    _paint_land(rng, camera, planes[:, rows], above[rows], outline, size[0])
    _paint_background(rng, planes[:, rows], above[rows], size[0])

    mask = ((above > 0) & (above < outline.land)).astype(np.uint8)
    mask[(above > 0) & (above < outline.adhesion)] = 2
    return Insert(_photograph(camera, planes), mask, um_per_px, vb_max_um)


def write_inserts(
    folder: Path | str,
    *,
    seed: int = 0,
    tools: int = 6,
    images_per_tool: int = 5,
    size: tuple[int, int] = (384, 1024),
) -> Path:
    """Writes images/, masks/ and metadata.csv. Each tool wears from green to red."""
    folder = Path(folder)
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    palette = [0, 0, 0, *(level for wear in CLASSES for level in wear.colour)]
    rows: list[tuple[object, ...]] = [("image", "tool", "time", "um_per_px", "vb_max_drawn_um")]
    for tool in range(tools):
        life = np.random.default_rng([seed, tool, 0])
        first, last, minutes = life.uniform(70, 130), life.uniform(390, 480), life.uniform(30, 60)
        for shot, age in enumerate(np.linspace(0, 1, images_per_tool)):
            # Quick running-in, a steady middle and a quick end, as in a Taylor wear curve.
            worn = 0.65 * age + 0.35 * ((2 * age - 1) ** 3 + 1) / 2
            insert = draw_insert(
                np.random.default_rng([seed, tool, 1]),
                size,
                first + (last - first) * worn,
                camera=np.random.default_rng([seed, tool, 2, shot]),
            )
            name = f"insert{tool + 1}"
            stem = f"{name}_{shot + 1:02d}"
            PIL.Image.fromarray(insert.image).save(folder / f"images/{stem}.jpg", quality=92)
            mask = PIL.Image.fromarray(insert.mask)
            mask.putpalette(palette)
            mask.save(folder / f"masks/{stem}.png")
            time = round(2 + age * minutes, 1)
            scale, width = round(insert.um_per_px, 5), round(insert.vb_max_um, 1)
            rows.append((f"images/{stem}.jpg", name, time, scale, width))
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder


def _outline(
    rng: np.random.Generator, camera: np.random.Generator, size: tuple[int, int], vb_max_px: float
) -> _Outline:
    height, width = size
    along = (np.arange(width, dtype=np.float32) + 0.5) / width
    slope = camera.uniform(-0.04, 0.04) * height / width
    edge = height * camera.uniform(0.63, 0.72) + slope * width * (along - 0.5)

    start, end = rng.uniform(0.04, 0.14), rng.uniform(0.74, 0.88)
    reach = ramp(along - start, 0.012) * np.sqrt(ramp(end - along, 0.05))
    notch = np.exp(-(((along - rng.uniform(start + 0.1, end - 0.1)) / 0.025) ** 2))
    profile = 1 + 0.1 * wiggle(rng, width, width / 6) + rng.uniform(0.1, 0.4) * notch
    profile += 0.06 * wiggle(rng, width, height / 30) + 0.04 * wiggle(camera, width, height / 130)
    land = reach * np.maximum(profile, 0.3)
    land *= vb_max_px * np.hypot(1, slope) / land.max()

    cover = rng.uniform(0.5, 0.75) + 0.16 * wiggle(camera, width, height / 3)
    cover += 0.12 * wiggle(camera, width, height / 70)
    taper = np.sqrt(np.clip((end + 0.04 - along) / 0.3, 0, 1))
    band = (rng.uniform(0.08, 0.16) * height + 1.8 * vb_max_px) * taper
    band *= 1 + 0.04 * wiggle(rng, width, width / 8)
    parts = (edge, land * np.clip(cover, 0, 1), land, band)
    return _Outline(*(part.astype(np.float32) for part in parts))


def _colour(levels: tuple[float, ...] | np.ndarray) -> Field:
    return np.asarray(levels, np.float32).reshape(3, 1, 1)


def _blend(planes: Field, paint: Field, opacity: Field) -> None:
    planes += (paint - planes) * opacity


def _flank(rng: np.random.Generator, size: tuple[int, int]) -> Field:
    """Grainy coating, with stains, as colour planes of shape (3, height, width)."""
    height = size[0]
    stains = ramp(smooth_noise(rng, size, height / 4) - 1, 1.5)
    stains *= ramp(smooth_noise(rng, size, height / 70) - 0.3, 1)
    texture = 1 + 0.09 * smooth_noise(rng, size, height / 270) - 0.4 * stains
    return (
        _colour(np.array([140, 142, 154]) * rng.uniform(0.8, 1.1) + rng.normal(0, 1.5, 3)) * texture
    )


def _paint_band(
    rng: np.random.Generator, planes: Field, above: Field, outline: _Outline, height: int
) -> None:
    shape = above.shape[0], above.shape[1]
    depth = np.clip(above / np.maximum(outline.band, 1), 0, 1)
    speckle = smooth_noise(rng, shape, height / 170)
    # A crust half-way up glitters as brightly as the land does.
    crust = np.clip(1 - np.abs(depth - 0.55) / 0.18, 0, 1)
    texture = 0.45 + 0.7 * depth + (0.08 + 0.4 * crust) * speckle
    texture += 1.5 * crust * np.maximum(speckle - 1.3, 0)
    opacity = ramp(outline.band - above + 0.006 * height * speckle, 0.035 * height)
    opacity *= ramp(outline.band - 0.02 * height, 0.04 * height)
    _blend(planes, _colour(np.array([92, 85, 76]) + rng.normal(0, 1.5, 3)) * texture, opacity)


def _paint_land(
    rng: np.random.Generator,
    camera: np.random.Generator,
    planes: Field,
    above: Field,
    outline: _Outline,
    height: int,
) -> None:
    shape = above.shape[0], above.shape[1]
    grooves = wiggle(rng, shape[1], height / 240)
    flakes = smooth_noise(camera, shape, height / 130)
    abraded = _colour((146, 146, 142)) * (1 + 0.22 * grooves + 0.05 * flakes)
    _blend(planes, abraded, ramp(outline.land - above, 1) * ramp(outline.land - 0.5, 1))
    smears = wiggle(camera, shape[1], height / 150)
    adhered = _colour((200, 202, 200)) * (1 + 0.06 * grooves + 0.08 * smears + 0.1 * flakes)
    _blend(planes, adhered, ramp(outline.adhesion - above, 1) * ramp(outline.adhesion - 0.5, 1))
    # The honed edge catches the light where it is not worn.
    planes += 70 * ramp(0.006 * height - above, 1) * (outline.land < 0.5)


def _paint_background(rng: np.random.Generator, planes: Field, above: Field, height: int) -> None:
    """The holder, far out of focus, behind the insert's shadow."""
    shape = above.shape[0], above.shape[1]
    shadow = height * np.clip(0.06 + 0.035 * wiggle(rng, shape[1], shape[1] / 4), 0.01, None)
    light = 0.06 + 0.94 * ramp(-above - shadow, 0.05 * height)
    light *= 1 + 0.1 * smooth_noise(rng, shape, height / 2)
    _blend(planes, _colour((124, 121, 108)) * light, ramp(-above, 1))


def _photograph(camera: np.random.Generator, planes: Field) -> Image:
    """Adds the shading of the insert's curved faces, glare, and the seams of a stitched picture."""
    _, height, width = planes.shape
    along = np.linspace(0, 1, width, dtype=np.float32)
    light = 0.3 + 0.7 * ramp(along - 0.06, 0.14) * ramp(0.94 - along, 0.1)
    light *= 1 - 0.45 * np.exp(-(((along - camera.uniform(0.25, 0.6)) / 0.018) ** 2))
    frames = np.minimum((along * 4 + camera.uniform(0, 1)).astype(int), 4)
    planes *= light * (camera.uniform(0.88, 1.12) + camera.normal(0, 0.025, 5))[frames]

    down = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    for _ in range(camera.integers(0, 3)):
        x, y, strength = camera.uniform((0.1, 0.05, 50), (0.9, 0.6, 150)).tolist()
        across = np.exp(-(((along - x) * width / height / 0.16) ** 2))
        planes += strength * np.exp(-(((down - y) / 0.04) ** 2)) * across

    # Frames do not line up, so the stitched picture has black steps at its top and bottom.
    shift = camera.uniform(0, 0.012, 5).astype(np.float32)[frames]
    planes *= (down >= shift) & (down <= 0.988 + shift)
    return np.asarray(cv2.merge(list(np.clip(planes, 0, 255, out=planes).astype(np.uint8))))
