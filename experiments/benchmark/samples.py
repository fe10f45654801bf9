"""Generated data and briefly trained runs to time things on."""

import os
from pathlib import Path

from experiments.benchmark.timing import command
from wearjax.synthetic.holes import write_holes
from wearjax.synthetic.inserts import write_inserts

NETWORKS = ("convnext", "fast")  # the recommended one, and the one that needs no download


def inserts(folder: Path, count: int, size: tuple[int, int]) -> Path:
    """A data folder of `count` images, which repeat a few drawn ones."""
    drawn = folder.with_name(f"{folder.name}-drawn")
    write_inserts(drawn, seed=1, tools=1, images_per_tool=min(count, 4), size=size)
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
        files = sorted((drawn / part).iterdir())
        for index in range(count):
            file = files[index % len(files)]
            os.link(file, folder / part / f"{index}{file.suffix}")
    return folder


def segmenter(scratch: Path, zoom: float, network: str = NETWORKS[0]) -> Path:
    """A network at a set working scale, trained on images with no stated scale."""
    data = inserts(scratch / f"{network}-data", 12, (384, 1024))
    settings = "steps=200", f"zoom={zoom}", "classes=joined", f"model.name={network}"
    command("train", data, f"--workdir={scratch / network}", *(f"--config.{s}" for s in settings))
    return scratch / network


def grader(scratch: Path) -> Path:
    """The recommended grader, trained on the photos in `scratch/holes`."""
    data = write_holes(scratch / "holes", every=10)
    command("train", data, f"--workdir={scratch / 'grader'}", "--config.steps=50")
    return scratch / "grader"
