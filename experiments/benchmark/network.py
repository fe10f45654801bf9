"""From pixels in memory to a mask, with both networks seeing every pixel."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch

import wearjax
from experiments.benchmark import peers, samples
from experiments.benchmark.timing import compare, seconds
from wearjax.io.images import read_image

SIZES = ((512, 512), (1200, 4700))


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    ours = {name: wearjax.load(samples.segmenter(scratch, 1, name)) for name in samples.NETWORKS}
    theirs = peers.smp_unet(False).eval()

    def peer(image: np.ndarray, bfloat16: bool) -> np.ndarray:
        padded = np.pad(image, [(0, -side % 32) for side in image.shape[:2]] + [(0, 0)])
        with torch.inference_mode(), peers.precision(bfloat16):
            return (theirs(peers.as_tensor(padded[None])) > 0).cpu().numpy()

    for size in SIZES:
        image = read_image(samples.inserts(scratch / str(size[1]), 1, size) / "images/0.jpg")
        times = {
            "smp float32": seconds(partial(peer, image, False), 3),
            "smp bfloat16": seconds(partial(peer, image, True), 3),
        }
        for name, model in ours.items():
            compare(f"{size[1]}x{size[0]}, {name}", seconds(partial(model.segment, image)), times)
