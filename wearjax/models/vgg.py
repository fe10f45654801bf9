"""The frozen convolutional trunk of an ImageNet VGG, from timm's safetensors files."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8
from safetensors import SafetensorError, safe_open

from wearjax.errors import UserError
from wearjax.models.layers import max_pool

CONVOLUTIONS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}  # between poolings
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Trunk = list[list[tuple[Array, Array]]]  # for each stage, its kernels and biases


def load_trunk(name: str, weights: str | None = None) -> Trunk:
    """`weights` is a safetensors file or a Hugging Face name, by default timm's own."""
    source = weights or f"timm/{name}.tv_in1k"
    path = source if source.endswith(".safetensors") else _download(source)
    trunk: Trunk = []
    layer = 0  # PyTorch numbers the ReLUs and the poolings too
    try:
        with safe_open(path, "np") as file:
            for count in CONVOLUTIONS[name]:
                trunk.append([])
                for _ in range(count):
                    kernel = file.get_tensor(f"features.{layer}.weight").transpose(2, 3, 1, 0)
                    bias = file.get_tensor(f"features.{layer}.bias")
                    trunk[-1].append((jnp.asarray(kernel, "float32"), jnp.asarray(bias, "float32")))
                    layer += 2
                layer += 1
    except (SafetensorError, OSError, ValueError) as error:
        raise UserError(
            f"{source} does not hold the weights of {name} ({error}). Set --config.model.weights "
            "to timm's model.safetensors for it."
        ) from error
    return trunk


@jax.jit
def features(trunk: Trunk, pictures: UInt8[Array, "n h w 3"]) -> Float[Array, "n h/32 w/32 512"]:
    x = (pictures.astype(jnp.float32) / 255 - jnp.array([[[_MEAN]]])) / jnp.array([[[_DEVIATION]]])
    for stage in trunk:
        for kernel, bias in stage:
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
            x = jax.nn.relu(x + bias[None, None, None])
        x = max_pool(x)
    return x


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "model.safetensors"))
    except (OSError, ValueError) as error:
        raise UserError(
            f"{name} could not be fetched from Hugging Face ({str(error).splitlines()[0]}). Get "
            "its model.safetensors another way, and set --config.model.weights to that file."
        ) from error
