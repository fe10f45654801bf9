import os
import tempfile

import pytest
from hypothesis import settings

# Before JAX is imported: tests run on two CPU devices, offline, and leave the user's cache alone.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ["HF_HUB_OFFLINE"] = "1"
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="wearjax-tests-")
    os.environ["XDG_CACHE_HOME"] = _cache.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny():
    """Overrides for a small segmenter. Tests that keep to them share one compilation."""
    model = "model.name=fast", "model.widths=(8,16)"
    return (*model, "tile=64", "batch=4", "zoom=1", "optimizer.learning_rate=0.02")


@pytest.fixture(scope="session")
def inserts(tmp_path_factory):
    from wearjax.synthetic.inserts import write_inserts

    folder = tmp_path_factory.mktemp("data") / "inserts"
    write_inserts(folder, tools=5, images_per_tool=3, size=(96, 192))
    return folder


@pytest.fixture(scope="session")
def segmenter_run(tmp_path_factory, inserts, tiny):
    """A finished run. Copy it before changing it."""
    import wearjax

    workdir = tmp_path_factory.mktemp("runs") / "segmenter"
    return wearjax.train(None, workdir, data=inserts, overrides=[*tiny, "steps=400"]).workdir
