import flax.linen as nn
import jax
import numpy as np
import pytest

from wearjax.models.layers import UpConv, max_pool
from wearjax.models.unet import PaperUNet


def trainable(network):
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, 16, 16, 3), np.uint8))
    return sum(weight.size for weight in jax.tree.leaves(shapes["params"]))


@pytest.mark.parametrize(("batch_norm", "count"), [(True, 31_043_521), (False, 31_031_745)])
def test_the_papers_network_has_its_parameter_count(batch_norm, count):
    assert trainable(PaperUNet(logits=1, batch_norm=batch_norm)) == count


def test_the_quick_layers_equal_flaxs():
    rng = np.random.default_rng(0)
    x, kernel, bias = (rng.normal(size=s).astype("f4") for s in [(2, 5, 4, 3), (2, 2, 3, 6), 6])
    np.testing.assert_array_equal(max_pool(x), nn.max_pool(x, (2, 2), (2, 2)))
    ours = UpConv(6).apply({"params": {"kernel": kernel, "bias": bias}}, x)
    flaxs = nn.ConvTranspose(6, (2, 2), (2, 2)).apply(
        {"params": {"kernel": kernel[::-1, ::-1], "bias": bias}}, x
    )
    np.testing.assert_allclose(ours, flaxs, atol=1e-5)
