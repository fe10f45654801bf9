"""A rival in the Siamese paper's Table 3: its encoder as a plain classifier.

    python -m wearjax.main DATA --config=configs/cnn_64.py

All else is as in siamese_64_contrastive.py.
"""

from ml_collections import ConfigDict

from wearjax.config.grading import rival


def get_config() -> ConfigDict:
    return rival("cnn_64")
