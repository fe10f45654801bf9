"""A grader's file: one picture of any size in, its reading out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from wearjax.data.scaling import resize
from wearjax.errors import UserError
from wearjax.inference.grader import Grader
from wearjax.inference.onnx_export import resampling
from wearjax.inference.onnx_export.checking import require_close, trial_image
from wearjax.inference.onnx_export.graph import Graph, run_file
from wearjax.inference.onnx_export.tracing import translate
from wearjax.models import vgg
from wearjax.records import STATES, Scale


def describe(model: Grader, scale: Scale | None) -> dict[str, Any]:
    if scale:
        raise UserError("A grader sees the whole picture, whatever its scale. Remove --um_per_px.")
    config = model.config
    return {
        "task": "grading",
        "classes": STATES,
        "size": model.card["size"],
        "window": config.window,
        "calibration": model.card.get("calibration"),
        "starts_new": config.starts_new,
        "costs": config.costs.to_dict(),
        "yellow_as": config.yellow_as,
    }


def build(model: Grader, scale: Scale | None) -> Graph:
    graph = Graph()
    height, width = model.card["size"]
    size = [graph.tensor(np.float64(length)) for length in (height, width)]
    taps = resampling.plan_taps(resampling.size_of(graph.image), size)
    picture = resampling.resize_image(graph.image, taps)
    reading, *others = translate(_reader(model), picture, f"{height}, {width}, 3")
    graph.output("reading", reading, ())
    for other in others:
        graph.output(
            "distances" if "means" in model.card else "probabilities", other, [len(STATES)]
        )
    return graph


def verify(model: Grader, scale: Scale | None, content: bytes) -> float:
    """The largest difference from JAX in any output."""
    height, width = model.card["size"]
    image = trial_image(2.3 * height, 3.1 * width)
    _, *others = jax.jit(_reader(model))(resize(image, (height, width)))
    expected = np.hstack([model.read(image).value, *others])
    found = np.hstack(list(run_file(content, image).values()))
    return require_close("reading", found, expected, 0.01)


def _reader(model: Grader) -> Callable[[Any], list[jax.Array]]:
    """From a picture of the network's size to its reading, and the scores that it is chosen by."""
    design = model.config.model
    trunk = vgg.load_trunk(design.name, design.weights) if design.name in vgg.CONVOLUTIONS else None

    def read(picture: Any) -> list[jax.Array]:
        inputs = vgg.features(trunk, picture[None]) if trunk else picture[None]
        outputs = jnp.asarray(model.network.apply(model.weights, inputs[:, None]))[0]
        if model.config.loss == "progress":
            return [outputs.mean()]
        if "means" in model.card:
            gaps = outputs[None] - np.array(model.card["means"], np.float32)
            distances = jnp.linalg.norm(gaps, axis=-1).mean(-1)
            return [distances.argmin().astype(jnp.float32), distances]
        probabilities = jax.nn.softmax(outputs).mean(0)
        return [probabilities.argmax().astype(jnp.float32), probabilities]

    return read
