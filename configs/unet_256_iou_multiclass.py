"""The U-Net paper's final multiclass model for tile 256, as in its Table 4.

    python -m wearjax.main DATA --config=configs/unet_256_iou_multiclass.py

All else is as in unet_512_iou.py, but for a batch of 32.
"""

from ml_collections import ConfigDict

from wearjax.config.segmentation import paper


def get_config() -> ConfigDict:
    config = paper(tile=256, loss="iou", augmentation="moderate", classes="apart")
    config.name += "_multiclass"
    return config
