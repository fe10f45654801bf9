"""Several networks of one design, trained side by side from different starts."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array


class Ensemble(nn.Module):
    """Inputs are (n, members, ...), or (n, 1, ...) to be shared. Outputs are (n, members, ...)."""

    design: nn.Module
    members: int

    @nn.compact
    def __call__(self, inputs: Array, train: bool = False) -> Array:
        # A loop, because `vmap` would make grouped convolutions, which are slow on a CPU.
        copies = [self.design.copy(name=f"member{k}") for k in range(self.members)]
        outputs = [copy(inputs[:, k % inputs.shape[1]], train) for k, copy in enumerate(copies)]
        return jnp.stack(outputs, axis=1)
