"""Generated photos of holes in melamine-faced chipboard, whose rims chip more as the drill wears.

Wear is only one cause of chipping. Each drill is ground a little differently, each board is more
or less brittle, and each hole meets other particles. Colour, dust, light and focus vary too, and
say nothing of wear. The constants are calibrated so that the Siamese paper's system finds these
holes about as hard as it found its real ones (docs/grading.md): changing one voids that.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from wearjax.records import STATES, Image
from wearjax.synthetic.noise import ramp, smooth_noise, wiggle

# Green, yellow and red holes of each drill: Table 1 of Kurek et al., Sensors 20(23), 6978.
HOLE_COUNTS = ((840, 420, 406), (840, 700, 280), (700, 560, 420), (840, 560, 280), (560, 560, 560))
HOLES_PER_BOARD = 20
HOLES_PER_SITTING = 140  # the drill is measured, and the camera set up again, this often
_ANGLES = 256


class Difficulty(NamedTuple):
    """Deviations of chipping, as the millimetres of wear that would chip as much."""

    hole: float = 0.075
    board: float = 0.04
    drill: float = 0.015
    looks: float = 0.2  # colour, light and framing: 1 is a careless rig, 0 a perfect one


CALIBRATED = Difficulty()


@dataclass(frozen=True)
class Hole:
    number: int  # from 1, along the drill's life
    wear_mm: float
    state: str
    image: Image


@dataclass(frozen=True)
class _Scene:
    """What neighbouring holes have in common."""

    radius: float  # as a share of the picture's side
    face: NDArray[np.float64]  # RGB
    core: NDArray[np.float64]
    dust: float  # specks per hole
    light: NDArray[np.float64]  # gain of each colour
    light_slope: NDArray[np.float64]
    defocus: float


def wear_curve(counts: tuple[int, int, int]) -> NDArray[np.float64]:
    """Corner wear in mm at each hole: running-in, a steady middle, and a quickening end."""
    green, yellow, red = ((np.arange(count) + 0.5) / count for count in counts)
    steady_gain = 0.15 * counts[2] / counts[1]
    return np.concatenate(
        [
            0.02 + 0.18 * green**0.75,
            0.2 + 0.15 * yellow,
            0.35 + steady_gain * red + 0.06 * red**2,
        ]
    )


def draw_holes(
    seed: int, drill: int, *, every: int = 1, size: int = 96, difficulty: Difficulty = CALIBRATED
) -> Iterator[Hole]:
    """One drill's holes in order. `every` keeps each n-th of the very same holes."""
    counts = HOLE_COUNTS[drill % len(HOLE_COUNTS)]
    wear, states = wear_curve(counts), np.repeat(STATES, counts)
    for index in range(0, len(wear), every):
        keys = (0, index // HOLES_PER_SITTING, index // HOLES_PER_BOARD, index)
        tool, sitting, board, hole = (
            np.random.default_rng([seed, drill, level, key]) for level, key in enumerate(keys)
        )
        chipping = wear[index] + difficulty.drill * tool.normal()
        chipping += difficulty.board * board.normal() + difficulty.hole * hole.normal()
        image = _draw_hole(hole, _scene(tool, sitting, board, difficulty.looks), chipping, size)
        yield Hole(index + 1, float(wear[index]), str(states[index]), image)


def write_holes(
    folder: Path | str,
    *,
    seed: int = 0,
    drills: int = 5,
    every: int = 1,
    size: int = 96,
    difficulty: Difficulty = CALIBRATED,
) -> Path:
    """Writes a subfolder per drill and metadata.csv: 8,526 holes, or each n-th with `every`."""
    folder = Path(folder)
    rows: list[tuple[object, ...]] = [("image", "tool", "time", "state", "wear_drawn_mm")]
    for drill in range(drills):
        tool = f"drill{drill + 1}"
        (folder / tool).mkdir(parents=True, exist_ok=True)
        for hole in draw_holes(seed, drill, every=every, size=size, difficulty=difficulty):
            name = f"{tool}/hole{hole.number:04d}.jpg"
            PIL.Image.fromarray(hole.image).save(folder / name, quality=92)
            rows.append((name, tool, hole.number, hole.state, round(hole.wear_mm, 4)))
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder


def _scene(
    tool: np.random.Generator,
    sitting: np.random.Generator,
    board: np.random.Generator,
    looks: float,
) -> _Scene:
    delivery = tool.normal(0, 5) + tool.normal(0, 2, 3)  # a drill's boards arrive together
    tint = delivery + board.normal(0, 4) + board.normal(0, 1.5, 3)
    shade = tool.normal(0, 0.05) + board.normal(0, 0.07)
    return _Scene(
        radius=0.26 * (1 + looks * (tool.normal(0, 0.015) + sitting.normal(0, 0.015))),
        face=np.array([212, 210, 203]) + looks * tint,
        core=np.array([168, 132, 88]) * (1 + looks * shade),
        dust=board.gamma(2, 2),
        light=1 + looks * (sitting.normal(0, 0.05) + sitting.normal(0, 0.015, 3)),
        light_slope=looks * sitting.normal(0, 0.1, 2),
        defocus=0.0065 + looks * sitting.uniform(-0.0025, 0.0025),
    )


def _chip_depths(rng: np.random.Generator, chipping: float) -> NDArray[np.float64]:
    """How far the melamine has broken away at each angle, in hole radii."""
    severity = np.exp(3.0 * (min(chipping, 0.7) - 0.275))
    count = rng.poisson(14 * severity)
    depth = 0.13 * severity * rng.lognormal(0, 0.35, (count, 1))
    half_width = depth * rng.uniform(0.8, 1.8, (count, 1)) + 0.03
    angles = np.linspace(0, 2 * np.pi, _ANGLES, endpoint=False)
    apart = (angles - rng.uniform(0, 2 * np.pi, (count, 1))) % (2 * np.pi) - np.pi
    chips = (depth * (1 - (apart / half_width) ** 2)).max(axis=0, initial=0)
    return (chips + 0.02 * severity) * (1 + 0.18 * wiggle(rng, _ANGLES, 3))


def _draw_hole(rng: np.random.Generator, scene: _Scene, chipping: float, size: int) -> Image:
    along = (np.arange(size, dtype=np.float32) + 0.5) / size - 0.5
    centre_x, centre_y = rng.normal(0, 0.015, 2).tolist()
    x, y = np.meshgrid(along - centre_x, along - centre_y)
    distance, angle = cv2.cartToPolar(x, y)
    outside = np.asarray(distance / scene.radius - 1, np.float32)  # in radii beyond the rim
    pixel = 1 / (size * scene.radius)
    depths = _chip_depths(rng, chipping).astype(np.float32)
    bare = ramp(depths[(angle * (_ANGLES / (2 * np.pi))).astype(int) % _ANGLES] - outside, pixel)
    for _ in range(rng.poisson(scene.dust)):
        column, row = rng.integers(0, size, 2).tolist()
        reach_x, reach_y = (rng.uniform(0, 0.025, 2) * size).astype(int).tolist()
        cv2.ellipse(bare, (column, row), (reach_x, reach_y), rng.uniform(0, 180), 0, 360, 0.8, -1)

    shape = size, size
    particles = 1 + 0.2 * smooth_noise(rng, shape, size / 36)
    face = scene.face.astype(np.float32)[:, None, None] * (1 + 0.015 * smooth_noise(rng, shape, 2))
    core = scene.core.astype(np.float32)[:, None, None] * particles
    wall = 0.14 + 0.3 * ramp(outside + 0.08, 0.16)  # the bore darkens towards its middle
    planes = face + (core - face) * bare
    planes += (core * wall - planes) * ramp(-outside, pixel)
    slope_x, slope_y = scene.light_slope.tolist()
    planes *= scene.light.astype(np.float32)[:, None, None] * (1 + slope_x * x + slope_y * y)
    photo = cv2.GaussianBlur(cv2.merge(list(planes)), (0, 0), scene.defocus * size)
    photo += 2.5 * rng.standard_normal((size, size, 1), dtype=np.float32)
    return np.clip(photo, 0, 255).astype(np.uint8)
