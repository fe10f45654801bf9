"""Check a data folder and store it as a versioned TFDS data set, to give as tfds:NAME."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Data sets are kept in $TFDS_DATA_DIR, by default ~/tensorflow_datasets."
    parser.add_argument("data", metavar="DATA", help="a folder of labelled images")
    parser.add_argument("--name", required=True, help="such as end_mills")
    parser.add_argument("--version", metavar="X.Y.Z", help="default: the next, if the data is new")


def run(arguments: argparse.Namespace) -> int:
    from wearjax.workflows.freeze import freeze

    frozen = freeze(arguments.data, arguments.name, arguments.version)
    for note in frozen.notes:
        print(f"Note: {note}")
    print(f"{'Frozen' if frozen.is_new else 'This data is already'} in {frozen.folder}.")
    print(f"Give {frozen.source} as DATA.")
    return 0
