"""Whole commands and API calls. No peer does these jobs, so decoding is the yardstick."""

import argparse
from pathlib import Path

import PIL.Image

import wearjax
from experiments.benchmark import samples
from experiments.benchmark.timing import command, seconds

FIVE_MEGAPIXELS = (2048, 2448)
MANY = 100


def decoding(path: Path) -> float:
    return seconds(lambda: PIL.Image.open(path).load(), 9)


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    def show(what: str, taken: float, decode: float) -> None:
        print(
            f"  {what}: {1000 * taken:.1f} ms an image, {taken / decode:.1f} x decoding", flush=True
        )

    segmenter = samples.segmenter(scratch, zoom=0.5)
    one, many = (samples.inserts(scratch / str(n), n, FIVE_MEGAPIXELS) for n in (1, MANY))
    image = one / "images/0.jpg"
    decode = decoding(image)
    print(f"  --help: {command('--help').seconds:.2f} s")
    for turn in ("first", "second"):
        usage = command("predict", segmenter, image, f"--out={scratch / turn}", cache=scratch / "c")
        print(f"  {turn} predict of one image: {usage.seconds:.2f} s")
    print(
        f"  Pillow decodes 5 megapixels in {1000 * decode:.1f} ms; {MANY} of them, with start-up:"
    )
    fast = samples.segmenter(scratch, 0.5, "fast")
    jobs = {"check": ("check",), "measure": ("measure",)}
    jobs |= {"predict": ("predict", segmenter), "predict, fast network": ("predict", fast)}
    for name, words in jobs.items():
        scale = () if words == ("check",) else ("--um_per_px=1",)
        usage = command(*words, many, f"--out={scratch / name}", *scale, cache=scratch / "c")
        show(name, usage.seconds / MANY, decode)
    model = wearjax.load(segmenter)
    show("Segmenter.predict", seconds(lambda: model.predict(image, um_per_px=1)), decode)

    grader, holes = samples.grader(scratch), scratch / "holes"
    photos = sorted(holes.rglob("*.jpg"))
    decode = decoding(photos[0])
    print(f"  Pillow decodes a hole in {1000 * decode:.2f} ms; {len(photos)} of them:")
    usage = command("predict", grader, holes, f"--out={scratch / 'graded'}")
    show("predict, with start-up", usage.seconds / len(photos), decode)
    stream = wearjax.load(grader).stream()
    upcoming = iter(photos)
    show("Stream.grade", seconds(lambda: stream.grade(next(upcoming)), 99), decode)
