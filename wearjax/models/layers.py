"""Layers whose gradients are quick.

The gradients of `nn.ConvTranspose`, `nn.max_pool` and strided convolutions take slow paths in XLA.
A reshape with a dense layer or a reduction computes the same thing.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

DEVICE_AXIS = "devices"  # the name of the axis that the training step is mapped over
PRETRAINED = "pretrained"  # the name of a network's module that learns at a lower rate


def _blocks(x: Array, size: int) -> Array:
    batch, height, width, channels = x.shape
    x = x[:, : height - height % size, : width - width % size]
    return x.reshape(batch, height // size, size, width // size, size, channels)


def max_pool(x: Array) -> Array:
    """2x2 pooling; an odd last row or column is dropped."""
    return _blocks(x, 2).max((2, 4))


def space_to_depth(x: Array, size: int) -> Array:
    blocks = _blocks(x, size).swapaxes(2, 3)
    return blocks.reshape(*blocks.shape[:3], -1)


def depth_to_space(x: Array, size: int) -> Array:
    batch, height, width, _ = x.shape
    blocks = x.reshape(batch, height, width, size, size, -1).swapaxes(2, 3)
    return blocks.reshape(batch, height * size, width * size, -1)


class UpConv(nn.Module):
    """A 2x2 transposed convolution of stride 2."""

    features: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (2, 2, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        matrix = jnp.moveaxis(kernel, 2, 0).reshape(x.shape[-1], -1).astype(self.dtype)
        return depth_to_space(x @ matrix, 2) + bias.astype(self.dtype)


def batch_norm(train: bool, momentum: float, dtype: DTypeLike, epsilon: float = 1e-5) -> nn.Module:
    """BatchNorm whose training statistics span all devices."""
    return nn.BatchNorm(
        use_running_average=not train,
        momentum=momentum,
        epsilon=epsilon,
        dtype=dtype,
        axis_name=DEVICE_AXIS,
    )
