import csv
import hashlib
from collections import Counter

import numpy as np
import pytest

from wearjax.records import STATES
from wearjax.synthetic.holes import HOLE_COUNTS, draw_holes, wear_curve, write_holes
from wearjax.wear.verdict import state_of_wear


def test_the_drills_have_the_papers_totals():
    assert np.sum(HOLE_COUNTS, axis=0).tolist() == [3780, 2800, 1946]


@pytest.mark.parametrize("counts", HOLE_COUNTS)
def test_wear_grows_and_gives_the_states(counts):
    wear = wear_curve(counts)
    assert (np.diff(wear) > 0).all()
    assert Counter(map(state_of_wear, wear)) == dict(zip(STATES, counts, strict=True))


def test_thinning_keeps_the_very_same_holes():
    dense, thin = (list(draw_holes(3, 1, every=every, size=32)) for every in (200, 400))
    assert all(np.array_equal(a.image, b.image) for a, b in zip(dense[::2], thin, strict=True))


def test_worn_drills_chip_more():
    bare = {state: [] for state in STATES}
    for hole in draw_holes(0, 0, every=15, size=48):
        red, _, blue = np.moveaxis(hole.image.astype(int), -1, 0)
        bare[hole.state].append((red - blue > 40).mean())
    green, yellow, red = (np.mean(bare[state]) for state in STATES)
    assert green < yellow < red


def test_the_seed_decides_the_written_folder(tmp_path):
    digests = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        folder = write_holes(tmp_path / name, seed=seed, drills=2, every=300, size=32)
        rows = list(csv.DictReader((folder / "metadata.csv").read_text().splitlines()))
        assert {row["state"] for row in rows} == set(STATES)
        pixels = b"".join((folder / row["image"]).read_bytes() for row in rows)
        digests.append(hashlib.sha256(pixels).digest())
    assert digests[0] == digests[1] != digests[2]
