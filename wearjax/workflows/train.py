"""`train`: settle the config, and start the one or several runs that it asks for."""

import time
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from wearjax.training import hosts
from wearjax.workflows import run_setup
from wearjax.workflows.ensemble import train_ensemble
from wearjax.workflows.held_out import score_each_tool
from wearjax.workflows.one_run import Trained, checked_data, open_job, train_job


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
    checked = checked_data(Path(data)) if config is None and data is not None else None
    task = checked[1].task if checked else None
    request = run_setup.requested_config(config, task or "segmentation", data, minutes, overrides)
    workdir = Path(workdir or Path("runs") / request.name)
    if request.get("each_tool"):
        return Trained(workdir, {}, score_each_tool(request, workdir).metrics)
    job = open_job(request, workdir, checked)
    return train_ensemble(job, started) if request.get("ensemble") else train_job(job, started)
