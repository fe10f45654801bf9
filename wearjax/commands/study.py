"""Run or resume a grid of cross-validated runs, and write its tables, plots and report."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "--config.a.b=VALUE changes one setting, such as --config.grid.loss=focal,iou, "
        "--config.run.epochs=50, --config.launch.runs_per_gpu=4 or --config.launch.engine=slurm."
    )
    parser.add_argument("data", nargs="?", metavar="DATA", help="default: generated data")
    parser.add_argument(
        "--config",
        required=True,
        metavar="FILE",
        help="such as experiments/unet_study.py; FILE:smoke is a tiny version",
    )
    parser.add_argument("--workdir", metavar="DIR", help="default: runs/<config name>")


def run(arguments: argparse.Namespace) -> int:
    from wearjax.studies.study import study

    studied = study(
        arguments.config, arguments.workdir, data=arguments.data, overrides=arguments.overrides
    )
    if studied.failures:
        name, cause = next(iter(studied.failures.items()))
        print(
            f"wearjax: {len(studied.failures)} of the runs failed, and the same command tries "
            f"them again. The first, {name}: {cause}",
            file=sys.stderr,
        )
    return 1 if studied.failures else 0
