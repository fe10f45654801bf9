"""Trainings in processes of their own: killed, and spread over two."""

import os
import socket
import subprocess
import sys
import time

import jax
import numpy as np

import wearjax
from wearjax.training import checkpoints


def start(inserts, workdir, overrides, *flags, **environment):
    command = [sys.executable, "-m", "wearjax.main", str(inserts), f"--workdir={workdir}", *flags]
    command += [f"--config.{override}" for override in overrides]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )


def finish(*processes):
    try:
        outputs = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * len(processes)
    return outputs


def weights(workdir):
    return jax.tree.leaves(checkpoints.load_weights(workdir))


def test_a_run_killed_and_resumed_equals_an_unbroken_one(tmp_path, inserts, tiny, segmenter_run):
    overrides = [*tiny, "steps=400"]
    with start(inserts, tmp_path, overrides) as process:
        while process.poll() is None and not checkpoints.saved(tmp_path, "latest"):
            time.sleep(0.01)
        process.kill()
    assert not checkpoints.saved(tmp_path, "final")
    (said,) = finish(start(inserts, tmp_path, [*overrides, "workers=3"]))
    assert "Resuming from step" in said
    for resumed, unbroken in zip(weights(tmp_path), weights(segmenter_run), strict=True):
        np.testing.assert_array_equal(resumed, unbroken)


def test_two_processes_give_the_weights_of_one(tmp_path, inserts, tiny):
    overrides = [*tiny, "steps=6", "validation.count=2"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        flags = f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--hosts=2"

    def on_two_hosts():
        return finish(
            *(
                start(
                    inserts,
                    tmp_path / "two",
                    overrides,
                    *flags,
                    f"--host={host}",
                    JAX_NUM_CPU_DEVICES="1",
                )
                for host in (0, 1)
            )
        )

    on_two_hosts()
    one = wearjax.train(None, tmp_path / "one", data=inserts, overrides=overrides).workdir
    for single, shared in zip(weights(one), weights(tmp_path / "two"), strict=True):
        np.testing.assert_allclose(shared, single, atol=1e-4)

    # Wind the run back to a checkpoint, from which both hosts must resume.
    record = tmp_path / "two" / "run.json"
    record.write_text(record.read_text().replace('"finished": true', '"finished": false'))
    for kind in ("final", "latest"):
        checkpoints.saved(tmp_path / "two", kind)[0].rename(tmp_path / kind)
    assert all("Resuming from step 4" in said for said in on_two_hosts())
    for single, shared in zip(weights(one), weights(tmp_path / "two"), strict=True):
        np.testing.assert_allclose(shared, single, atol=1e-4)
