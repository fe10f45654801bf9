"""`train`: settle the config, and start the one or several runs that it asks for."""

import time
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from wearjax.config.loading import load_config, recommended, with_overrides
from wearjax.errors import UserError
from wearjax.segmentation.folds import train_ensemble
from wearjax.training import hosts
from wearjax.training.run import Trained, train_and_score
from wearjax.training.setup import checked_data, require_valid, set_up
from wearjax.workflows.held_out import hold_out_in_turn
from wearjax.workflows.load import task_named


def train(
    config: ConfigDict | str | Path | None = None,
    workdir: str | Path | None = None,
    *,
    data: str | Path | None = None,
    minutes: float | None = None,
    overrides: Sequence[str] = (),
    started: float | None = None,
) -> Trained:
    """Train or resume. With no config, the recommended recipe for what the data holds is used.

    `overrides` are `a.b=VALUE`. `minutes` count from `started`, on the monotonic clock.
    """
    started = started or time.monotonic()
    hosts.set_up_jax()
    findings = checked_data(Path(data)) if config is None and data is not None else None
    source = config or recommended((findings and findings.task) or "segmentation")
    request: ConfigDict = load_config(source) if isinstance(source, str | Path) else source
    if "task" not in request:
        raise UserError("This config describes no single run. Give a study's to `wearjax study`.")
    if minutes and any(override.startswith("steps=") for override in overrides):
        raise UserError("--minutes and --config.steps both set the run's length. Give only one.")
    given = {"data": data, "minutes": minutes}
    flags = [f"{name}={value}" for name, value in given.items() if value is not None]
    request = with_overrides(request, [*overrides, *flags])
    if minutes:
        request.steps = None
    workdir = Path(workdir or Path("runs") / request.name)
    require_valid(request, workdir, [override.partition("=")[0] for override in overrides])
    if request.get("each_tool"):
        return Trained(workdir, {}, hold_out_in_turn(request, workdir).metrics)
    setup = set_up(task_named(request.task), request, workdir, findings)
    return (train_ensemble if request.get("ensemble") else train_and_score)(setup, started)
