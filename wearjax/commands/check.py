"""Say what a data folder holds and everything that is wrong with it, without training."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder of labelled images")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="a folder outside DATA for the contact sheet (default: a temporary one)",
    )


def run(arguments: argparse.Namespace) -> int:
    from wearjax.workflows.check import check

    checked = check(arguments.data, arguments.out)
    print(checked)
    return 0 if checked.is_usable else 1
