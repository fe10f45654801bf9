"""An exported model in onnxruntime and its run in JAX, from an array to a mask or a reading."""

import argparse
from functools import partial
from pathlib import Path

import onnxruntime

import wearjax
from experiments.benchmark import samples
from experiments.benchmark.timing import compare, seconds
from wearjax.io.images import read_image


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    segmenter, grader = samples.segmenter(scratch, 0.66, arguments.network), samples.grader(scratch)
    jobs = (
        (segmenter, wearjax.load(segmenter).segment, "mask"),
        (grader, wearjax.load(grader).read, "reading"),
    )
    sizes = ((512, 512), (2048, 2448))
    images = [
        read_image(samples.inserts(scratch / str(s[0]), 1, s) / "images/0.jpg") for s in sizes
    ]
    for folder, in_jax, output in jobs:
        wearjax.export(folder, folder.with_suffix(".onnx"))
        session = onnxruntime.InferenceSession(folder.with_suffix(".onnx"))
        for image in images:
            ours = seconds(partial(in_jax, image), 15)
            theirs = seconds(partial(session.run, [output], {"image": image}), 15)
            compare(
                f"{folder.name}, {image.shape[1]}x{image.shape[0]}", ours, {"onnxruntime": theirs}
            )
