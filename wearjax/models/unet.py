"""The segmentation networks.

Each maps uint8 RGB images, whose sides are multiples of `stride`, to float32 logits of the same
size. A logit depends on no pixel further away than `reach`, which is what makes tiling exact.
`window` is the side of the largest piece to predict at once, which bounds the memory.
"""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from wearjax.models.layers import UpConv, batch_norm, depth_to_space, max_pool, space_to_depth


class PaperUNet(nn.Module):
    """The U-Net of Schlager et al. (arXiv 2302.05262)."""

    logits: int
    widths: tuple[int, ...] = (64, 128, 256, 512, 1024)
    batch_norm: bool = True
    momentum: float = 0.99
    dtype: DTypeLike = jnp.float32
    window: ClassVar[int] = 768

    @property
    def stride(self) -> int:
        return 2 ** (len(self.widths) - 1)

    @property
    def reach(self) -> int:
        return 7 * self.stride - 5

    @nn.compact
    def __call__(self, images: Array, train: bool = False) -> Array:
        def conv(x: Array, width: int, size: int) -> Array:
            glorot = nn.initializers.glorot_uniform()
            return nn.Conv(width, (size, size), kernel_init=glorot, dtype=self.dtype)(x)

        def block(x: Array, width: int) -> Array:
            for _ in range(2):
                x = conv(x, width, 3)
                if self.batch_norm:
                    x = batch_norm(train, self.momentum, self.dtype, epsilon=1e-3)(x)
                x = nn.relu(x)
            return x

        x = images.astype(self.dtype) / 255
        skips = []
        for width in self.widths[:-1]:
            skips.append(block(x, width))
            x = max_pool(skips[-1])
        x = block(x, self.widths[-1])
        for skip in reversed(skips):
            width = skip.shape[-1]
            x = block(jnp.concatenate([UpConv(width, self.dtype)(x), skip], -1), width)
        return conv(x, self.logits, 1).astype(jnp.float32)


class FastUNet(nn.Module):
    """A residual U-Net that does no convolution above quarter resolution.

    Blocks of 4x4 pixels are folded into channels on the way in and unfolded on the way out, so no
    detail is averaged away, and every convolution is wide enough to keep a processor busy.
    """

    logits: int
    widths: tuple[int, ...] = (32, 64, 96, 128)
    batch_norm: bool = True
    momentum: float = 0.9
    dtype: DTypeLike = jnp.float32
    window: ClassVar[int] = 2048

    @property
    def stride(self) -> int:
        return 4 * 2 ** (len(self.widths) - 1)

    @property
    def reach(self) -> int:
        return 6 * self.stride - 5

    @nn.compact
    def __call__(self, images: Array, train: bool = False) -> Array:
        def conv(x: Array, width: int, size: int) -> Array:
            x = nn.Conv(width, (size, size), use_bias=not self.batch_norm, dtype=self.dtype)(x)
            return batch_norm(train, self.momentum, self.dtype)(x) if self.batch_norm else x

        x = space_to_depth(images, 4).astype(self.dtype) / 64 - 2
        skips: list[Array] = []
        for width in self.widths:
            x = nn.relu(conv(space_to_depth(x, 2), width, 1) if skips else conv(x, width, 3))
            x = nn.relu(x + conv(nn.relu(conv(x, width, 3)), width, 3))
            skips.append(x)
        for skip in reversed(skips[:-1]):
            width = skip.shape[-1]
            x = skip + conv(x, width, 1).repeat(2, 1).repeat(2, 2)
            x = nn.relu(conv(x, width, 3))
        # Wear is rare: starting near 5% spares the first steps from learning that.
        prior = jnp.array([-3.0] if self.logits == 1 else [3.0] + [0.0] * (self.logits - 1))
        x = nn.Conv(16 * self.logits, (3, 3), kernel_init=nn.initializers.zeros, dtype=self.dtype)(
            x
        )
        return depth_to_space(x, 4).astype(jnp.float32) + prior


Network = PaperUNet | FastUNet
NETWORKS: dict[str, type[Network]] = {"paper": PaperUNet, "fast": FastUNet}
