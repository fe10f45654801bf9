"""The Siamese paper's study: its Table 3, and its confusion matrices."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from wearjax.config.grading import PAPER_WINDOWS, RIVALS, RULES, rival, siamese
from wearjax.config.validation import validate
from wearjax.data.checks import check_dataset, raise_if_fatal
from wearjax.errors import UserError
from wearjax.io.folder import read_dataset
from wearjax.records import STATES
from wearjax.studies import figures
from wearjax.studies.design import Outcome, require_grid
from wearjax.studies.figures import Confusion, Drawing
from wearjax.studies.jobs import Job
from wearjax.studies.presets import SIAMESE, apply_shared
from wearjax.studies.tables import Cell, Line, ScoreTable, mark_best, over_folds
from wearjax.synthetic.holes import write_holes

MODELS = {
    "vgg19_64": "VGG19",
    "vgg16_64_x5": "5xVGG16",
    "vgg16_64_x10": "10xVGG16",
    "cnn_64": "CNN",
    "cnn_64_x5": "5xCNN",
    SIAMESE: "Siamese",
    "siamese_64_triplet": "Siamese, triplet",
}

# For each window: "test" (the held-out tools, pooled), and "tools" and "validation" for each fold.
ByWindow = Mapping[int, Mapping[str, Any]]


def generate(folder: Path, config: ConfigDict) -> None:
    validate(config, RULES)
    write_holes(folder, seed=config.run.seed, **config.generated)


class SiameseStudy:
    def __init__(self, config: ConfigDict, data: Path, runs: Path) -> None:
        self._config, self._data, self._runs = config, data, runs
        require_grid(config.grid, "model", list(MODELS).__contains__, ", ".join(MODELS))
        validate(config.run, RULES)
        dataset = read_dataset(data)
        self.findings = check_dataset(dataset)
        raise_if_fatal(self.findings.problems)
        if not any(x.state or x.wear_mm is not None for x in dataset.samples):
            raise UserError(
                f"{data} has no states, and the Siamese study needs them. Add a state or wear_mm "
                "column to metadata.csv."
            )
        self.notes = [problem.message for problem in self.findings.problems]
        if config.random_trunks:
            self.notes.append("The VGG rows use tiny random trunks, so they say nothing of VGGs.")
        self.jobs = {model: self._job(model, None) for model in config.grid.model}

    def cross_validation(self) -> list[Job]:
        return list(self.jobs.values())

    def finals(self) -> list[Job]:
        return [self._job(*best)] if (best := self._best(self._scores())) else []

    def outcome(self) -> Outcome:
        scores = self._scores()
        rows = [
            {"run": job.name, "failure": job.failure()}
            for model, job in self.jobs.items()
            if model not in scores
        ]
        rows[:0] = (
            {"run": self.jobs[model].name, "window": window, **tool, "validation": validation}
            for model, windows in scores.items()
            for window, one in windows.items()
            for tool, validation in zip(one["tools"], one["validation"], strict=True)
        )
        if not (best := self._best(scores)):
            return Outcome(rows)
        model, window = best
        verdict = (
            f"Best on validation: {MODELS[model]}, {_heading(window)}, with a median accuracy of "
            f"{_validation(scores[model][window]).value:.1%}."
        )
        drawings = [_boxes(scores), _confusions(scores)]
        return Outcome(rows, self._tables(scores), drawings, model, verdict, self._job(*best))

    def _scores(self) -> dict[str, ByWindow]:
        return {
            model: {one["window"]: one for one in scores["windows"]}
            for model, job in self.jobs.items()
            if (scores := job.scores())
        }

    @staticmethod
    def _best(scores: Mapping[str, ByWindow]) -> tuple[str, int] | None:
        pairs = [(model, window) for model in scores for window in scores[model]]
        return max(pairs, key=lambda x: _validation(scores[x[0]][x[1]]).value or 0, default=None)

    def _tables(self, scores: Mapping[str, ByWindow]) -> list[ScoreTable]:
        def table(name: str, caption: str, cell: Callable[[Any], Cell], sign: int) -> ScoreTable:
            lines = [
                Line(
                    (MODELS[model],),
                    tuple(
                        cell(scores[model][w]) if model in scores else Cell(None)
                        for w in PAPER_WINDOWS
                    ),
                )
                for model in self.jobs
            ]
            columns = list(map(_heading, PAPER_WINDOWS))
            marked = mark_best(lines, [sign] * len(columns))
            return ScoreTable(name, caption, ("model",), columns, marked)

        return [
            table(
                "accuracy",
                "Accuracy over all images, each tool graded by a model that never saw it.",
                lambda one: Cell(one["test"]["accuracy"], style=".1%"),
                1,
            ),
            table(
                "accuracy_by_tool",
                "Accuracy on the held-out tool: median (IQR) over the tools.",
                lambda one: over_folds((tool["accuracy"] for tool in one["tools"]), ".1%"),
                1,
            ),
            table(
                "critical_errors",
                "Green taken for red, or red for green, on the held-out tools.",
                lambda one: Cell(one["test"]["critical_errors"], style="d"),
                -1,
            ),
            table(
                "validation",
                "Accuracy on validation, which picks the winner: median (IQR) over the folds.",
                _validation,
                1,
            ),
        ]

    def _job(self, model: str, window: int | None) -> Job:
        """A model's cross-validation or, with its chosen window, its final training."""
        run = rival(model) if model in RIVALS else siamese(model.rpartition("_")[2])
        config = apply_shared(self._config.run, run)
        config.update(data=str(self._data), window=window or config.window)
        config.model.weights = self._config.weights.get(config.model.name)
        name = f"{model}/{f'final_window{window}' if window else 'held_out'}"
        return Job(
            name,
            self._runs / name,
            shape=model,
            work=f"wearjax.studies.siamese_run:{'train_final' if window else 'hold_out_each_tool'}",
            arguments=(config, self._config.random_trunks),
            keep_weights=bool(window) or self._config.keep_weights,
        )


def _heading(window: int) -> str:
    return "no window" if window == 1 else f"W = {window}"


def _validation(one: Mapping[str, Any]) -> Cell:
    return over_folds(one["validation"], ".1%")


def _boxes(scores: Mapping[str, ByWindow]) -> Drawing:
    boxes = {
        MODELS[model]: {
            _heading(window): [tool["accuracy"] for tool in one["tools"]]
            for window, one in windows.items()
        }
        for model, windows in scores.items()
    }
    files = figures.box_plots({"": boxes}, "accuracy", "")
    return Drawing("box_plots", "Accuracy over the held-out tools.", files)


def _confusions(scores: Mapping[str, ByWindow]) -> Drawing:
    matrices = [
        Confusion(
            f"{MODELS[model]}, {_heading(window)}",
            STATES,
            STATES,
            np.array(windows[window]["test"]["confusion"]),
        )
        for model, windows in scores.items()
        for window in (PAPER_WINDOWS[0], PAPER_WINDOWS[-1])
    ]
    caption = "The images of all held-out tools."
    return Drawing("confusion", caption, figures.confusion_matrices(matrices, 4))
