import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearjax.wear.interval import LEAST_ERRORS, root_error, width_interval

widths = st.floats(0, 2000)


def test_nine_in_ten_true_widths_are_covered():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        true = rng.uniform(20, 600, 31)
        found = true + rng.normal(0, 1, 31) * np.sqrt(true)
        errors = np.array(list(map(root_error, found[1:], true[1:]))).reshape(3, 10)
        low, high = width_interval(found[0], [found[0]] * 3, list(errors))
        covered.append(low <= true[0] <= high)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


def test_members_that_disagree_widen_the_interval():
    errors = [np.ones(10)] * 2
    assert width_interval(100, [100, 100], errors) == (81, 121)
    assert width_interval(100, [64, 144], errors) == (49, 169)


def test_too_few_errors_give_no_interval():
    assert width_interval(5, [5, 5], [np.ones(LEAST_ERRORS - 1), np.ones(0)]) is None
    assert width_interval(5, [5, 5], [np.ones(LEAST_ERRORS), np.ones(0)])


@given(widths, st.lists(widths, min_size=3, max_size=3), st.floats(0, 30))
def test_the_interval_holds_the_estimate_and_is_never_negative(estimate, own, error):
    low, high = width_interval(estimate, own, [np.full(4, error)] * 3)
    assert 0 <= low <= estimate <= high
