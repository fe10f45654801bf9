"""Segmentation presets: the recommended recipe and the U-Net paper's protocol."""

from types import SimpleNamespace
from typing import Any

from ml_collections import ConfigDict, FieldReference
from ml_collections.config_dict import placeholder

from wearjax.config.base import base, sealed
from wearjax.config.validation import NOT_NEGATIVE, POSITIVE, Rule, between, named, one_of, validate
from wearjax.errors import UserError
from wearjax.own_code import BuiltIn, settings_of

# Table 1 of the paper. Each number is the half-width of a uniform range; blur is the largest sigma.
_STILL = dict.fromkeys(
    ("rotation", "shift", "zoom", "contrast", "brightness", "gamma", "tint", "blur", "flip"), 0.0
)
PAPER_AUGMENTATION = {
    "none": _STILL,
    "moderate": _STILL | {"rotation": 30.0, "shift": 0.15, "contrast": 0.1, "brightness": 0.1},
    "full": _STILL
    | {"rotation": 90.0, "shift": 0.3, "contrast": 0.2, "brightness": 0.2, "blur": 1.0},
}
PAPER_WIDTHS, PAPER_RATE = (64, 128, 256, 512, 1024), 1e-4
NO_DOWNLOAD = "model.name=fast"

LOSSES = {
    "cross_entropy": BuiltIn("wearjax.losses:cross_entropy"),
    "focal": BuiltIn("wearjax.losses:focal"),
    "iou": BuiltIn("wearjax.losses:soft_iou"),
    "iou_plus_cross_entropy": BuiltIn("wearjax.losses:iou_plus_cross_entropy"),
}
_LAYERS = ("widths", "batch_norm", "momentum")
NETWORKS = {
    "convnext": BuiltIn("wearjax.models.unet:ConvNeXtUNet", (*_LAYERS, "weights")),
    "fast": BuiltIn("wearjax.models.unet:FastUNet", _LAYERS),
    "paper": BuiltIn("wearjax.models.unet:PaperUNet", _LAYERS),
}

RULES = {
    "loss": named(LOSSES),
    "model.name": named(NETWORKS),
    "model.widths": Rule(
        lambda widths: 1 < len(widths) < 7 and all(type(w) is int and w > 0 for w in widths),
        "two to six channel counts, such as (32,64,96)",
    ),
    "model.momentum": between(0, 1),
    "zoom": between(0.01, 8),
    "tile": POSITIVE,
    "cutter": one_of(("random", "paper")),
    "wear_share": between(0, 1),
    "unlabelled_at": between(0.1, 1),
} | {f"augment.{name}": NOT_NEGATIVE for name in _STILL}


def recommended() -> ConfigDict:
    config = base("segmentation", "segmentation")
    config.classes = "apart"  # or "joined", or the name of the one class to learn
    config.loss = "iou_plus_cross_entropy"
    config.model = {
        "name": "convnext",
        "weights": "timm/convnext_atto.d2_in1k",  # a Hugging Face name, a folder or a file
        "widths": (32, 64, 96, 128),
        "batch_norm": True,
        "momentum": 0.9,
        "kwargs": {},  # further keyword arguments of the network's class
    }
    config.ensemble = placeholder(int)  # train this many folds, and predict with them all
    config.mirror = False  # average each prediction with that for the mirror image
    config.zoom = placeholder(float)  # working pixels per image pixel
    config.tile = placeholder(int)
    config.cutter = "random"  # fresh tiles at each step, or the "paper"'s fixed ones
    config.wear_share = 0.75  # of the random tiles, those that lie on wear
    config.focus = placeholder(bool)  # look coarsely first, and finely only where wear may be
    config.augment = _STILL | {
        "rotation": 20.0,
        "shift": 0.35,
        "zoom": 0.3,
        "contrast": 0.45,
        "brightness": 0.45,
        "gamma": 0.35,
        "tint": 0.09,
        "flip": 0.25,
    }
    config.optimizer.update(
        name="muon", learning_rate=5e-3, weight_decay=0.05, schedule="linear", average=0.99
    )
    config.validation.count = 8
    config.split.rejoin_at = 0.6
    config.unlabelled_at = 0.6  # from this share of the steps on, learn from unlabelled images too
    config.demonstration = (NO_DOWNLOAD,)
    return sealed(config)


def best_quality() -> ConfigDict:
    config = recommended()
    config.update(name="best_quality", ensemble=5, mirror=True)
    config.augment.flip = 0.5
    return config


def paper(
    tile: int = 512,
    loss: str = "iou",
    augmentation: str = "moderate",
    classes: str = "joined",
    batch_norm: bool = True,
) -> ConfigDict:
    """One setting of Schlager et al. The defaults are their final binary model for tile 512."""
    config = recommended()
    config.update(base("segmentation", f"unet_{tile}_{loss}").to_dict())
    config.update(
        classes=classes,
        loss=loss,
        zoom=1.0,
        tile=tile,
        batch=16 * 512 // tile,
        epochs=300,
        cutter="paper",
        unlabelled_at=1.0,
        augment=PAPER_AUGMENTATION[augmentation],
    )
    config.model.update(name="paper", widths=PAPER_WIDTHS, batch_norm=batch_norm, momentum=0.99)
    # The rate follows later changes of the network, until it is set itself.
    network = [config.model.get_ref(name) for name in ("name", "widths")]
    following = SimpleNamespace(fn=_for_width, args=network)
    config.optimizer.learning_rate = FieldReference(PAPER_RATE, op=following)
    config.split.update(by="image", share=0.1)
    config.plateau.patience = 5
    config.early_stopping.update(patience=20, start=60)
    config.restart.tries = 5
    config.demonstration = (
        "model.widths=(8,16,32,64,128)",
        "model.momentum=0.9",
        "tile=128",
        "batch=8",
        "optimizer.learning_rate=0.002",
        "restart.tries=1",
        "minutes=3",
    )
    return config


def _for_width(rate: float, name: str, widths: tuple[int, ...]) -> float:
    """Adam moves a logit by the rate times the width, so a narrow network would never be sure."""
    first = widths[0] if name == "paper" and widths and type(widths[0]) is int else 0
    return rate * PAPER_WIDTHS[0] / first if 0 < first < PAPER_WIDTHS[0] else rate


def examples() -> list[ConfigDict]:
    return [recommended(), paper(), paper(batch_norm=False)]


def require_sound(config: ConfigDict) -> None:
    validate(config, RULES)
    if config.mirror and not config.augment.flip:
        raise UserError(
            "The setting mirror needs a network that has seen mirror images. Add "
            "--config.augment.flip=0.5."
        )


def ignored(config: ConfigDict) -> dict[str, str]:
    name = config.model.name
    unused = [f"model.{x}" for x in (*_LAYERS, "weights") if x not in settings_of(name, NETWORKS)]
    if name in NETWORKS and "model.weights" in unused:
        unused.append("optimizer.pretrained_share")
    found = dict.fromkeys(unused, f"model.name is {name}")
    of_random_tiles = ("wear_share", "focus", "unlabelled_at") if config.cutter == "paper" else ()
    return found | dict.fromkeys(of_random_tiles, "cutter is paper")


def pretrained_source(config: ConfigDict) -> str | None:
    is_read = "weights" in settings_of(config.model.name, NETWORKS) and not config.init_from
    return config.model.weights if is_read else None


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """A run that is older than a setting goes on without what it adds."""
    return {"focus": False, "unlabelled_at": 1.0} | stored
