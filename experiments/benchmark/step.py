"""One update of the paper's network: tile 512 and batch 16 on a GPU, 256 and 2 on a CPU."""

import argparse
import multiprocessing
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from experiments.benchmark.timing import compare, seconds
from wearjax.allocator import reuse_freed_memory
from wearjax.losses import soft_iou
from wearjax.models.unet import PaperUNet
from wearjax.segmentation.objective import TileLoss, initialise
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
    hosts.set_up_jax()
    network = PaperUNet(logits=1, dtype=compute_dtype("auto"))
    optimizer, devices = Optimizer("adam", 1e-7, 0.0, 0.0), jax.devices()[:1]
    variables = initialise(network, jax.random.key(0, impl="rbg"))
    state = replicate(initial_state(variables, optimizer), devices)
    step = compile_step(TileLoss(network, soft_iou), optimizer, devices, state, batch)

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


def keeping_memory(timed: Callable[..., float], *given: object) -> float:
    """In a new process, with the allocator set as the `wearjax` command sets it."""
    with multiprocessing.get_context("spawn").Pool(1, reuse_freed_memory) as pool:
        return pool.apply(timed, given)


def run(scratch: Path, arguments: argparse.Namespace) -> None:
    hosts.set_up_jax()
    if jax.default_backend() == "cpu":
        batch = random_batch(2, 256)
        ours = keeping_memory(our_step, batch, 1)
        theirs = {
            "wearjax in a user's program": our_step(batch, 1),
            "PyTorch float32": torch_step(batch, 1, False, False),
            "PyTorch float32, our allocator": keeping_memory(torch_step, batch, 1, False, False),
        }
        from experiments.benchmark.peers import HAS_BFLOAT16

        if HAS_BFLOAT16:
            theirs["PyTorch bfloat16"] = torch_step(batch, 1, True, False)
    else:
        batch = random_batch(16, 512)
        ours = our_step(batch, 10)
        theirs = {
            "PyTorch bfloat16": torch_step(batch, 10, True, False),
            "torch.compile bfloat16": torch_step(batch, 10, True, True),
        }
    compare(f"{batch['image'].shape} on {jax.devices()[0].device_kind}", ours, theirs)
