import jax
import numpy as np
import pytest
from flax import traverse_util
from scipy.signal import correlate2d
from scipy.special import erf

from tests.models.pretrained import write_convnext
from wearjax.errors import UserError
from wearjax.models import convnext
from wearjax.models.convolutions import convolve, convolve_3x3, fixed_depthwise
from wearjax.models.layers import PRETRAINED
from wearjax.models.unet import ConvNeXtUNet

IMAGE = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)


@pytest.fixture(scope="module")
def fresh():
    shapes = jax.eval_shape(ConvNeXtUNet(1, (4, 4)).init, jax.random.key(0), IMAGE[None])
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, "f4"), shapes)


def reference(tensors, image):
    """Two stages as PyTorch defines their layers, with channels first."""

    def layer(name):
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"][:, None, None]

    def patches(x, name):
        weight, bias = layer(name)
        side = weight.shape[-1]
        blocks = x.reshape(len(x), -1, side, x.shape[2] // side, side)
        return np.einsum("cyixj,ocij->oyx", blocks, weight) + bias

    def norm(x, name):
        weight, bias = layer(name)
        return (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-6) * weight[:, None, None] + bias

    x = ((image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)
    x = norm(patches(x, "stem.0"), "stem.1")
    for stage in range(2):
        if stage:
            x = patches(norm(x, "stages.1.downsample.0"), "stages.1.downsample.1")
        for block in (f"stages.{stage}.blocks.{index}" for index in range(2)):
            weight, bias = layer(f"{block}.conv_dw")
            y = bias + [correlate2d(c, w[0], "same") for c, w in zip(x, weight, strict=True)]
            y = patches(norm(y, f"{block}.norm"), f"{block}.mlp.fc1")
            y = patches(y * (1 + erf(y / np.sqrt(2))) / 2, f"{block}.mlp.fc2")
            x = x + y * tensors[f"{block}.gamma"][:, None, None]
    return x.transpose(1, 2, 0)


@pytest.mark.parametrize("name", ["", "model.safetensors"])
def test_timms_layout_is_read_from_a_folder_or_a_file(fresh, tmp_path, name):
    tensors = write_convnext(tmp_path)
    loaded = convnext.load_weights(fresh, PRETRAINED, str(tmp_path / name))
    own = {collection: loaded[collection][PRETRAINED] for collection in ("params", "frozen")}
    found = jax.jit(convnext.ConvNeXt(2).apply)(own, IMAGE[None])[-1][0]
    np.testing.assert_allclose(found, reference(tensors, IMAGE), atol=3e-3)
    for path, weight in traverse_util.flatten_dict(loaded).items():
        assert weight.any() == (PRETRAINED in path)


def test_weights_that_do_not_fit_are_named(fresh, tmp_path):
    with pytest.raises(UserError, match=r"model\.safetensors does not exist"):
        convnext.load_weights(fresh, PRETRAINED, str(tmp_path))
    write_convnext(tmp_path, widths=(48, 96))
    with pytest.raises(UserError, match="has another size"):
        convnext.load_weights(fresh, PRETRAINED, str(tmp_path))
    (tmp_path / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(UserError, match="does not hold"):
        convnext.load_weights(fresh, PRETRAINED, str(tmp_path))


def with_gradients(function, shape, kernel_shape):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=size).astype("f4") for size in (shape, kernel_shape))
    y, pull_back = jax.vjp(function, x, kernel)
    return y, *pull_back(rng.normal(size=y.shape).astype("f4"))


@pytest.mark.parametrize("shape", [(1, 8, 5, 3), (1, 3, 9, 3), (3, 4, 4, 3), (2, 90, 100, 3)])
def test_the_quick_convolutions_equal_the_plain_one(shape):
    for quick, kernel, compared in (
        (fixed_depthwise, (7, 7, 1, 3), 2),
        (convolve_3x3, (3, 3, 3, 2), 3),
        (convolve_3x3, (3, 3, 3, 20), 3),
    ):
        ours, plain = (with_gradients(f, shape, kernel)[:compared] for f in (quick, convolve))
        for found, expected in zip(ours, plain, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
