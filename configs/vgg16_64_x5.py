"""A rival in the Siamese paper's Table 3: five bagged classifiers on frozen VGG16 features.

    python -m wearjax.main DATA --config=configs/vgg16_64_x5.py

It downloads timm/vgg16.tv_in1k once.
"""

from ml_collections import ConfigDict

from wearjax.config.grading import rival


def get_config() -> ConfigDict:
    return rival("vgg16_64_x5")
