from pathlib import Path

import pytest

from wearjax.config.segmentation import recommended
from wearjax.data.checks import ImageFacts
from wearjax.records import Sample, WearClass
from wearjax.segmentation.plan import plan_run


def planned(size, width):
    facts = {"a": ImageFacts(size, (width * size[1] // 2,), width)}
    classes = (WearClass("wear", (255, 0, 0)),)
    return plan_run(recommended(), classes, [Sample("a", Path("a"))], facts, ())[1]


@pytest.mark.parametrize("size", [(512, 512), (2048, 2448), (6000, 9000)])
@pytest.mark.parametrize("share", [0.005, 0.02, 0.1, 0.33])
def test_the_working_scale_keeps_thin_lands_and_the_texture_of_broad_wear(size, share):
    width = round(share * size[0])
    zoom = planned(size, width).scale.zoom
    assert zoom * width >= min(width, 17)
    assert zoom * size[0] >= 230
    assert zoom * width <= 24 or zoom * size[0] <= 610  # and no finer than either needs
    if share >= 0.1:
        assert zoom * width >= 40


def test_only_large_working_pictures_get_a_first_look():
    assert planned((512, 512), 20).coarser is None
    assert planned((2048, 2448), 40).coarser
