"""`demo`: both tasks, from generated pictures to reports, with no network."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wearjax.config.loading import recommended, with_overrides
from wearjax.config.segmentation import NO_DOWNLOAD
from wearjax.files import generate_once
from wearjax.report.shell import render_page
from wearjax.results.folder import OutputFolder
from wearjax.results.provenance import PROVENANCE, write_provenance
from wearjax.synthetic.holes import write_holes
from wearjax.synthetic.inserts import write_inserts
from wearjax.workflows.evaluate import evaluate
from wearjax.workflows.load import task_named
from wearjax.workflows.train import train

MINUTES = 2.2


class Part(NamedTuple):
    name: str
    task: str
    story: str
    share: float  # of the minutes
    write_known: Callable[[Path], object]
    write_unseen: Callable[[Path], object]
    settings: tuple[str, ...] = ()


PARTS = (
    Part(
        "inserts",
        "segmentation",
        "Finding and measuring wear on cutting inserts",
        0.6,
        write_inserts,
        partial(write_inserts, seed=1, tools=2, images_per_tool=8),
        (NO_DOWNLOAD,),
    ),
    Part(
        "drills",
        "grading",
        "Grading drills from photos of their holes",
        0.4,
        partial(write_holes, every=8),
        partial(write_holes, seed=1, drills=2, every=8),
    ),
)


def demo(workdir: Path, minutes: float = MINUTES) -> Path:
    """Returns the page that leads to all reports. Run again, it resumes."""
    folder = OutputFolder(workdir)
    folder.check(["report.html", PROVENANCE])
    folder.private.mkdir(parents=True, exist_ok=True)  # so that the parts' reports link back
    outcomes = []
    for part in PARTS:
        print(f"\n{part.story}. All pictures are generated.")
        started, home = time.monotonic(), workdir / part.name
        known = generate_once(home / "training-data", part.write_known)
        unseen = generate_once(home / "unseen-data", part.write_unseen)
        config = with_overrides(recommended(part.task), part.settings)
        budget = part.share * minutes
        run = train(config, home / "run", data=known, minutes=budget, started=started)
        results = evaluate(run, unseen, home / "results")
        scores = results.headline(task_named(part.task).HEADLINE)
        print(f"Tools that it has never seen: {scores}. {results}")
        outcomes.append((part, scores))
    page = render_page(
        "demo.html", title="Demo", outcomes=outcomes, provenance=write_provenance(folder)
    )
    return folder.write("report.html", page.encode())
