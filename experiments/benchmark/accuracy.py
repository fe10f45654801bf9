"""IoU and VB error on DATA/test after training on DATA/train, or on a few of its labels."""

import argparse
import json
import math
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure

import wearjax
from experiments.benchmark.timing import command
from wearjax.config.loading import restore_config
from wearjax.data.cache import array_cache
from wearjax.data.pipeline import read_batches
from wearjax.data.transforms import chained
from wearjax.io.folder import read_dataset
from wearjax.io.images import read_sample
from wearjax.rundir import read_run
from wearjax.segmentation.examples import load_images, training_examples
from wearjax.segmentation.scores import count_pixels, joined_scores
from wearjax.wear.measurement import measure_wear


class Scores(NamedTuple):
    iou: float
    vb_error: float  # the mean, against the true mask's VBmax: in µm, or in pixels with no scale


def with_few_labels(train: Path, count: int, folder: Path) -> Path:
    """A copy that keeps the labels at the middles of `count` equal shares, by worn area."""
    shutil.copytree(train, folder, copy_function=shutil.copyfile)
    labelled = [sample for sample in read_dataset(folder).samples if sample.annotation]
    labelled.sort(key=lambda sample: cv2.countNonZero(sample.annotation.mask()))
    kept = {int((k + 0.5) * len(labelled) / count) for k in range(count)}
    for index, sample in enumerate(labelled):
        if index not in kept:
            sample.annotation.path.unlink()
    return folder


def scores_of(segment, test: Path, known) -> Scores:
    """Both models' masks are measured by wearjax's geometry."""
    ious, errors = [], []
    for sample in read_dataset(test).samples:
        image = read_sample(sample)
        masks = sample.annotation.mask().clip(0, 1), segment(image, sample.scale).clip(0, 1)
        ious.append(joined_scores(count_pixels(*masks, (1, 1)))["iou"])
        measured = (measure_wear(image, x, scale=sample.scale, known=known) for x in masks)
        true, found = ((x.um or x.px).joined.vb_max for x in measured)
        if true is not None:
            errors.append(abs((found or 0) - true))
    return Scores(float(np.mean(ious)), float(np.mean(errors)))


def peer_scores(train: Path, test: Path, run: Path, minutes: float) -> Scores:
    """The peer gets our working scale and augmentation, and only its loop is on the clock."""
    import torch

    from experiments.benchmark import peers

    config, ours = restore_config(read_run(run).config), wearjax.load(run)
    config.tile = 256
    torch.manual_seed(config.seed)
    model = peers.smp_unet(pretrained=True)
    optimizer = torch.optim.AdamW(model.parameters())
    with array_cache(run.parent / "tiles") as cache:
        labelled = [sample for sample in read_dataset(train).samples if sample.annotation]
        images = [x._replace(coarse=None) for x in load_images(labelled, ours.plan, cache)]
        examples, _ = training_examples(images, config, chained((), ()))
        with read_batches(examples, 4, start=0, workers=1) as batches:
            began = time.monotonic()
            while (done := (time.monotonic() - began) / (60 * minutes)) < 1:
                optimizer.param_groups[0]["lr"] = 1e-3 * (1 + math.cos(math.pi * done)) / 2
                batch = next(batches)
                logits = peers.logits_of(model, batch["image"], peers.HAS_BFLOAT16)
                target = peers.as_tensor(batch["target"]).sum(1, keepdim=True)
                entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, target)
                optimizer.zero_grad()
                (peers.soft_iou(logits, target, (0, 1, 2, 3)) + entropy).backward()
                optimizer.step()

    def segment(image, scale):
        working = ours.plan.scale.size(image.shape, scale)
        return peers.mask_of(model.eval(), image, working, peers.HAS_BFLOAT16)

    return scores_of(segment, test, ours.known_tools)


def one_seed(train: Path, folder: Path, seed: int, arguments: argparse.Namespace) -> dict:
    steps, run, test = arguments.steps, folder / "run", arguments.data / "test"
    length = f"--config.steps={steps}" if steps else f"--minutes={arguments.minutes}"
    settings = length, f"--config.seed={seed}", f"--config.model.name={arguments.network}"
    usage = command("train", train, f"--workdir={run}", *settings)
    print(f"    seed {seed}: {read_run(run).config['steps']} steps in {usage.seconds:.0f} s")
    model = wearjax.load(run)
    found = {"wearjax": scores_of(lambda *x: model.segment(*x).mask, test, model.known_tools)}
    if arguments.peer_minutes:
        found["smp"] = peer_scores(train, test, run, arguments.peer_minutes)
    print(f"    seed {seed}: {json.dumps(found)}", flush=True)
    return found


def draw(means: dict[str, dict[str, Scores]], title: str, path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    labels = "mean IoU", "mean error in VBmax\n(µm; px with no scale)"
    for index, axes in enumerate(figure.subplots(1, 2)):
        for model in next(iter(means.values())):
            axes.plot(list(means), [x[model][index] for x in means.values()], "o-", label=model)
        axes.set(xlabel="labelled pictures", ylabel=labels[index])
        axes.legend()
    figure.suptitle(title)
    figure.savefig(path)


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    means = {}
    for count in arguments.labels.split(","):
        train = arguments.data / "train"
        if count != "all":
            train = with_few_labels(train, int(count), scratch / count / "data")
        seeds = range(arguments.seeds)
        each = [one_seed(train, scratch / count / str(x), x, arguments) for x in seeds]
        means[count] = {name: Scores(*np.mean([x[name] for x in each], 0)) for name in each[0]}
        for name, (iou, error) in means[count].items():
            print(
                f"  {count} labels, {name}: IoU {iou:.3f}, error in VBmax {error:.1f}", flush=True
            )
    if arguments.chart:
        draw(means, arguments.data.name, arguments.chart)
