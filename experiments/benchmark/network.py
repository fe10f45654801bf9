"""The networks alone, with both seeing every pixel."""

import argparse
from functools import partial
from pathlib import Path

import wearjax
from experiments.benchmark import peers, samples
from experiments.benchmark.timing import compare, seconds
from wearjax.io.images import read_image

SIZES = ((512, 512), (1200, 4700))


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    ours = {name: wearjax.load(samples.segmenter(scratch, 1, name)) for name in samples.NETWORKS}
    theirs = peers.smp_unet(False).eval()

    for size in SIZES:
        image = read_image(samples.inserts(scratch / str(size[1]), 1, size) / "images/0.jpg")
        times = {
            f"smp {name}": seconds(partial(peers.mask_of, theirs, image, size, bfloat16), 3)
            for name, bfloat16 in peers.PRECISIONS.items()
        }
        for name, model in ours.items():
            compare(
                f"{size[1]}x{size[0]}, {name}", seconds(partial(model.probabilities, image)), times
            )
