import numpy as np
from safetensors.numpy import save_file


def write_convnext(folder, widths=(40, 80)):
    """Random tensors with the names and shapes of the first stages in timm's convnext_atto."""
    rng, tensors = np.random.default_rng(0), {}

    def layer(name, *shape):
        spread = np.prod(shape[1:]) ** -0.5
        tensors[f"{name}.weight"] = rng.normal(0, spread, shape).astype("f4")
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0]).astype("f4")

    layer("stem.0", widths[0], 3, 4, 4)
    layer("stem.1", widths[0])
    layer("stages.1.downsample.0", widths[0])
    layer("stages.1.downsample.1", widths[1], widths[0], 2, 2)
    for stage, width in enumerate(widths):
        for block in (f"stages.{stage}.blocks.{index}" for index in range(2)):
            layer(f"{block}.conv_dw", width, 1, 7, 7)
            layer(f"{block}.norm", width)
            layer(f"{block}.mlp.fc1", 4 * width, width, 1, 1)
            layer(f"{block}.mlp.fc2", width, 4 * width, 1, 1)
            tensors[f"{block}.gamma"] = rng.uniform(0.1, 0.5, width).astype("f4")
    save_file(tensors, folder / "model.safetensors")
    return tensors
