"""One update of the paper's network: tile 512 and batch 16 on a GPU, 256 and 2 on a CPU."""

import argparse
from pathlib import Path

import jax
import numpy as np

from experiments.benchmark.timing import compare, seconds
from wearjax.models.unet import PaperUNet
from wearjax.tasks.segmentation import TileLoss, initialise
from wearjax.training import hosts
from wearjax.training.step import Optimizer, compile_step, initial_state, replicate
from wearjax.training.task import compute_dtype


def random_batch(count: int, side: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "image": rng.integers(0, 256, (count, side, side, 3), np.uint8),
        "target": 255 * rng.integers(0, 2, (count, side, side, 1), np.uint8),
    }


def our_step(batch: dict[str, np.ndarray], in_a_row: int) -> float:
    network = PaperUNet(logits=1, dtype=compute_dtype("auto"))
    optimizer, devices = Optimizer("adam", 1e-7, 0.0, 0.0), jax.devices()[:1]
    variables = initialise(network, jax.random.key(0, impl="rbg"))
    state = replicate(initial_state(variables, optimizer), devices)
    step = compile_step(TileLoss(network, "iou"), optimizer, devices, state, batch)

    def work() -> None:
        nonlocal state
        for _ in range(in_a_row):
            state, loss = step(state, batch, 0, 0, 1e-4)
        loss.block_until_ready()

    return seconds(work, 3) / in_a_row


def torch_step(
    batch: dict[str, np.ndarray], in_a_row: int, bfloat16: bool, compiled: bool
) -> float:
    import torch

    from experiments.benchmark import peers

    model = peers.placed(peers.PaperUNet())
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, eps=1e-7, fused=True)
    # Its batch is on the device already; ours is sent from the host at each step.
    image, target = peers.as_tensor(batch["image"]), peers.as_tensor(batch["target"])

    def loss_of() -> torch.Tensor:
        with peers.precision(bfloat16):
            return peers.soft_iou(model(image), target, (1, 2, 3))

    forward = torch.compile(loss_of) if compiled else loss_of

    def work() -> None:
        for _ in range(in_a_row):
            optimizer.zero_grad()
            loss = forward()
            loss.backward()
            optimizer.step()
        loss.item()

    return seconds(work, 3) / in_a_row


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    hosts.set_up_jax()
    if jax.default_backend() == "cpu":
        batch, in_a_row = random_batch(2, 256), 1
        ways = {"PyTorch float32": (False, False), "PyTorch bfloat16": (True, False)}
    else:
        batch, in_a_row = random_batch(16, 512), 10
        ways = {"PyTorch bfloat16": (True, False), "torch.compile bfloat16": (True, True)}
    ours = our_step(batch, in_a_row)
    theirs = {name: torch_step(batch, in_a_row, *way) for name, way in ways.items()}
    compare(f"{batch['image'].shape} on {jax.devices()[0].device_kind}", ours, theirs)
