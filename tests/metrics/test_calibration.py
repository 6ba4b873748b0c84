import numpy as np
import pytest

import survform as sf
from survform.metrics import calibration, d_calibration

GRID = np.linspace(0.1, 30, 300)


def draw(seed, n, kind="right"):
    """A response of the given kind, and each row's true exponential rate."""
    rng = np.random.default_rng(seed)
    rate = np.exp(0.7 * rng.normal(size=n)) / 10
    entry = np.maximum(rng.uniform(-2, 4, n), 0) * (kind == "late")
    failure, censoring = rng.exponential(1 / rate), entry + rng.uniform(0.1, 25, n)
    if kind == "rounded":
        return sf.Surv(
            np.minimum(np.ceil(failure / 3), np.ceil(censoring / 3)) * 3,
            failure <= np.ceil(censoring / 3) * 3,
        ), rate
    if kind == "interval":
        return sf.Surv(np.floor(failure / 5) * 5, np.ceil(failure / 5) * 5, type="interval2"), rate
    time, event, seen = np.minimum(failure, censoring), failure < censoring, failure > entry
    if kind == "late":
        return sf.Surv(entry[seen], time[seen], event[seen]), rate[seen]
    return sf.Surv(time, event), rate


def test_without_censoring_the_test_is_hosmer_and_lemeshows():
    from statsmodels.stats.proportion import proportion_confint

    rng = np.random.default_rng(0)
    predicted, time = np.sort(rng.uniform(0.2, 0.8, 200)), rng.exponential(size=200)
    found = calibration(sf.Surv(time), predicted, 0.7, groups=4)
    survivors, expected = (time > 0.7).reshape(4, 50).sum(axis=1), predicted.reshape(4, 50).sum(axis=1)
    assert found.statistic == pytest.approx(
        ((survivors - expected) ** 2 / (expected - expected**2 / 50)).sum()
    )
    limits = proportion_confint(survivors, 50, method="wilson")
    assert pytest.approx(np.array(limits)) == found.table[["lower", "upper"]].to_numpy().T
    assert found.table.events.tolist() == (50 - survivors).tolist()


@pytest.mark.parametrize("kind", ["right", "late"])
def test_true_predictions_are_rejected_at_the_stated_rate(kind):
    pvalues = []
    for seed in range(300):
        y, rate = draw(seed, 600, kind)
        pvalues.append(calibration(y, np.exp(-7 * rate), 7, groups=5).pvalue)
    assert 0.02 < np.mean(np.array(pvalues) < 0.05) < 0.085
    assert calibration(y, np.exp(-12 * rate), 7, groups=5).pvalue < 1e-4


def test_equal_predictions_share_a_group_and_unknown_groups_say_so():
    y = sf.Surv([1, 2, 3, 6, 7, 8], [1, 0, 0, 1, 0, 0])
    with pytest.warns(sf.SurvformWarning, match="In group 1 no row"):
        found = calibration(y, [0.2] * 3 + [0.9] * 3, 6.5, groups=5)
    assert found.table.observed.tolist() == pytest.approx([np.nan, 2 / 3], nan_ok=True)
    assert found.df == 1


def test_d_calibration_spreads_each_censored_row():
    y, rate = draw(0, 300)
    own, expected = np.exp(-rate * y.time), np.zeros(10)
    for p, event in zip(own, y.event, strict=True):
        place = int(10 * p)
        expected[place] += 1 if event else (p - place / 10) / p
        expected[:place] += 0 if event else 0.1 / p
    found = d_calibration(y, own)
    assert found.table.observed.to_numpy() == pytest.approx(expected / 300)
    assert found.statistic == pytest.approx(((expected - 30) ** 2 / 30).sum())


@pytest.mark.parametrize("kind", ["right", "late", "rounded", "interval"])
def test_d_calibration_tells_true_curves_from_wrong_ones(kind):
    y, rate = draw(1, 10_000, kind)
    true = d_calibration(y, np.exp(-np.outer(rate, GRID)), GRID)
    assert true.table.observed.to_numpy() == pytest.approx(np.full(10, 0.1), abs=0.01)
    assert true.pvalue > 0.05
    assert d_calibration(y, np.exp(-np.outer(1.3 * rate, GRID)), GRID).pvalue < 1e-6
