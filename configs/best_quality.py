"""Five segmenters that predict together, on the image and its mirror image. VBmax gets an interval.

    python -m wearjax.main DATA --config=configs/best_quality.py

It trains five times as long as the recommended recipe, and each prediction takes ten passes.
"""

from ml_collections import ConfigDict

from wearjax.config.segmentation import best_quality


def get_config() -> ConfigDict:
    return best_quality()
