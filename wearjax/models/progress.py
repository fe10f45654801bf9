"""The recommended grader's network: from a picture to the tool's progress through its life."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from wearjax.models.layers import batch_norm, space_to_depth

MID_LIFE = 1.5


class ProgressNet(nn.Module):
    """A `coarse` one sees the picture at half size, where one tool looks more like another."""

    widths: tuple[int, ...]  # a layer that is wider than the one before halves the picture
    coarse: bool
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, pictures: UInt8[Array, "n h w 3"], train: bool) -> Float[Array, " n"]:
        x = space_to_depth(pictures.astype(self.dtype) / 255 - 0.5, 2)
        if self.coarse:
            x = x.reshape(*x.shape[:3], 4, 3).mean(axis=3)
        for depth, width in enumerate(self.widths):
            kernel = 3 if depth else 4
            stride = 1 if depth and width <= self.widths[depth - 1] else 2
            x = nn.Conv(width, (kernel, kernel), stride, use_bias=False, dtype=self.dtype)(x)
            x = nn.relu(batch_norm(train, 0.9, self.dtype)(x))
        pooled = x.astype(jnp.float32).mean(axis=(1, 2))
        return MID_LIFE + nn.Dense(1, kernel_init=nn.initializers.zeros)(pooled)[:, 0]
