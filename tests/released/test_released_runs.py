"""Runs in each released format, trained on generated data, must open with the same predictions."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import wearjax
from wearjax.config.loading import restore_config
from wearjax.config.segmentation import recommended
from wearjax.rundir import FORMAT

HERE = Path(__file__).parent
RELEASED = [HERE / f"format-{number}" for number in range(1, FORMAT + 1)]


@pytest.mark.parametrize("release", RELEASED, ids=lambda path: path.name)
def test_a_segmenter_gives_its_stored_masks(release):
    folder = release / "segmentation"
    model, expected = wearjax.load(folder / "run"), sorted(folder.glob("expected/*.png"))
    assert expected
    for path in expected:
        stored = np.asarray(PIL.Image.open(path))
        mask = model.predict(folder / "data/images" / f"{path.stem}.jpg").mask
        # Another processor may round a pixel on the outline the other way.
        assert np.count_nonzero(mask != stored) < 0.005 * np.count_nonzero(stored)


@pytest.mark.parametrize("release", RELEASED, ids=lambda path: path.name)
def test_a_grader_gives_its_stored_states(release):
    folder = release / "grading"
    with (folder / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    grades = wearjax.load(folder / "run").predict_series(folder / "data" / r["image"] for r in rows)
    assert [grade.state for grade in grades] == [row["state"] for row in rows]
    readings = [float(row["reading"]) for row in rows]
    assert [grade.reading for grade in grades] == pytest.approx(readings, abs=1e-3)


@pytest.mark.parametrize("task", ["segmentation", "grading"])
@pytest.mark.parametrize("release", RELEASED, ids=lambda path: path.name)
def test_a_run_is_known_again_with_its_data_and_resumes(release, task, tmp_path, capsys):
    run = shutil.copytree(release / task / "run", tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"finished": False}))
    wearjax.train(restore_config(record["request"]), run, data=release / task / "data")
    assert f"Resuming from step {record['config']['steps']}" in capsys.readouterr().out


def test_settings_that_are_newer_than_a_run_do_not_keep_it_from_its_own_command(tmp_path, capsys):
    folder = RELEASED[0] / "segmentation"
    run = shutil.copytree(folder / "run", tmp_path / "run")
    config = restore_config(json.loads((run / "run.json").read_text())["request"])
    assert (config.focus, config.unlabelled_at) == (False, 1)
    with config.ignore_type():
        config.update({name: recommended()[name] for name in ("focus", "unlabelled_at")})
    wearjax.train(config, run, data=folder / "data")
    assert "only scored again" in capsys.readouterr().out
    with pytest.raises(wearjax.UserError, match="unlabelled_at"):
        wearjax.train(config, run, data=folder / "data", overrides=["unlabelled_at=0.3"])
