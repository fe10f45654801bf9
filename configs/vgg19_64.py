"""A rival in the Siamese paper's Table 3: a classifier on frozen ImageNet VGG19 features.

    python -m wearjax.main DATA --config=configs/vgg19_64.py

It downloads timm/vgg19.tv_in1k once. The code was checked on VGG16's weights, not on these.
"""

from ml_collections import ConfigDict

from wearjax.config.grading import rival


def get_config() -> ConfigDict:
    return rival("vgg19_64")
