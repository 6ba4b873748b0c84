import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survform as sf
from survform import metrics
from survform.numerics.arrays import blocks

TIMES = np.array([2.0, 4.0, 7.0, 11.0])


def draw(seed, n=80, *, late=False):
    """Whole-day times, so that events, censorings and horizons all tie; and curves that cross."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n).round(1)
    failure, censoring = rng.exponential(10 * np.exp(-x)), rng.uniform(0, 30, n)
    time, event = np.ceil(np.minimum(failure, censoring)), failure < censoring
    time[:2], event[:2] = (40, 1), (False, True)
    entry = np.floor(time * rng.random(n)) * (np.arange(n) % 2)
    y = sf.Surv(entry, time, event) if late else sf.Surv(time, event)
    survival = np.exp(-((np.exp(x)[:, None] * TIMES / 10) ** rng.choice([0.5, 2], (n, 1))))
    return rng, y, pd.DataFrame(survival, columns=TIMES)


def censoring_before(y, weights, time):
    """G(time−), by its definition."""
    product = 1.0
    for u in np.unique(y.time[~y.event & (y.time < time)]):
        censored = weights[~y.event & (y.time == u)].sum()
        product *= 1 - censored / (censored + weights[y.time > u].sum())
    return product


def test_brier_score_and_auc_equal_their_definitions():
    rng, y, survival = draw(0)
    weights = rng.random(80)
    for t in TIMES:
        case, s = y.event & (y.time <= t), survival[t].to_numpy()
        control = (y.time >= t) & ~case
        mass = weights / weights.sum() / [censoring_before(y, weights, min(u, t)) for u in y.time]
        brier = mass @ (case * s**2 + control * (1 - s) ** 2)
        pairs = np.outer(mass * case, mass * control)
        auc = (pairs * (np.sign(s - s[:, None]) + 1) / 2).sum() / pairs.sum()
        assert metrics.brier_score(y, survival, weights=weights)[t] == pytest.approx(brier, rel=1e-12)
        assert metrics.auc(y, survival, weights=weights)[t] == pytest.approx(auc, rel=1e-12)
        assert metrics.auc(y, -s, t, weights=weights)[t] == pytest.approx(auc, rel=1e-12)


@pytest.mark.parametrize("late", [False, True])
def test_standard_errors_are_the_derivatives_in_the_weights(late):
    rng, y, survival = draw(3, 30, late=late)
    weights, cluster = rng.uniform(0.5, 2, 30), np.arange(30) // 3

    def nudged(group, step):
        table = metrics.score_table(y, survival, weights=weights * (1 + step * (cluster == group)))
        return table.estimate.to_numpy()

    slopes = np.array([(nudged(group, 1e-5) - nudged(group, -1e-5)) / 2e-5 for group in range(10)])
    table = metrics.score_table(y, survival, weights=weights, cluster=cluster)
    assert table.se.to_numpy() == pytest.approx(np.sqrt((slopes**2).sum(axis=0)), rel=1e-6)
    assert table.estimate["integrated_brier"] == pytest.approx(
        np.trapezoid(metrics.brier_score(y, survival, weights=weights), TIMES) / 9
    )


def test_late_entry_recovers_the_scores_of_the_whole_population():
    rng = np.random.default_rng(0)
    n, times = 100_000, np.array([3.0, 6.0, 10.0])
    rate = np.exp(rng.normal(size=n)) / 10
    failure, entry = rng.exponential(1 / rate), np.maximum(rng.uniform(-3, 8, n), 0)
    censoring, survival = entry + rng.uniform(0.1, 20, n), np.exp(-np.outer(rate, times))
    seen = failure > entry
    y = sf.Surv(entry[seen], np.minimum(failure, censoring)[seen], (failure < censoring)[seen])
    found = metrics.score_table(y, survival[seen], times)
    truth = metrics.score_table(sf.Surv(failure), survival, times)
    assert truth.estimate["brier(6)"] == pytest.approx(((survival[:, 1] - (failure > 6)) ** 2).mean())
    assert (abs(found.estimate - truth.estimate) < 3 * found.se).all()


@given(st.integers(0, 10**6), st.booleans())
def test_order_unit_labels_and_blocks_change_nothing(seed, late):
    rng, y, survival = draw(seed, late=late)
    before, expected = survival.copy(), metrics.score_table(y, survival).to_numpy()
    rows = rng.permutation(80)
    scaled = sf.Surv(*([y.start / 10] if late else []), y.time * 0.1, y.event)[rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_SIZE", 200)
        found = metrics.score_table(scaled, survival.iloc[rows].set_axis(TIMES / 10, axis=1))
    assert found.to_numpy() == pytest.approx(expected)
    assert metrics.integrated_brier_score(y, survival.iloc[:, [2, 0, 3, 1]]) == pytest.approx(expected[0, 0])
    assert survival.equals(before)


@given(st.integers(0, 10**6))
def test_whole_weights_equal_repeated_rows(seed):
    rng, y, survival = draw(seed)
    weights = np.r_[1, 1, rng.integers(0, 4, 78)]
    rows = np.repeat(np.arange(80), weights)
    for score in (metrics.brier_score, metrics.brier_gain, metrics.auc):
        expected = score(y[rows], survival.iloc[rows]).to_numpy()
        assert score(y, survival, weights=weights).to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(("late", "n"), [(False, 90), (True, 90), (False, 2500)])
def test_antolini_equals_the_sum_over_all_pairs(late, n):
    rng, y, survival = draw(1, n, late=late)
    weights, strata = rng.random(n), rng.integers(0, 2, n)
    column = np.maximum(np.searchsorted(TIMES, y.time, "right") - 1, 0)
    others = survival.to_numpy().T[column]
    first = y.event[:, None] & ((y.time[:, None] < y.time) | ((y.time[:, None] == y.time) & ~y.event))
    if late:
        first &= y.start < y.time[:, None]
    pairs = first * np.outer(weights, weights) * (strata[:, None] == strata)
    score = (np.sign(others - others.diagonal()[:, None]) + 1) / 2
    estimate = (pairs * score).sum() / pairs.sum()
    excess = pairs * (score - estimate) / pairs.sum()
    found = metrics.antolini_concordance(y, survival, weights=weights, strata=strata)
    assert found.estimate == pytest.approx(estimate, rel=1e-12)
    assert found.influence == pytest.approx(excess.sum(0) + excess.sum(1), abs=1e-12)


def test_antolini_is_harrell_when_curves_do_not_cross():
    rng, y, _ = draw(2)
    risk = rng.random(80).round(1)
    found = metrics.antolini_concordance(y, np.exp(-np.outer(risk, TIMES)), TIMES)
    assert found._state() == pytest.approx(metrics.concordance(y, risk)._state())


def test_scores_exist_wherever_they_are_defined():
    y, half = sf.Surv([2, 4, 5, 7], [1, 1, 0, 0]), np.full((4, 4), 0.5)
    with pytest.warns(sf.SurvformWarning, match="time 8.0 .follow-up ends at 7"):
        found = metrics.brier_score(y, half, [0, 4, 7, 8])
    assert found.tolist() == pytest.approx([0.25, 0.25, 0.25, np.nan], nan_ok=True)
    with pytest.warns(sf.SurvformWarning, match="By time 1.0 no row has failed"):
        assert metrics.auc(y, [4, 3, 2, 1], [1, 7]).tolist() == pytest.approx([np.nan, 1], nan_ok=True)
    assert metrics.brier_score(sf.Surv([2, 4]), [0.5, 0.1], 9).tolist() == pytest.approx([0.13])
    with pytest.warns(sf.SurvformWarning, match="fail at time 1, before others enter"):
        assert metrics.brier_score(sf.Surv([0, 2, 2], [1, 5, 6], [1, 1, 0]), [0.5] * 3, 5).isna().all()


def test_times_pick_among_a_frames_columns():
    _, y, survival = draw(0)
    survival = survival.copy()  # As set_axis does in pandas 2; the layout in memory fixes the order of sums.
    expected = metrics.brier_score(y, survival)
    assert metrics.brier_score(y, survival, [7, 2]).tolist() == pytest.approx(expected[[7.0, 2.0]].tolist())
    assert metrics.auc(y, survival[7], 7).item() == metrics.auc(y, survival)[7]
    for labels in (pd.RangeIndex(4), list("abcd")):
        assert metrics.brier_score(y, survival.set_axis(labels, axis=1), TIMES).equals(expected)


@pytest.mark.parametrize(
    ("change", "times", "message"),
    [
        (lambda s: 1 - s, None, "rises with time"),
        (lambda s: 100 * s, None, "from 0 to 1"),
        (lambda s: s.T, None, "Transpose"),
        (lambda s: s.to_numpy(), None, "does not say its times"),
        (lambda s: pd.DataFrame(s.to_numpy()), None, "does not say its times"),
        (lambda s: s.mask(s > 0.9), None, "survival is missing.*extend=True"),
        (lambda s: s, [3, 4], "no column for time 3"),
        (lambda s: s, [4], "needs two"),
        (lambda s: s, [np.nan], "finite numbers"),
    ],
)
def test_bad_predictions_are_explained(change, times, message):
    _, y, survival = draw(0)
    with pytest.raises(sf.DataError, match=message):
        metrics.integrated_brier_score(y, change(survival), times)


def test_responses_without_a_censoring_curve_are_refused():
    with pytest.raises(sf.UnsupportedError, match="interval-censored"):
        metrics.brier_score(sf.Surv([1, 2], [3, 4], type="interval2"), [0.5, 0.5], 2)
    with pytest.raises(sf.UnsupportedError, match="one kind of event"):
        metrics.auc(sf.Surv([1, 2, 3], pd.Categorical(["-", "a", "b"])), [1, 2, 3], 2)
