"""Convolutions that XLA is slow at on a CPU, written as what it is quick at.

Every other platform, and the ONNX export, gets the plain convolution.
"""

import itertools
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

LAYOUT = ("NHWC", "HWIO", "NHWC")
BAND_PIXELS = 4096  # about as many as stay in the cache
FULL_OUTPUTS = 32  # channels; a convolution with fewer takes about as long


def convolve(x: Array, kernel: Array) -> Array:
    """With stride 1, and zeros beyond the border."""
    groups = x.shape[-1] // kernel.shape[2]
    return lax.conv_general_dilated(
        x, kernel, (1, 1), "SAME", dimension_numbers=LAYOUT, feature_group_count=groups
    )


def _shifted_sum(x: Array, kernel: Array) -> Array:
    size, (batch, height, width, channels) = len(kernel), x.shape
    margin = (size // 2, size // 2)
    padded = jnp.pad(x, ((0, 0), margin, margin, (0, 0)))
    # A loop stops XLA from fusing the sum into the next reduction, which copies every term. One
    # turn is no loop, so a single image goes in halves.
    bands = 2 if batch == 1 and height % 2 == 0 else 1
    rows = height // bands

    def band(index: Array) -> Any:
        start = index // bands, index % bands * rows, 0, 0
        part = lax.dynamic_slice(padded, start, (1, rows + size - 1, width + size - 1, channels))
        shape = (1, rows, width, channels)
        # In lax, as jnp's indexing makes these many terms most of the time that tracing takes.
        terms = (
            lax.mul(
                lax.slice(part, (0, i, j, 0), (1, i + rows, j + width, channels)),
                lax.broadcast_in_dim(
                    lax.slice(kernel, (i, j, 0, 0), (i + 1, j + 1, 1, channels)), shape, range(4)
                ),
            )
            for i, j in itertools.product(range(size), repeat=2)
        )
        return reduce(lax.add, terms)

    return lax.map(band, jnp.arange(batch * bands)).reshape(x.shape)


@jax.jit
def _depthwise(x: Array, kernel: Array) -> Array:
    return lax.platform_dependent(x, kernel, cpu=_shifted_sum, default=convolve)


@jax.custom_vjp
def fixed_depthwise(x: Array, kernel: Array) -> Array:
    """Each channel convolved with its own filter. The filters get no gradient."""
    return _depthwise(x, kernel)


fixed_depthwise.defvjp(
    lambda x, kernel: (_depthwise(x, kernel), kernel),
    lambda kernel, slope: (_depthwise(slope, kernel[::-1, ::-1]), None),
)


def _band_product(x: Array, slope: Array) -> Array:
    """The input is shifted along the width and the slope along the height, so each only triples.

    The slope has one more row above and below.
    """
    _, height, width, inputs = x.shape
    x = jnp.pad(jnp.moveaxis(x, -1, 0), ((0, 0), (0, 0), (0, 0), (1, 1)))
    across = jnp.concatenate([x[..., j : j + width] for j in range(3)]).reshape(3 * inputs, -1)
    down = jnp.concatenate([slope[:, i : i + height] for i in (2, 1, 0)], -1)
    return across @ down.reshape(-1, down.shape[-1])


def _filter_gradient_as_product(x: Array, slope: Array) -> Array:
    batch, height, width, inputs = x.shape
    outputs = slope.shape[-1]
    slope = jnp.pad(slope, ((0, 0), (1, 1), (0, 0), (0, 0)))
    rows = max(n for n in range(1, max(BAND_PIXELS // width, 1) + 1) if height % n == 0)
    bands = height // rows

    def add_band(index: Array, total: Array) -> Array:
        start = index // bands, index % bands * rows, 0, 0
        return total + _band_product(
            lax.dynamic_slice(x, start, (1, rows, width, inputs)),
            lax.dynamic_slice(slope, start, (1, rows + 2, width, outputs)),
        )

    if batch * height * width <= 2 * BAND_PIXELS:
        total = _band_product(x, slope)
    else:
        zeros = jnp.zeros_like(x, shape=(3 * inputs, 3 * outputs))
        total = lax.fori_loop(0, batch * bands, add_band, zeros)
    return total.reshape(3, inputs, 3, outputs).transpose(2, 0, 1, 3)


def _run_length(x: Array, kernel: Array) -> int:
    """As many pixels of a row as make a narrow layer's outputs fill the vector unit."""
    return max(
        (n for n in range(1, FULL_OUTPUTS // kernel.shape[-1] + 1) if x.shape[2] % n == 0),
        default=1,
    )


def _in_runs(x: Array, kernel: Array) -> Array:
    """A 3x3 convolution that gives a run of neighbouring pixels at once, as further outputs."""
    run = _run_length(x, kernel)
    shifted = [jnp.pad(kernel, ((0, 0), (j, run - 1 - j), (0, 0), (0, 0))) for j in range(run)]
    runs = lax.conv_general_dilated(
        x, jnp.concatenate(shifted, -1), (1, run), ((1, 1), (1, 1)), dimension_numbers=LAYOUT
    )
    return runs.reshape(*x.shape[:3], -1)


def _convolve_3x3(x: Array, kernel: Array) -> Array:
    return lax.platform_dependent(x, kernel, cpu=_in_runs, default=convolve)


def _gradients_3x3(given: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    x, kernel = given

    def transposed(form: Callable[[Array, Array], Array], x: Array, slope: Array) -> Array:
        return jax.linear_transpose(partial(form, x), kernel)(slope)[0]

    is_narrow = _run_length(x, kernel) > 1
    on_cpu = partial(transposed, _in_runs) if is_narrow else _filter_gradient_as_product
    return (
        _convolve_3x3(slope, kernel[::-1, ::-1].swapaxes(2, 3)),
        lax.platform_dependent(x, slope, cpu=on_cpu, default=partial(transposed, convolve)),
    )


@jax.custom_vjp
def convolve_3x3(x: Array, kernel: Array) -> Array:
    """`convolve`, but quicker for narrow layers, and in the gradient of large ones."""
    return _convolve_3x3(x, kernel)


convolve_3x3.defvjp(lambda x, kernel: (_convolve_3x3(x, kernel), (x, kernel)), _gradients_3x3)
