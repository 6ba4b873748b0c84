import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from survform.errors import TooLargeError
from survform.numerics.arrays.intervals import split
from survform.numerics.arrays.segments import Segments
from survform.numerics.risk.kaplan_meier import risk_table, time_grid
from survform.numerics.risk.time_counts import count_by_time


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1, 3, 40]), st.booleans())
def test_risk_table_equals_direct_counts(seed, n_groups, late):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 5, 60) * float(late)
    time, event = start + rng.integers(1, 6, 60), rng.random(60) < 0.6
    weights, groups = rng.random(60), rng.integers(0, n_groups, 60)
    table = risk_table(time, event, start=start if late else None, weights=weights, groups=groups)
    same, when = groups == table.segments.codes[:, None], table.time[:, None]
    n_risk, n_event = (
        (same & (start < when) & (when <= time)) @ weights,
        (same & (when == time)) @ (weights * event),
    )
    assert_allclose(table.n_risk, n_risk)
    assert_allclose(table.n_event, n_event)
    earlier = same & (when < time)
    direct = np.where(earlier, 1 - (n_event / n_risk)[:, None], 1).prod(axis=0)
    assert_allclose(
        table.segments.shifted(table.survival, 1.0)[time_grid(time, None, groups).exit], direct, atol=1e-14
    )
    if n_groups == 1:
        assert_allclose(table.survival_before(time), direct, atol=1e-14)

    ends, halves = {"exits": weights, "events": weights * event}, []
    for rows in (slice(25), slice(25, None)):
        leaving = time[rows], groups[rows], {name: values[rows] for name, values in ends.items()}
        halves.append(count_by_time(leaving, (start[rows], groups[rows], {"entries": weights[rows]})))
    added = (halves[0] + halves[1]).risk_table()
    stops = added.n_event + added.n_censor > 0
    assert_array_equal(added.time[stops], table.time)
    assert_allclose([added.n_risk[stops], added.n_event[stops]], [n_risk, n_event])


def test_survival_times_censoring_is_the_share_still_followed():
    rng = np.random.default_rng(1)
    time = rng.integers(1, 9, 200).astype(float)
    table = risk_table(time, rng.random(200) < 0.5)
    assert_allclose(table.survival * table.censoring, (time > table.time[:, None]).mean(axis=1))


def test_huge_later_weights_do_not_swamp_an_early_risk_set():
    start, time = np.array([0.0, 0, 5, 5]), np.array([1.0, 2, 6, 7])
    table = risk_table(time, np.ones(4, bool), start=start, weights=np.array([0.1, 0.3, 1e20 / 3, 1e20 / 7]))
    assert_allclose(table.n_risk[:2], [0.4, 0.3])
    assert table.survival[1] == 0


@pytest.mark.parametrize("reverse", [False, True])
def test_segments_accumulate_and_search_like_their_slices(reverse):
    rng = np.random.default_rng(2)
    segments = Segments(np.cumsum([0, 600, *rng.integers(0, 20, 50)]))
    values, step = rng.random(segments.bounds[-1]), -1 if reverse else 1
    parts = [part[::step].cumsum()[::step] for part in np.split(values, segments.bounds[1:-1])]
    assert_array_equal(segments.accumulate(values, reverse=reverse), np.concatenate(parts))
    if not reverse:
        found = segments.search(np.concatenate(parts), np.full(51, 3.0), np.arange(51), "left")
        assert_array_equal(found - segments.bounds[:-1], [part.searchsorted(3.0) for part in parts])


def test_a_split_too_large_for_memory_is_refused():
    with pytest.raises(TooLargeError, match="10,000,100,000 rows"):
        split(np.zeros(10**5), np.full(10**5, 1e9), np.arange(1.0, 10**5 + 1), width=10**4)
