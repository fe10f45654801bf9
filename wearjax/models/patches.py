"""The recommended grader's network: each patch of a picture estimates the tool's progress."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from wearjax.models.layers import batch_norm

MID_LIFE = 1.5


class PatchNet(nn.Module):
    """Gives each patch's estimate, and the logarithm of its precision.

    No patch sees the whole picture, so the network cannot learn a tool by its outline.
    """

    widths: tuple[int, ...]  # every layer but the last halves the picture
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, pictures: UInt8[Array, "n h w 3"], train: bool) -> Float[Array, "n patch 2"]:
        x = pictures.astype(self.dtype) / 255 - 0.5
        for depth, width in enumerate(self.widths, 1):
            kernel, stride = 4 if depth == 1 else 3, 1 if depth == len(self.widths) else 2
            x = nn.Conv(width, (kernel, kernel), stride, use_bias=False, dtype=self.dtype)(x)
            x = nn.relu(batch_norm(train, 0.9, self.dtype)(x))
        patches = x.reshape(len(x), -1, x.shape[-1]).astype(jnp.float32)
        return nn.Dense(2, kernel_init=nn.initializers.zeros)(patches) + jnp.array(
            [[[MID_LIFE, 0]]]
        )


def pooled(patches: Float[Array, "*n patch 2"]) -> Float[Array, "*n"]:
    """The patches' mean, each weighted by its precision."""
    return (patches[..., 0] * jax.nn.softmax(patches[..., 1])).sum(-1)
