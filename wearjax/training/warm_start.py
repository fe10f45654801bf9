"""Starting from an earlier run's weights, for a new material or tool."""

from pathlib import Path

from flax import traverse_util

from wearjax.errors import UserError
from wearjax.rundir import fold_folder, holds_run, read_run
from wearjax.training.checkpoints import load_weights
from wearjax.training.task import Variables

LEAST_SHARED = 0.8


def adopt_weights(fresh: Variables, run: Path) -> Variables:
    """The run's weights wherever they fit. A head for other classes stays fresh.

    An ensemble gives its first member's.
    """
    if holds_run(run) and read_run(run).config.get("ensemble"):
        run = fold_folder(run, 0)
    earlier = traverse_util.flatten_dict(load_weights(run))
    weights = traverse_util.flatten_dict(fresh)
    fitting = {
        name: earlier[name]
        for name, weight in weights.items()
        if name in earlier and earlier[name].shape == weight.shape
    }
    share = sum(w.size for w in fitting.values()) / sum(w.size for w in weights.values())
    if share < LEAST_SHARED:
        raise UserError(
            f"{run} holds another network: only {share:.0%} of the weights fit. Use the model "
            "settings in its run.json, or leave init_from out."
        )
    return traverse_util.unflatten_dict(weights | fitting)
