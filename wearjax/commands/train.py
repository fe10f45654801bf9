"""Train a model, or resume its training, and score it."""

import argparse
import time

from wearjax.commands._flags import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "--config.a.b=VALUE changes one setting, such as --config.steps=2000."
    parser.add_argument("data", nargs="?", metavar="DATA", help="default: generated data")
    parser.add_argument("--workdir", metavar="RUN", help="default: runs/<config name>")
    parser.add_argument("--config", metavar="FILE", help="default: the recipe that suits DATA")
    parser.add_argument("--minutes", type=positive, metavar="M", help="how long to take in all")
    group = parser.add_argument_group("one training across several hosts")
    group.add_argument("--distributed", action="store_true", help="as Slurm or Open MPI set up")
    group.add_argument("--coordinator", metavar="ADDRESS:PORT", help="the first host")
    group.add_argument("--hosts", type=int, metavar="N", help="how many processes there are")
    group.add_argument("--host", type=int, metavar="K", help="which this is, from 0")


def run(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    from wearjax.training.hosts import join_hosts
    from wearjax.workflows.train import train

    if arguments.distributed or arguments.coordinator:
        join_hosts(arguments.coordinator, arguments.hosts, arguments.host)
    train(
        arguments.config,
        arguments.workdir,
        data=arguments.data,
        minutes=arguments.minutes,
        overrides=arguments.overrides,
        started=started,
    )
    return 0
