"""How far VBmax, measured from a folder's masks, is from its `vb_max_listed_um` column.

    python experiments/vb_accuracy.py DATA

Each picture is also measured turned and mirrored, which should change nothing.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import PIL.Image

from wearjax.io.folder import read_dataset
from wearjax.io.images import read_image
from wearjax.records import Image, Mask
from wearjax.wear.measurement import measure_wear

COLUMN = "vb_max_listed_um"


def turned(pixels: np.ndarray, angle: float) -> np.ndarray:
    """Turned on a larger canvas, whose corners stay black."""
    resample = PIL.Image.Resampling.BICUBIC if pixels.ndim == 3 else PIL.Image.Resampling.NEAREST
    return np.asarray(PIL.Image.fromarray(pixels).rotate(angle, resample, expand=True))


def poses(image: Image, mask: Mask, rng: np.random.Generator) -> Iterator[tuple[str, Image, Mask]]:
    yield "as taken", image, mask
    for quarters in (1, 2, 3):
        yield "quarter turns", np.rot90(image, quarters), np.rot90(mask, quarters)
    for axis in (0, 1):
        yield "mirrored", np.flip(image, axis), np.flip(mask, axis)
    for step in (1, 1, -1, -1):
        angle = rng.uniform(0, 360)
        yield "any angle", turned(image[:, ::step], angle), turned(mask[:, ::step], angle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    dataset = read_dataset(parser.parse_args().data)
    rng = np.random.default_rng(0)
    errors = defaultdict(list)
    for sample in dataset.samples:
        if not (sample.extra.get(COLUMN) and sample.annotation and sample.scale):
            continue
        for pose, image, mask in poses(read_image(sample.path), sample.annotation.mask(), rng):
            if pose != "as taken" and sample.scale.x != sample.scale.y:
                break  # oblong pixels cannot be turned
            sizes = measure_wear(image, mask, scale=sample.scale).um
            measured = sizes.joined.vb_max if sizes else None
            errors[pose].append(
                np.nan if measured is None else measured - float(sample.extra[COLUMN])
            )
    if not errors:
        parser.error(f"No image has a mask, a scale and a value in the column {COLUMN}.")
    print("error in µm    images no edge   mean median  worst   bias")
    for pose, signed in errors.items():
        sizes_um = np.abs(signed)
        figures = (
            np.nanmean(sizes_um),
            np.nanmedian(sizes_um),
            np.nanmax(sizes_um),
            np.nanmean(signed),
        )
        counts = f"{pose:<14}{len(signed):>7}{np.isnan(signed).sum():>8}"
        print(counts + "".join(f"{figure:>7.1f}" for figure in figures))


if __name__ == "__main__":
    main()
