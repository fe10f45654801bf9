"""A grader's scores with each tool held out in turn."""

import time
from collections.abc import Sequence
from copy import deepcopy

from ml_collections import ConfigDict

from wearjax import rundir
from wearjax.config.grading import PAPER_WINDOWS
from wearjax.config.validation import SHARED_RULES, validate
from wearjax.data.series import series_of
from wearjax.errors import UserError
from wearjax.io.folder import read_dataset
from wearjax.io.problems import raise_if_fatal
from wearjax.results.summary import Results
from wearjax.results.writer import ResultWriter
from wearjax.training import hosts
from wearjax.workflows import grading, run_setup
from wearjax.workflows.kinds import headline, kind_of
from wearjax.workflows.one_run import open_job, train_job
from wearjax.workflows.predict import Location, load, output_folder


def score_each_tool(
    config: ConfigDict,
    workdir: Location,
    *,
    data: Location | None = None,
    windows: Sequence[int] = PAPER_WINDOWS,
) -> Results:
    """Trains once for each tool, without it, and grades that tool; then pools all the grades.

    The runs are `workdir/fold1` and so on, and resume like any other. `config.minutes` applies to
    each. Validation comes from the other tools, so a held-out tool decides nothing.
    """
    hosts.set_up_jax()
    validate(config, SHARED_RULES)
    workdir, config = output_folder(workdir), deepcopy(config)
    config.each_tool = False
    notes = ["Each tool is graded by a model that neither trained nor validated on it."]
    if data is None and config.data is None:
        config = run_setup.as_demonstration(config)
        data = run_setup.generated_data(config, workdir)
        notes.append("These images are generated.")
    config.data = str(data or config.data)
    dataset = read_dataset(config.data)
    raise_if_fatal(dataset.problems)
    samples = grading.labelled(dataset)
    tools = list(dict.fromkeys(sample.tool for sample in samples))
    if None in tools:
        raise UserError(
            f"{dataset.root} has images without a tool, which cannot be held out. Name each "
            "image's tool in metadata.csv, or by folders tool/state/image."
        )
    if any(len({series_of(s) for s in samples if s.tool != tool}) < 2 for tool in tools):
        count = "one tool only" if len(tools) == 1 else "two tools only"
        raise UserError(
            f"{dataset.root} has {count}. Holding one out must leave two to train on: add more."
        )

    writer = ResultWriter(workdir, samples)
    scored = []
    for number, tool in enumerate(tools, 1):
        print(f"Holding out {tool} ({number} of {len(tools)})")
        config.split.test_tool = tool
        started = time.monotonic()
        run = train_job(open_job(config, rundir.fold_folder(workdir, number - 1)), started)
        own = [sample for sample in samples if sample.tool == tool]
        scored += grading.score_series(load(run), own, writer, windows)
    metrics = grading.pooled_scores(scored)
    results = writer.finish(title="Each tool held out in turn", metrics=metrics, notes=notes)
    print(f"All held-out tools: {headline(kind_of('grading'), results)}. Report: {results.report}")
    return results
