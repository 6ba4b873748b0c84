"""Predictions and labels that could be misread."""

import numpy as np
import pandas as pd
import pytest

import survform as sf
from survform import metrics

Y = sf.Surv([2, 4, 5, 7], [1, 1, 0, 1])
CURVES = pd.DataFrame({3: [0.2, 0.6, 0.8, 0.9], 4.5: [0.1, 0.5, 0.4, 0.8]})
RAGGED = [[1, 2], [3]]


@pytest.mark.parametrize("metric", [metrics.auc, metrics.brier_score, metrics.calibration])
def test_a_column_of_survival_serves_only_its_own_time(metric):
    with pytest.raises(sf.DataError, match=r"no column for time 4\.5"):
        metric(Y, CURVES[3], 4.5)


def test_times_read_from_a_csv_header_are_matched_by_value():
    expected, text = metrics.brier_score(Y, CURVES), CURVES.rename(columns=str)
    pd.testing.assert_series_equal(metrics.brier_score(Y, text), expected)
    pd.testing.assert_series_equal(metrics.brier_score(Y, text.iloc[:, ::-1], [3, 4.5]), expected)
    pd.testing.assert_series_equal(
        metrics.brier_score(Y, CURVES.set_axis(["0", "1"], axis=1), [3, 4.5]), expected
    )


def test_a_masked_value_is_missing():
    masked = np.ma.masked_less(CURVES[3].to_numpy(), 0.5)
    for call in (lambda: metrics.concordance(Y, masked), lambda: metrics.brier_score(Y, masked, 3)):
        with pytest.raises(sf.DataError, match="missing in 1 of 4"):
            call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: metrics.brier_score(Y, CURVES, RAGGED),
        lambda: metrics.auc(Y, RAGGED, 3),
        lambda: metrics.d_calibration(Y, RAGGED, 3),
        lambda: metrics.concordance(Y, CURVES[3], strata=RAGGED),
    ],
)
def test_ragged_lists_are_refused(call):
    with pytest.raises(sf.DataError, match="unequal length"):
        call()


@pytest.mark.parametrize("seed", range(4))
def test_round_off_in_large_weighted_sums_makes_no_pairs(seed):
    rng, n = np.random.default_rng(seed), 2000
    y, weights = sf.Surv(rng.integers(1, 100, n), np.ones(n)), rng.random(n)
    with pytest.warns(sf.SurvformWarning, match="concordance is NaN"):
        assert np.isnan(metrics.concordance(y, rng.random(n), weights=weights, strata=np.arange(n)).estimate)
    assert metrics.concordance(y, -y.time, weights=weights, strata=np.arange(n) % 7).estimate == 1
