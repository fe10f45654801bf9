"""Times wearjax beside its peers in one run, and prints the ratios.

    pip install torch torchvision segmentation-models-pytorch
    python -m experiments.benchmark                       # network, step and commands
    python -m experiments.benchmark accuracy --data=DATA  # DATA holds train/ and test/
    python -m experiments.benchmark step paper --data=DATA  # what a GPU is needed for

docs/benchmarks.md has the figures.
"""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

PARTS = {
    "network": "one whole pass of the network, beside segmentation_models_pytorch",
    "frames": "a run on real frames, beside segmentation_models_pytorch and Pillow's decoding",
    "step": "a training step of the paper's network, beside PyTorch",
    "commands": "each command and the Python API, beside Pillow's decoding",
    "exported": "an exported model in onnxruntime, beside JAX",
    "growth": "time and memory at 200 and 2,000 images, and at 6 and 60 megapixels",
    "accuracy": "IoU and VB error by the number of labels, beside segmentation_models_pytorch",
    "robustness": "a run on turned, relit, blurred, broken and foreign pictures",
    "delay": "from a new picture to its row in `watch`, at 10 and at 20,000 files",
    "review": "the waits on the review page, with 5-megapixel pictures (needs chromium)",
    "paper": "the paper's config in full, and how busy it keeps the GPU",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:10} {what}" for name, what in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", default=["network", "step", "commands"])
    parser.add_argument("--data", type=Path, help="for accuracy, frames, paper and robustness")
    parser.add_argument(
        "--run", type=Path, help="for frames and robustness: a segmenter that has not seen DATA"
    )
    parser.add_argument("--foreign", nargs="+", help="for robustness: pictures from other rigs")
    parser.add_argument("--minutes", type=float, default=3, help="of wearjax's training")
    parser.add_argument("--peer_minutes", type=float, default=10, help="0 leaves the peer out")
    parser.add_argument("--steps", type=int, help="of wearjax's training, in place of minutes")
    parser.add_argument("--network", default="convnext", help="for accuracy, exported and growth")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--labels", default="all", help="for accuracy: such as 2,5,10,all")
    parser.add_argument("--chart", type=Path, help="for accuracy: a PNG or SVG file to draw in")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if {"accuracy", "paper"} & set(arguments.parts) and not arguments.data:
        parser.error("accuracy and paper need --data")
    if {"frames", "robustness"} & set(arguments.parts) and not (arguments.data and arguments.run):
        parser.error("frames and robustness need --data and --run")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the GPU
    for part in arguments.parts:
        print(f"\n{part}: {PARTS[part]}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            importlib.import_module(f"experiments.benchmark.{part}").run(Path(scratch), arguments)


main()
