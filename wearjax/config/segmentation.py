"""Segmentation presets: the recommended recipe and the U-Net paper's protocol."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from wearjax.config.base import base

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
NO_DOWNLOAD = "model.name=fast"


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
    }
    config.ensemble = placeholder(int)  # train this many folds, and predict with them all
    config.mirror = False  # average each prediction with that for the mirror image
    config.zoom = placeholder(float)  # working pixels per image pixel
    config.tile = placeholder(int)
    config.cutter = "random"  # fresh tiles at each step, or the "paper"'s fixed ones
    config.wear_share = 0.75  # of the random tiles, those that lie on wear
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
    config.demonstration = (NO_DOWNLOAD,)
    return config.lock()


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
        augment=PAPER_AUGMENTATION[augmentation],
    )
    config.model.update(
        name="paper", widths=(64, 128, 256, 512, 1024), batch_norm=batch_norm, momentum=0.99
    )
    config.optimizer.learning_rate = 1e-4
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
