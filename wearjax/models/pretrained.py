"""Finding a file of pretrained weights, and reading it without executing anything."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jax import Array
from safetensors import SafetensorError, safe_open

from wearjax.errors import UserError

FILE = "model.safetensors"
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalise(pictures: Array) -> Array:
    """RGB bytes as timm's ImageNet networks expect them."""
    mean, deviation = (np.array([[[values]]], np.float32) for values in (_MEAN, _DEVIATION))
    return (pictures.astype(jnp.float32) / 255 - mean) / deviation


def read_tensors(
    source: str, names: list[str], network: str, way_out: str = ""
) -> list[np.ndarray]:
    """The named tensors, with kernels in JAX's order of axes.

    `source` is a safetensors file, its folder, or a Hugging Face name. `way_out` ends the message
    of a failed download.
    """
    try:
        with safe_open(_locate(source, way_out), "np") as file:
            tensors = [file.get_tensor(name).astype(np.float32) for name in names]
    except (SafetensorError, OSError, ValueError) as error:
        raise wrong_weights(source, network, str(error)) from error
    return [tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor for tensor in tensors]


def wrong_weights(source: str, network: str, cause: str) -> UserError:
    return UserError(
        f"{source} does not hold the weights of {network} ({cause}). Set --config.model.weights "
        f"to timm's {FILE} for it."
    )


def _locate(source: str, way_out: str) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        return path / FILE
    if path.suffix == ".safetensors":
        return path

    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, FILE))
    except Exception as error:  # the client's types depend on its version and its HTTP library
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"{source} could not be fetched from Hugging Face ({cause}). Get its {FILE} another "
            f"way, and set --config.model.weights to that file or its folder.{way_out}"
        ) from error
