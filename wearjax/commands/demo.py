"""Generate pictures, train on them, measure, grade and write reports. Needs no network."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, default=Path("runs/demo"), metavar="DIR")


def run(arguments: argparse.Namespace) -> int:
    from wearjax.workflows.demo import demo

    print(f"\nOpen {demo(arguments.workdir)}")
    return 0
