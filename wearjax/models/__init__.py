"""The networks, in flax.linen."""
