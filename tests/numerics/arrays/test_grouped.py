import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from survform.numerics.arrays.grouped import group_sums, order, ranks, without_cancellation
from survform.numerics.arrays.segments import Segments
from survform.numerics.inference.covariance import invert


@pytest.mark.parametrize("n", [5, 3000, 70_000])
@pytest.mark.parametrize("kind", ["days", "floats", "almost whole", "wide codes"])
def test_ranks_and_order_agree_with_numpy(n, kind):
    rng = np.random.default_rng(n)
    days = rng.integers(-50, 50, n)
    values = {
        "days": days * 1.0,
        "floats": rng.normal(size=n).round(3),
        "almost whole": np.append(days, 0.5),
        "wide codes": days * 10**12,
    }[kind]
    distinct, codes = ranks(values)
    assert_array_equal(distinct, np.unique(values))
    assert_array_equal(distinct[codes], values)
    assert_array_equal(order(codes), np.argsort(codes, kind="stable"))


@pytest.mark.parametrize("n", [10, 10_000])
def test_group_sums(n):
    rng = np.random.default_rng(n)
    codes, values, expected = rng.integers(0, 5, n), rng.normal(size=(n, 3)), np.zeros((7, 3))
    np.add.at(expected, codes, values)
    assert_allclose(group_sums(codes, values, 7), expected)


@given(st.lists(st.floats(-200, 200), min_size=2, max_size=30))
def test_a_sliding_sum_keeps_its_digits(logarithms):
    values = np.exp(logarithms)
    found = without_cancellation(lambda v: v.cumsum()[1:] - np.append(0, v.cumsum()[:-2]), values)
    assert_allclose(found, [math.fsum(values[i : i + 2]) for i in range(len(values) - 1)], rtol=1e-9)


def test_invert_sets_aside_the_later_of_dependent_columns_at_any_scale():
    x = np.random.default_rng(0).normal(size=(30, 3)) * [1e-9, 1, 1e9]
    wide = np.column_stack([x[:, :2], x[:, 0] * 1e9 + x[:, 1], x[:, 2], np.zeros(30)])
    inverse, aliased = invert(wide.T @ wide)
    assert aliased.tolist() == [False, False, True, False, True]
    assert_allclose(inverse[np.ix_(~aliased, ~aliased)], np.linalg.inv(x.T @ x), rtol=1e-8)


@pytest.mark.parametrize("sizes", [[5003], [700, 0, 9], [0, 1, 2, 3, 40, 900] * 5, [0] * 20 + [600]])
@pytest.mark.parametrize("shape", [(), (7,)])
@pytest.mark.parametrize("step", [1, -1])
def test_running_sums_by_segment(sizes, shape, step):
    bounds = np.cumsum([0, *sizes])
    values = np.random.default_rng(0).uniform(size=(bounds[-1], *shape))
    expected = [part[::step].cumsum(axis=0)[::step] for part in np.split(values, bounds[1:-1])]
    assert_allclose(Segments(bounds).accumulate(values, reverse=step < 0), np.concatenate(expected))


@pytest.mark.parametrize("n", [20_000, 20_001])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("operation", [np.add, np.multiply])
def test_a_long_running_total_is_flat_where_nothing_happens(n, step, operation):
    rng = np.random.default_rng(n)
    idle = rng.random(n) < 0.4
    values = np.where(idle, operation.identity, 1 - rng.random(n) / n)
    expected, whole = operation.accumulate(values[::step]), Segments(np.array([0, n]))
    found = whole.accumulate(values, operation, reverse=step < 0)
    assert_allclose(found[::step], expected, rtol=1e-12)
    assert_array_equal(np.diff(found[::step]) == 0, idle[::step][1:])
    assert_array_equal(whole.accumulate(values, operation, reverse=step < 0, out=values), found)
