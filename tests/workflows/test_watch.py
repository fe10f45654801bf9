import queue
import threading
from contextlib import contextmanager

import pytest

import wearjax
from wearjax.workflows import watch


@contextmanager
def watching(run, folder, out):
    """Yields a function that waits for the next row."""
    stop, rows = threading.Event(), queue.Queue()
    options = {"stop": stop, "on_row": rows.put}
    thread = threading.Thread(target=wearjax.watch, args=(run, folder, out), kwargs=options)
    thread.start()
    try:
        yield lambda: rows.get(timeout=60)
    finally:
        stop.set()
        thread.join()
    assert rows.empty()


@pytest.fixture
def picture(inserts):
    return next((inserts / "images").rglob("*.jpg")).read_bytes()


@pytest.fixture
def camera(tmp_path):
    for tool in "ab":
        (tmp_path / "camera" / tool).mkdir(parents=True)
    return tmp_path / "camera"


def test_a_half_written_file_is_waited_for_and_holds_up_only_its_tool(
    segmenter_run, camera, picture
):
    (camera / "a/1.jpg").write_bytes(picture[:900])
    (camera / "a/2.jpg").write_bytes(picture)
    (camera / "b/1.jpg").write_bytes(picture)
    with watching(segmenter_run, camera, camera / "out") as next_row:
        assert next_row()["tool"] == "b"
        (camera / "a/1.jpg").write_bytes(picture)
        rows = next_row(), next_row()
    assert [row["image"] for row in rows] == ["a/1.jpg", "a/2.jpg"]
    assert not any(row.get("failed") for row in rows)


def test_a_restart_loses_and_repeats_no_row(segmenter_run, camera, picture, tmp_path):
    for name in ("a/1.jpg", "a/2.jpg"):
        (camera / name).write_bytes(picture)
        with watching(segmenter_run, camera, tmp_path / "out") as next_row:
            assert next_row()["image"] == name
    lines = (tmp_path / "out" / "results.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines] == ["image", "a/1.jpg", "a/2.jpg"]


def test_a_file_that_stays_broken_gets_a_row(segmenter_run, camera, picture, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", 0.5)
    (camera / "a/1.jpg").write_bytes(b"")
    (camera / "a/2.jpg").write_bytes(picture)
    with watching(segmenter_run, camera, tmp_path / "out") as next_row:
        assert [bool(next_row().get("failed")) for _ in range(2)] == [True, False]
