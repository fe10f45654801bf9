"""A rival in the Siamese paper's Table 3: five bagged plain classifiers.

    python -m wearjax.main DATA --config=configs/cnn_64_x5.py

A step takes five times as long as one of cnn_64.py.
"""

from ml_collections import ConfigDict

from wearjax.config.grading import rival


def get_config() -> ConfigDict:
    return rival("cnn_64_x5")
