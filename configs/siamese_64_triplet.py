"""The Siamese paper's system, with the triplet loss of its Equation 3.

    python -m wearjax.main DATA --config=configs/siamese_64_triplet.py

All else is as in siamese_64_contrastive.py.
"""

from ml_collections import ConfigDict

from wearjax.config.grading import siamese


def get_config() -> ConfigDict:
    return siamese("triplet")
