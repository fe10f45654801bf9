"""How time and peak memory grow with the job."""

import argparse
from pathlib import Path

from experiments.benchmark import samples
from experiments.benchmark.timing import command


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    def show(what: str, *words: object) -> None:
        usage = command(*words)
        print(f"  {what}: {usage.seconds:.1f} s, {usage.megabytes:.0f} MB", flush=True)

    segmenter = samples.segmenter(scratch, 1, arguments.network)
    for count in (12, 200, 2000):  # the first fills the compilation cache
        data, out = samples.inserts(scratch / str(count), count, (512, 768)), scratch / f"o{count}"
        show(f"check, {count} images", "check", data, f"--out={out / 'check'}")
        settings = "--config.steps=100", f"--config.model.name={arguments.network}"
        show(f"train, {count} images", "train", data, f"--workdir={out / 'run'}", *settings)
        show(f"predict, {count} images", "predict", segmenter, data, f"--out={out / 'predict'}")
    for height, width in ((2000, 3000), (1500, 11500), (6320, 9500)):
        data = samples.inserts(scratch / f"w{width}", 1, (height, width))
        show(f"predict, {width}x{height}", "predict", segmenter, data, f"--out={scratch}/p{width}")
