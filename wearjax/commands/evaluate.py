"""Score a trained run on labelled images."""

import argparse

from wearjax.commands._flags import add_measuring_flags, measuring_options
from wearjax.commands._outcome import conclude


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="RUN")
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--out", required=True, metavar="DIR")
    add_measuring_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from wearjax.workflows.predict import evaluate

    scale, options = arguments.um_per_px, measuring_options(arguments)
    results = evaluate(
        arguments.workdir, arguments.data, arguments.out, um_per_px=scale, options=options
    )
    for name, value in results.metrics.items():
        if isinstance(value, int | float):
            print(f"{name}: {value:.4g}")
    return conclude(results)
