"""How well the masks of one tool agree, where it was photographed and labelled several times.

    python experiments/label_noise.py DATA --picture=outlines.png

Pictures with the same `tool` and `time` must show the same wear. Each mask is shifted to fit the
other as well as it can, so the figures flatter the labels a little.
"""

import argparse
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from wearjax.io.folder import read_dataset
from wearjax.io.images import read_sample

COLOURS = ((0, 255, 0), (0, 0, 255), (255, 200, 0))
CROP, SHOWN = 400, 6  # pixels along a side, and tools in the picture


def fitted(mask: np.ndarray, onto: np.ndarray) -> np.ndarray:
    spectrum = np.fft.rfft2(onto) * np.fft.rfft2(mask).conj()
    overlaps = np.fft.irfft2(spectrum, mask.shape)
    return np.roll(mask, np.unravel_index(overlaps.argmax(), mask.shape), (0, 1))


def iou(one: np.ndarray, two: np.ndarray) -> float:
    return np.sum(one & two) / np.sum(one | two)


def outlined(image: np.ndarray, masks: list[np.ndarray]) -> np.ndarray:
    image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    for mask, colour in zip(masks, COLOURS, strict=False):
        outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(image, outlines, -1, colour)
    return cv2.getRectSubPix(image, (CROP, CROP), np.argwhere(masks[0]).mean(0)[::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--picture", type=Path, help="for the outlines that agree least")
    arguments = parser.parse_args()
    tools = defaultdict(list)
    for sample in read_dataset(arguments.data).samples:
        if sample.annotation and sample.annotation.mask().any():
            tools[sample.tool, sample.time].append(sample)
    every = [sample.annotation.mask() > 0 for own in tools.values() for sample in own]
    moved = [iou(mask, np.roll(mask, (1, 1), (0, 1))) for mask in every]
    print(f"Moved by one pixel down and right, a mask keeps a mean IoU of {np.mean(moved):.3f}")
    found = []
    for samples in (own for (tool, _), own in tools.items() if tool and len(own) > 1):
        masks = [sample.annotation.mask() > 0 for sample in samples]
        pairs = [iou(one, fitted(two, one)) for one, two in combinations(masks, 2)]
        crop = outlined(read_sample(samples[0]), [fitted(mask, masks[0]) for mask in masks])
        found.append((np.mean(pairs), samples[0].tool, crop))
    if not found:
        parser.exit(0, "No tool has two masks at one time.\n")
    found.sort(key=lambda one: one[0])
    for agreement, tool, _ in found:
        print(f"{tool}: {agreement:.3f}")
    print(
        f"{len(found)} tools: two masks agree at a mean IoU of {np.mean([x[0] for x in found]):.3f}"
    )
    if arguments.picture:
        cv2.imwrite(arguments.picture, np.hstack([crop for *_, crop in found[:SHOWN]]))


if __name__ == "__main__":
    main()
