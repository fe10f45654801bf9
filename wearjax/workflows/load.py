"""`load`: a run folder's task and its trained model."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from wearjax.files import Location
from wearjax.own_code import Allowed
from wearjax.rundir import read_run
from wearjax.training import hosts
from wearjax.training.task import Task
from wearjax.training.task import weights_digest as weights_digest

if TYPE_CHECKING:
    from wearjax.grading import task as grading
    from wearjax.segmentation import task as segmentation

    _CONFORMING: tuple[Task, ...] = (segmentation, grading)


def task_named(name: str) -> Task:
    """Imported when needed, so that neither task waits for the other's libraries."""
    return cast(Task, importlib.import_module(f"wearjax.{name}.task"))


def open_run(run: Location, allow: Allowed = ()) -> tuple[Task, Any]:
    """Nothing in the folder is written or executed."""
    hosts.set_up_jax()
    task = task_named(read_run(Path(run)).config["task"])
    return task, task.load(Path(run), allow)


def load(run: Location, *, allow: Allowed = ()) -> Any:
    """The trained model of a run folder: a `Segmenter`, a `SegmenterEnsemble` or a `Grader`.

    `allow` names the module or the file of a network that is not built in.
    """
    return open_run(run, allow)[1]
