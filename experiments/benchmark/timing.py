"""Clocks for functions and for whole commands."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median, after one call that may compile."""
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def command(*words: object, cache: Path | None = None) -> Usage:
    """Wall clock and peak memory of `wearjax WORDS`. A new `cache` folder makes it compile anew."""
    # A child inherits its parent's peak memory, so a small process in between does the measuring.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", launcher, sys.executable, "-m", "wearjax.main", *map(str, words)],
        env=os.environ | ({"XDG_CACHE_HOME": str(cache)} if cache else {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Usage(time.perf_counter() - began, int(done.stdout) / 1024)


def compare(what: str, ours: float, peers: dict[str, float]) -> None:
    print(f"  {what}: wearjax {ours:.4g} s")
    for name, theirs in peers.items():
        print(f"    {name} {theirs:.4g} s: its time is {theirs / ours:.2f} x ours", flush=True)
