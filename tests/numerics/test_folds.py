import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survform as sf
from survform.numerics.folds import assign_folds, hold_out, spread


@given(st.integers(0, 10**6), st.integers(10, 200), st.integers(2, 10))
def test_folds_share_rows_and_events_evenly(seed, n, folds):
    event = np.random.default_rng(seed).random(n) < 0.3
    fold = assign_folds(event, folds, seed=seed)
    assert np.ptp(np.bincount(fold, minlength=folds)) <= 1
    assert np.ptp(np.bincount(fold, event, folds)) <= 1
    assert (fold == assign_folds(event, folds, seed=seed)).all()
    held = hold_out(event, 1 / folds, seed=seed)
    assert abs(held.sum() - n / folds) <= 0.5
    assert abs(held[event].sum() - event.sum() / folds) <= 0.5


@given(st.integers(0, 10**6))
def test_groups_stay_whole_and_small_strata_reach_two_folds(seed):
    rng = np.random.default_rng(seed)
    event, groups = rng.random(240) < 0.5, rng.permutation(240) // 3
    fold = spread(assign_folds(event, 3, groups=groups, seed=seed), groups // 2, groups)
    for labels in (fold, hold_out(event, 0.2, groups=groups, seed=seed)):
        assert len(set(zip(groups, labels, strict=True))) == 80
    assert len(set(zip(groups // 2, fold, strict=True))) == 80


@pytest.mark.parametrize("folds", [1, 11, 2.5, True])
def test_impossible_numbers_of_folds_are_refused(folds):
    with pytest.raises(sf.DataError, match="from 2 to 10, the number of rows"):
        assign_folds(np.ones(10, bool), folds)
