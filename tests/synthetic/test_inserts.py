import csv

import numpy as np
import PIL.Image
import pytest

from wearjax.synthetic.inserts import draw_insert, write_inserts


@pytest.mark.parametrize("size", [(64, 128), (97, 131), (384, 1024)])
@pytest.mark.parametrize("vb_max_um", [150, 450])
def test_the_mask_is_as_wide_as_was_asked(size, vb_max_um):
    insert = draw_insert(np.random.default_rng(0), size, vb_max_um)
    assert insert.image.shape == (*size, 3)
    assert insert.image.dtype == np.uint8
    assert set(np.unique(insert.mask)) == {0, 1, 2}
    widest = (insert.mask > 0).sum(axis=0).max()
    assert widest == pytest.approx(vb_max_um / insert.um_per_px, abs=1)


def test_the_seed_decides_the_picture():
    first, again, other = (draw_insert(np.random.default_rng(s), (64, 128)) for s in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert not np.array_equal(first.image, other.image)


def test_each_written_tool_wears_from_green_to_red(tmp_path):
    write_inserts(tmp_path, tools=2, images_per_tool=4, size=(64, 128))
    rows = list(csv.DictReader((tmp_path / "metadata.csv").read_text().splitlines()))
    for tool in ("insert1", "insert2"):
        widths = [float(row["vb_max_drawn_um"]) for row in rows if row["tool"] == tool]
        assert len(widths) == 4
        assert widths == sorted(widths)
        assert widths[0] < 200 and widths[-1] > 350
    with PIL.Image.open(tmp_path / "masks/insert1_04.png") as mask:
        assert mask.mode == "P"
        assert mask.getpalette()[3:9] == [0, 143, 255, 248, 249, 0]
