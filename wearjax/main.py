"""The `wearjax` command: parses flags, runs a command and turns mistakes into one message."""

import argparse
import difflib
import errno
import gc
import importlib
import io
import logging
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from absl.flags import argparse_flags

import wearjax.commands
from wearjax.allocator import reuse_freed_memory
from wearjax.errors import UserError
from wearjax.version import VERSION

COMMANDS = tuple(
    module.name
    for module in pkgutil.iter_modules(wearjax.commands.__path__)
    if not module.name.startswith("_")
)
OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at the usual 700, collecting is a fifth of the start-up
RESUMABLE = ("train", "study", "demo", "watch")
_WRITABLE = "Check the permissions, or write to another folder."
SYSTEM_FIXES = {
    errno.ENOSPC: "Free some disk space, and run the same command again.",
    errno.EACCES: _WRITABLE,
    errno.EROFS: _WRITABLE,
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Flags of the form --config.a.b=V are gathered in `overrides`."""
    parser = argparse_flags.ArgumentParser(
        prog="wearjax",
        description="Segment, grade and measure tool wear. With no command, it trains.",
        inherited_absl_flags=None,
    )
    parser.add_argument("--version", action="version", version=f"wearjax {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"wearjax.commands.{name}")
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, inherited_absl_flags=None
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, command=name)

    words = list(argv[1:])
    if words and words[0].isalpha() and words[0] not in COMMANDS and not Path(words[0]).exists():
        if words[0] != "help":
            close = difflib.get_close_matches(words[0].lower(), COMMANDS, n=1)
            hint = f"Did you mean `wearjax {close[0]}`?" if close else "See `wearjax --help`."
            parser.exit(2, f"wearjax: there is no command or folder named {words[0]}. {hint}\n")
        words = [*(word for word in words[1:2] if word in COMMANDS), "--help"]
    if not words or words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        words.insert(0, "train")
    overrides = [word for word in words if word.startswith("--config.")]
    arguments = parser.parse_args([word for word in words if word not in overrides])
    if overrides and "config" not in arguments:
        parser.error(f"{words[0]} takes no config, so remove {overrides[0]}")
    arguments.overrides = [word.removeprefix("--config.") for word in overrides]
    return arguments


def main(arguments: argparse.Namespace) -> int:
    try:
        return arguments.run(arguments)
    except UserError as error:
        print(f"wearjax: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        fix = SYSTEM_FIXES.get(error.errno or 0, "Mend that, and run the same command again.")
        print(f"wearjax: {error}. {fix}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        then = "carries on from here" if arguments.command in RESUMABLE else "starts again"
        print(f"wearjax: stopped. The same command {then}.", file=sys.stderr)
        return 130


def _without_late_orbax_errors(unraisable: "sys.UnraisableHookArgs") -> None:
    """After a failed read or write, orbax's other requests end in tracebacks that add nothing."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def run() -> None:
    reuse_freed_memory()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.unraisablehook = _without_late_orbax_errors
    # Orbax logs a traceback of each error that it goes on to raise.
    logging.getLogger("absl").addFilter(lambda record: not record.exc_info)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A log must show "Resuming" even if the run is killed, and a file name must never crash it.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    status = main(parse(sys.argv))
    gc.freeze()  # or Python searches every library's objects for cycles as it ends
    sys.exit(status)


if __name__ == "__main__":
    run()
