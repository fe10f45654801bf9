"""Kills trainings at random moments, and checks that each resumes to the same weights.

    python experiments/kill_and_resume.py [--kills=20] [--seed=0]

Each kill has a training of its own, on generated images. Exits with 1 if any weights differ.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

from wearjax.synthetic.inserts import write_inserts
from wearjax.training.checkpoints import load_weights

NETWORK = ("model.name=fast", "model.widths=(8,16)")
SETTINGS = (*NETWORK, "steps=300", "tile=64", "batch=4", "validation.count=12")


def all_weights(workdir: Path) -> list[np.ndarray]:
    return jax.tree.leaves([load_weights(workdir, validated=which) for which in (False, True)])


def main(scratch: Path, kills: int, seed: int) -> int:
    data = write_inserts(scratch / "data", tools=5, images_per_tool=2, size=(96, 192))

    def train(name: object, kill_after: float | None = None) -> str:
        words = [sys.executable, "-m", "wearjax.main", str(data), f"--workdir={scratch}/{name}"]
        words += [f"--config.{setting}" for setting in SETTINGS]
        try:
            done = subprocess.run(words, capture_output=True, text=True, timeout=kill_after)
        except subprocess.TimeoutExpired:  # which sends SIGKILL
            return "killed"
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    train("compiling")
    began = time.monotonic()
    train("unbroken")
    length, expected = time.monotonic() - began, all_weights(scratch / "unbroken")

    rng, failures = random.Random(seed), 0
    for kill in range(kills):
        while train(name := f"{kill}-{(moment := rng.uniform(0, length))}", moment) != "killed":
            pass  # it was quicker than the unbroken run
        resumed = re.search(r"Resuming from step \d+|only scored again", train(name))
        same = all(map(np.array_equal, all_weights(scratch / name), expected))
        failures += not same
        how = resumed[0] if resumed else "Started anew"
        print(f"Killed at {moment:.1f} of {length:.1f} s. {how}: {'same' if same else 'DIFFERENT'}")
    print(f"{kills - failures} of {kills} ended with the same weights.")
    return 1 if failures else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder), **vars(parser.parse_args())))
