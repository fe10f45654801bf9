"""Orbax checkpoints in a run folder.

`latest-N` holds all that is needed to resume from step N, `best-N` the weights that validated best,
and `final-N` the last weights of a run that ended by training on everything. `early-N` and
`teacher-N` are weights that later parts of a run need. Orbax renames each into place when it is
whole, and an older one is removed only after that.
"""

import re
import shutil
import sys
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint.experimental.v1 as ocp

from wearjax import rundir
from wearjax.errors import UserError
from wearjax.training import hosts
from wearjax.training.task import Variables

KEPT_LATEST = 2  # the second stands in for a damaged one


def _this_host_alone() -> ocp.Context:
    """For reading, in which no host needs to wait for another."""
    context = ocp.Context()
    context.multiprocessing.primary_host = jax.process_index()
    context.multiprocessing.active_processes = {jax.process_index()}
    return context


def _checksum(tree: Any) -> int:
    total = 0
    for leaf in jax.tree.leaves(tree):
        total = zlib.crc32(np.ascontiguousarray(leaf).view(np.uint8).data, total)
    return total


def saved(folder: Path, kind: str) -> list[Path]:
    """The checkpoints of one kind, newest first."""
    paths = (folder.absolute() / rundir.CHECKPOINTS).glob(f"{kind}-*")
    return sorted((path for path in paths if re.fullmatch(r"\w+-\d+", path.name)), reverse=True)


def save(folder: Path, kind: str, step: int, tree: Any, notes: Any = None) -> None:
    """Store a tree of arrays, with `notes` as JSON. Orbax needs every host to call this."""
    path = folder.absolute() / rundir.CHECKPOINTS / f"{kind}-{step:09d}"
    tree = jax.device_get(tree)
    # A resumed run may catch up with its own checkpoint, and that may be the only best.
    if hosts.on_any(hosts.is_lead() and path.exists() and _read(path) is not None)[0]:
        return
    metadata = {"checksum": _checksum(tree), "notes": notes}
    try:
        ocp.save(path, tree, overwrite=True, custom_metadata=metadata)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        cause = "the disk is full" if "No space left" in str(error) else str(error).split("\n")[0]
        raise UserError(
            f"{path} could not be written: {cause}. Earlier checkpoints are safe; mend this and "
            "run the same command to resume."
        ) from error
    if hosts.is_lead():
        outdated = [old for old in saved(folder, kind) if old <= path][
            KEPT_LATEST if kind == "latest" else 1 :
        ]
        for old in [*outdated, *path.parent.glob("*.orbax-checkpoint-tmp*")]:
            shutil.rmtree(old)


def _read(path: Path) -> tuple[Any, Any] | None:
    try:
        with _this_host_alone():
            stored: Any = ocp.metadata(path).custom_metadata
            tree = ocp.load(path)
        return (tree, stored["notes"]) if _checksum(tree) == stored["checksum"] else None
    except Exception:  # damage surfaces as many types, depending on the file that it hit
        return None


def restore(folder: Path, kind: str) -> tuple[Any, Any] | None:
    """The tree and notes of the newest sound checkpoint of one kind."""
    for path in saved(folder, kind):
        if contents := _read(path):
            return contents
        print(f"{path} is damaged and is passed over.", file=sys.stderr)
    return None


def discard(folder: Path, kind: str) -> None:
    for path in saved(folder, kind):
        shutil.rmtree(path)


def load_weights(folder: Path, *, validated: bool = False) -> Variables:
    """The weights to predict with or, if `validated`, the best that never saw validation data."""
    kind = "final" if saved(folder, "final") and not validated else "best"
    if not saved(folder, kind):
        raise UserError(f"{folder} has no trained weights yet. Run its `train` command to go on.")
    if (contents := restore(folder, kind)) is None:
        raise UserError(f"{folder}: its weights cannot be read. Restore the run from a copy.")
    return contents[0]
