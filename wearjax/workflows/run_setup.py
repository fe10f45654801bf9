"""Settling what a training is to do, and whether a folder's run is the same one."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path

import jax
from ml_collections import ConfigDict

from wearjax import rundir
from wearjax.config.base import INCIDENTAL
from wearjax.config.loading import flatten, load_config, recommended, restore_config, with_overrides
from wearjax.config.validation import SHARED_RULES, validate
from wearjax.errors import UserError
from wearjax.workflows.kinds import kind_of

GENERATED = "generated-data"
RECORDED_LIBRARIES = (
    "wearjax",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "orbax-checkpoint",
    "grain",
    "numpy",
    "opencv-python-headless",
    "pillow",
)


def requested_config(
    source: ConfigDict | str | Path | None,
    default_task: str,
    data: str | Path | None,
    minutes: float | None,
    overrides: Sequence[str],
) -> ConfigDict:
    """A valid copy of the given config, or of the recommended one, with the user's changes."""
    config = load_config(source) if isinstance(source, str | Path) else source
    if config is None:
        config = recommended(default_task)
    if "task" not in config:
        raise UserError("This config describes no single run. Give a study's to `wearjax study`.")
    if minutes and any(override.startswith("steps=") for override in overrides):
        raise UserError("--minutes and --config.steps both set the run's length. Give only one.")
    given = {"data": data, "minutes": minutes}
    flags = [f"{name}={value}" for name, value in given.items() if value is not None]
    config = with_overrides(config, [*overrides, *flags])
    if minutes:
        config.steps = None
    validate(config, SHARED_RULES)
    return config


def as_demonstration(config: ConfigDict) -> ConfigDict:
    """The config for a run on generated data, reduced if there is no accelerator."""
    print("No data folder was given, so this run trains on generated data.")
    if not config.demonstration or jax.default_backend() != "cpu":
        return config
    reduced = with_overrides(config, config.demonstration)
    print("It is scaled down for a machine with no GPU, so it is not the config's own experiment:")
    before = flatten(config)
    for name, value in flatten(reduced).items():
        if name != "demonstration" and value != before[name]:
            print(f"  {name}: {value}, in place of {before[name]}")
    return reduced


def generated_data(config: ConfigDict, workdir: Path) -> Path:
    if jax.process_count() > 1:
        raise UserError("A training across hosts needs a data folder. Give DATA.")
    with rundir.claim(workdir):
        return generate_once(
            workdir / GENERATED, partial(kind_of(config.task).generate, config=config)
        )


def generate_once(folder: Path, write: Callable[[Path], object]) -> Path:
    """The folder appears whole or not at all, and one that is there is left alone."""
    if not folder.exists():
        unfinished = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        write(unfinished)
        unfinished.rename(folder)
    return folder


def matching_run(config: ConfigDict, workdir: Path) -> rundir.Run | None:
    """The folder's run, if it has one. That of another config is refused.

    A setting matches if it is what was asked for at first, or what was planned from that.
    """
    if not rundir.holds_run(workdir):
        return None
    run = rundir.read_run(workdir)
    asked, planned = (flatten(restore_config(stored)) for stored in (run.request, run.config))
    changes = [
        f"{name} is {planned.get(name)!r} there and {value!r} here"
        for name, value in flatten(config).items()
        if name not in INCIDENTAL and value not in (asked.get(name), planned.get(name))
    ]
    if changes:
        raise UserError(
            f"{workdir} holds a run of another config: {'; '.join(changes[:3])}. Use another "
            "--workdir, or the same settings to resume."
        )
    return run


def versions() -> dict[str, str]:
    installed = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    device = f"{jax.device_count()} x {jax.local_devices()[0].device_kind}"
    return {name: installed[name] for name in RECORDED_LIBRARIES if name in installed} | {
        "devices": device
    }
