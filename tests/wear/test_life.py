import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearjax.wear.life import crossing, cut_short, fit_curve, tool_life


def line(rate, until, limit=100, flute=None):
    time = np.arange(until + 1.0)
    return fit_curve(time, 10 + rate * time, limit, flute)


def test_the_fit_never_falls_and_takes_the_worst_of_one_time():
    curve = fit_curve([3, 1, 2, 2, 4], [20, 10, 30, 5, 50], limit=100)
    assert curve.wear.tolist() == [10, 30, 20, 50]
    assert curve.fitted.tolist() == [10, 25, 25, 50]


def test_one_wild_reading_does_not_end_a_life():
    assert crossing(fit_curve(range(6), [10, 20, 120, 40, 50, 60], limit=100)) is None


def test_the_first_flute_to_cross_decides():
    life = tool_life([line(10, 12, flute="a"), line(20, 12, flute="b")])
    assert (life.crossed_at, life.deciding.flute, life.remaining) == (4.5, "b", None)


def test_steady_wear_is_extrapolated_exactly():
    life = tool_life([line(5, 5, flute="a"), line(10, 5, flute="b")])
    assert life.deciding.flute == "b"
    assert life.remaining.median == pytest.approx(4)
    assert 2 < life.remaining.low < 4 < life.remaining.high < 8


@pytest.mark.parametrize("wear", [[10, 20], [50, 50, 50, 50], [50, 40, 30], [50, 30, 70, 35, 52]])
def test_no_forecast_without_evidence_of_growth(wear):
    life = tool_life([fit_curve(range(len(wear)), wear, limit=100)])
    assert life.remaining is None
    assert life.note


def test_a_sound_flute_does_not_speak_for_a_worse_one():
    assert tool_life([line(1, 5), fit_curve(range(6), [99] * 6, limit=100)]).remaining is None


def test_other_tools_teach_the_shape_of_the_curve_and_not_its_speed():
    def collapsing(slowness):
        return [fit_curve(slowness * np.arange(8), [10, 20, 30, 40, 50, 90, 160, 300], limit=100)]

    young = cut_short(collapsing(1), 4)
    alone = tool_life(young).remaining
    taught = tool_life(young, [collapsing(1)] * 8).remaining
    assert taught.median < alone.median / 2
    assert tool_life(young, [collapsing(50)] * 8).remaining == pytest.approx(taught)


def test_the_interval_covers_about_four_in_five_generated_lives():
    rng = np.random.default_rng(0)
    time = np.arange(60.0)

    def tool():
        wear = np.cumsum(rng.gamma(2, rng.uniform(2, 4), 60)) + rng.normal(0, 2, 60)
        return [fit_curve(time, wear, limit=100)]

    covered = []
    for _ in range(150):
        whole = tool()
        life = tool_life(whole).crossed_at
        cut = int(rng.uniform(0.3, 0.9) * life)
        if left := tool_life(cut_short(whole, cut), [tool() for _ in range(10)]).remaining:
            covered.append(left.low <= life - cut <= left.high)
    assert len(covered) > 140
    assert 0.7 <= np.mean(covered) <= 0.9


@given(st.lists(st.integers(0, 100), min_size=3, max_size=30), st.floats(0.01, 1000))
def test_a_forecast_is_ordered_and_follows_the_unit_of_time(wear, unit):
    time = np.arange(len(wear))
    left = tool_life([fit_curve(time, wear, limit=100)]).remaining
    scaled = tool_life([fit_curve(500 + unit * time, wear, limit=100)]).remaining
    if left and scaled:
        assert 0 < left.low < left.median < left.high < np.inf
        assert scaled == pytest.approx([unit * value for value in left], rel=1e-4)
