"""The U-Net paper's final multiclass model for tile 512, as in its Table 4.

    python -m wearjax.main DATA --config=configs/unet_512_iou_multiclass.py

All else is as in unet_512_iou.py.
"""

from ml_collections import ConfigDict

from wearjax.config.segmentation import paper


def get_config() -> ConfigDict:
    config = paper(tile=512, loss="iou", augmentation="moderate", classes="apart")
    config.name += "_multiclass"
    return config
