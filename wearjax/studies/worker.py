"""A long-lived process that takes pickled jobs from its parent, and answers each with a line."""

import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress

from wearjax.allocator import reuse_freed_memory
from wearjax.studies.jobs import Job, perform


def _receive(jobs: "queue.SimpleQueue[Job]") -> None:
    """When the parent closes the pipe or dies, a training saves its state and the worker ends."""
    try:
        with suppress(EOFError), os.fdopen(os.dup(sys.stdin.fileno()), "rb") as pipe:
            while True:
                jobs.put(pickle.load(pipe))
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    reuse_freed_memory()
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(jobs,), daemon=True).start()
    with suppress(KeyboardInterrupt, BrokenPipeError):
        while True:
            perform(jobs.get())
            os.write(answers, b"\n")


if __name__ == "__main__":
    main()
