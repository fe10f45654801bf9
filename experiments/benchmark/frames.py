"""A trained run on real frames: from pixels to a mask, and the whole `predict` command."""

import argparse
import statistics
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import wearjax
from experiments.benchmark import peers
from experiments.benchmark.commands import decoding
from experiments.benchmark.timing import command, compare, seconds
from wearjax.io.folder import read_dataset
from wearjax.io.images import read_sample
from wearjax.segmentation.scores import count_pixels, joined_scores

THINNEST = 3  # lands, whose share that is found is shown


def time_masks(model, samples) -> None:
    theirs, rows = peers.smp_unet(False).eval(), []
    for sample in samples:
        image = read_sample(sample)
        working = model.plan.scale.size(image.shape, sample.scale)
        jobs = [partial(model.segment, image, sample.scale)]
        jobs += [
            partial(peers.mask_of, theirs, image, working, x) for x in peers.PRECISIONS.values()
        ]
        rows.append([seconds(job, 2) for job in jobs])
    ours, *others = np.mean(rows, 0)
    names = (f"smp {name}" for name in peers.PRECISIONS)
    compare("a frame to its mask", ours, dict(zip(names, others, strict=True)))


def compare_with_whole_pass(model, samples) -> None:
    whole = replace(model, card=replace(model.card, plan=replace(model.plan, coarser=None)))
    labelled = [sample for sample in samples if sample.annotation]
    labelled.sort(key=lambda sample: np.count_nonzero(sample.annotation.mask()) or np.inf)
    for name, one in {"as it predicts": model, "with a whole pass": whole}.items():
        masks = ((x.annotation.mask(), one.segment(read_sample(x), x.scale).mask) for x in labelled)
        each = [joined_scores(count_pixels(a.clip(0, 1), b.clip(0, 1), (1, 1))) for a, b in masks]
        found = ", ".join(f"{scores['tpr']:.3f}" for scores in each[:THINNEST])
        iou = np.mean([scores["iou"] for scores in each])
        print(f"  {name}: IoU {iou:.4f}; of the smallest lands it finds {found}")


def time_command(run: Path, folder: Path, samples, scratch: Path) -> None:
    def taken(images: Path) -> float:
        out = f"--out={scratch / images.name}"
        return statistics.median(command("predict", run, images, out).seconds for _ in range(3))

    one, every = taken(samples[len(samples) // 2].path), taken(folder)
    each, decode = (every - one) / (len(samples) - 1), decoding(samples[0].path)
    print(f"  predict on one frame, with start-up: {one:.2f} s")
    print(f"  each further frame: {1000 * each:.0f} ms, {each / decode:.1f} x Pillow's decoding")


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    model, samples = wearjax.load(arguments.run), read_dataset(arguments.data).samples
    time_masks(model, samples)
    compare_with_whole_pass(model, samples)
    time_command(arguments.run, arguments.data, samples, scratch)
