"""The encoder that both arms of the Siamese network share (Kurek et al. 2020, Listing 1)."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt8

from wearjax.models.layers import max_pool

_GLOROT = nn.initializers.glorot_uniform()


class DenseHead(nn.Module):
    """The listing's last layers. The VGG rivals put the same on their frozen features."""

    outputs: int
    dropout: float
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: Float[Array, "n ..."], train: bool) -> Float[Array, "n outputs"]:
        flat = features.reshape(len(features), -1)
        x = nn.relu(nn.Dense(128, kernel_init=_GLOROT, dtype=self.dtype)(flat))
        x = nn.Dropout(self.dropout, deterministic=not train)(x)
        return nn.Dense(self.outputs, kernel_init=_GLOROT)(x.astype(jnp.float32))


class TwinEncoder(nn.Module):
    """211,218 parameters on 64x64 pictures. With three outputs it is the paper's plain CNN."""

    outputs: int = 50
    dropout: float = 0.1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, pictures: UInt8[Array, "n h w 3"], train: bool) -> Float[Array, "n outputs"]:
        dropout = nn.Dropout(self.dropout, deterministic=not train)
        x = pictures.astype(self.dtype) / 255
        for width in (64, 64, 32):
            x = nn.Conv(width, (3, 3), padding="VALID", kernel_init=_GLOROT, dtype=self.dtype)(x)
            x = dropout(nn.relu(max_pool(x)))  # ReLU commutes with the pool, and is cheaper here
        return DenseHead(self.outputs, self.dropout, self.dtype)(x, train)
