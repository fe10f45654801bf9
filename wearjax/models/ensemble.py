"""Several networks, trained side by side from different starts."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array


class Ensemble(nn.Module):
    """Inputs are (n, members, ...), or (n, 1, ...) to be shared. Outputs are (n, members, ...)."""

    members: tuple[nn.Module, ...]

    def __call__(self, inputs: Array, train: bool = False) -> Array:
        # A loop, because `vmap` would make grouped convolutions, which are slow on a CPU.
        outputs = [net(inputs[:, k % inputs.shape[1]], train) for k, net in enumerate(self.members)]
        return jnp.stack(outputs, axis=1)
