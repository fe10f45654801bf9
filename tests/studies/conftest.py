import importlib
from contextlib import contextmanager

import pytest

from wearjax.files import write_json
from wearjax.studies.jobs import SCORES, perform


@pytest.fixture
def launch_with(monkeypatch):
    """Puts a function of each job in place of the worker processes. Gives the names that it saw."""

    def install(scores_of=None):
        launched = []

        def launch(jobs, ended):
            for job in jobs:
                launched.append(job.name)
                if scores_of is None:
                    perform(job)
                elif (scores := scores_of(job)) is None:
                    job.record_failure("out of <memory>")
                else:
                    write_json(job.folder / "run.json", {})
                    write_json(job.folder / SCORES, scores | {"seconds": 1})
                ended(job)

        @contextmanager
        def launcher(*_):
            yield launch

        module = importlib.import_module("wearjax.studies.study")
        monkeypatch.setattr(module, "local_launcher", launcher)
        return launched

    return install
