import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from survform.numerics.risk.kaplan_meier import count_table, tabulate, time_grid
from survform.numerics.risk.tally import tally
from survform.numerics.risk.ties import merge_round_off

SHAPES = {
    "plain": lambda t: t,
    "whole, with zeros": lambda t: np.floor(5 * t),
    "fractions, with zeros": lambda t: np.floor(5 * t) / 7,
    "minus zero": lambda t: np.where(t < 0.5, -0.0, t),
    "round-off": lambda t: (np.ceil(9 * t) / 10 + 3 * t) - 3 * t,
    "negative": lambda t: t - 1,
    "all exponents": lambda t: 10.0 ** (600 * np.minimum(t, 1) - 300),
    "tiny": lambda t: np.floor(3 * t) * 5e-324,
    "epoch seconds": lambda t: 2.1e9 + np.floor(50 * t),
    "about the limit of 32 bits": lambda t: 2.0**30 - np.floor(4 * t),
    "all zero": lambda t: 0 * t,
}


@settings(max_examples=300, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from(sorted(SHAPES)),
    st.sampled_from([1, 2, 30, 400]),
    st.sampled_from([None, 1, 3, 64, 128, 70_000]),
    st.sampled_from([1, 2, 5, 300]),
)
def test_a_tally_counts_as_ranks_do(seed, shape, size, n_groups, n_kinds):
    rng = np.random.default_rng(seed)
    time, kind = SHAPES[shape](rng.exponential(size=size)), rng.integers(0, n_kinds, size)
    groups, before = n_groups and rng.integers(0, n_groups, size), time.copy()
    cells = tally(time, kind, groups)
    found = count_table(cells, cells.kind == kind[0])
    expected = tabulate(time_grid(merge_round_off(time), None, groups), kind == kind[0])
    for name in ("time", "n_risk", "n_event", "n_censor"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert_array_equal(found.segments.bounds, expected.segments.bounds)
    assert_array_equal(time, before)
