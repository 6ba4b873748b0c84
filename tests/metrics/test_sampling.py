"""What the table in test_equivalence.py cannot see: labels, round-off, random folds and default times."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survform as sf
from survform import metrics
from survform.comparison import splitting
from survform.metrics.calibration_groups import quantiles

FORMULA = "Surv(time, status) ~ x"
OF_CURVES = "antolini_concordance auc brier_gain brier_score d_calibration integrated_brier_score score_table"


def drawn(n, seed=0, clusters=None):
    """Exponential times; rows of one cluster share most of their luck, and each keeps its own law."""
    from scipy.special import ndtr

    rng = np.random.default_rng(seed)
    k = np.arange(n) % (clusters or n)
    x, luck = rng.normal(size=n), 0.7 * rng.normal(size=n)[k] + 0.51**0.5 * rng.normal(size=n)
    failure, end = -np.log(ndtr(luck)) / np.exp(x), rng.exponential(4, n)
    return pd.DataFrame(
        {
            "time": np.minimum(failure, end),
            "status": failure < end,
            "x": x,
            "k": k,
            "w": rng.integers(0, 4, n),
        }
    )


def curves(d, times):
    return pd.DataFrame({time: np.exp(-time * np.exp(d.x)) for time in times})


@pytest.mark.parametrize("name", ["risk", "weights", "strata", "id", "cluster"])
def test_the_responses_labels_in_another_order_are_refused(sixteen, name):
    y, given = sf.Surv(sixteen.time, sixteen.status), {"risk": sixteen.x}
    with pytest.raises(sf.DataError, match=f"{name} has the index labels of y in another order"):
        metrics.concordance(y, **given | {name: sixteen.entry.sort_values()})
    renamed = sixteen.x.set_axis(sixteen.index + 100)
    assert metrics.concordance(y, renamed).estimate == metrics.concordance(y, sixteen.x).estimate


@pytest.mark.parametrize("name", [*OF_CURVES.split(), "calibration"])
def test_curves_and_weights_in_another_order_are_refused(sixteen, name):
    score, survival = getattr(metrics, name), curves(sixteen, [5, 10])
    with pytest.raises(sf.DataError, match="labels of y in another order"):
        score(sf.Surv(sixteen.time, sixteen.status), survival[::-1])
    with pytest.raises(sf.DataError, match=r"weights has the index labels of \w+ in another order"):
        score(
            sf.Surv(sixteen.time.to_numpy(), sixteen.status.to_numpy()), survival, weights=sixteen.time[::-1]
        )


def test_unused_nested_polars_columns_are_ignored():
    plain = pl.DataFrame({name: values.to_numpy() for name, values in drawn(60).items()})
    nested = plain.with_columns(
        struct=pl.struct("x", "k"),
        list=pl.concat_list("x", "time"),
        array=pl.concat_list("x", "time").list.to_array(2),
        binary=pl.lit(b"\xff"),
        object=pl.Series([object()] * 60, dtype=pl.Object),
    )
    fit = sf.coxph(FORMULA, nested)
    for score in (
        lambda data: sf.cross_validate(sf.coxph, FORMULA, data),
        lambda data: fit.evaluate(data).table,
        lambda data: sf.compare({"cox": fit}, data),
    ):
        pd.testing.assert_frame_equal(score(nested), score(plain))
    with pytest.raises(sf.DataError, match="'struct'"):
        sf.cross_validate(sf.coxph, f"{FORMULA} + struct", nested)


@pytest.mark.parametrize("tenths", [lambda k: k * 0.1, lambda k: (k / 10).astype("float32")])
def test_times_asked_for_tie_with_times_that_differ_by_round_off(tenths):
    exact = drawn(200).assign(time=lambda d: np.ceil(10 * d.time))
    times, survival = [0.3, 0.6], curves(exact, [0.3, 0.6]).to_numpy()

    def scores(d):
        y, fit = sf.Surv(d.time, d.status), sf.coxph(FORMULA, d)
        return [
            *fit.evaluate(d, times).table.estimate,
            metrics.concordance(y, d.x, ymax=0.3).estimate,
            metrics.antolini_concordance(
                y, np.column_stack([survival[:, 0], 0.1 * survival[::-1, 1]]), [0, 0.7]
            ).estimate,
            metrics.calibration(y, survival[:, 0], 0.3, groups=2).statistic,
            metrics.d_calibration(y, survival, times).statistic,
            *metrics.brier_score(y, pd.DataFrame(survival, columns=tenths(np.array([3, 6]))), times),
        ]

    assert scores(exact.assign(time=tenths(exact.time))) == pytest.approx(
        scores(exact.assign(time=exact.time / 10)), rel=1e-5
    )


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), max_size=9), st.integers(0, 8))
def test_quantiles_are_those_of_repeated_values(pairs, eighths):
    values, counts = np.array([(4, 1), *pairs], float).T
    long, shares = np.repeat(values, counts.astype(int)), [eighths / 8]
    assert quantiles(values, counts, shares) == pytest.approx(np.quantile(long, shares))
    assert quantiles(values, counts, shares, interpolate=False) == np.quantile(
        long, shares, method="inverted_cdf"
    )


def test_counts_give_the_default_times_groups_and_tests_of_repeated_rows():
    d = drawn(120)
    fit = sf.coxph(FORMULA, drawn(200, 1))
    found, expected = fit.evaluate(d, weights="w"), fit.evaluate(d.loc[d.index.repeat(d.w)])
    assert "read as frequency weights" in str(found)
    pd.testing.assert_frame_equal(found.table, expected.table)
    pd.testing.assert_frame_equal(found.calibration.table, expected.calibration.table)
    assert found.d_calibration.statistic == pytest.approx(expected.d_calibration.statistic)


def test_a_fits_sampling_weights_stay_sampling_weights():
    d = drawn(120).assign(w=10)
    fit = sf.coxph(FORMULA, d, weights="w", weight_type="sampling")
    plain = fit.evaluate(d, [1], weights=False).table.se
    pd.testing.assert_series_equal(fit.evaluate(d, [1]).table.se, plain)
    pd.testing.assert_series_equal(fit.evaluate(d, [1], weight_type="frequency").table.se, plain / 10**0.5)


@pytest.mark.parametrize("options", [{}, {"id": "k"}])
def test_copies_are_dealt_to_random_folds_as_repeated_rows_are(options):
    d = drawn(80).query("w > 0")
    long = d.loc[d.index.repeat(d.w)].assign(k=lambda rows: np.arange(len(rows)))
    found = sf.cross_validate(sf.coxph, FORMULA, d, weights="w", **options)
    pd.testing.assert_frame_equal(found, sf.cross_validate(sf.coxph, FORMULA, long, **options))


def test_a_table_of_large_counts_is_cross_validated_without_losing_its_cells(monkeypatch):
    monkeypatch.setattr(splitting, "_MOST_ROWS", 2000)
    cells = pd.DataFrame(
        {"time": [1, 2, 1, 2], "status": [1, 0, 1, 0], "x": [0, 0, 1, 1], "n": [1e6, 4e6, 3e6, 2e6]}
    )
    found = sf.cross_validate(sf.coxph, FORMULA, cells, weights="n", times=[1], ties="breslow").loc[
        "concordance"
    ]
    assert found.estimate == pytest.approx((3 * 4 + (1 * 4 + 3 * 2) / 2) / (4 * 6), abs=2e-3)
    assert found.se < 1e-3


def test_calibration_tests_keep_their_level_in_clusters():
    rejected = []
    for seed in range(100):
        d = drawn(600, seed, clusters=40)
        y, survival, own = (
            sf.Surv(d.time, d.status),
            curves(d, [0.3]),
            np.exp(-d.time * np.exp(d.x)).to_numpy(),
        )
        rejected.append(
            [
                test.pvalue < 0.05
                for cluster in (None, d.k)
                for test in (
                    metrics.calibration(y, survival, groups=5, cluster=cluster),
                    metrics.d_calibration(y, own, cluster=cluster),
                )
            ]
        )
    rates = np.mean(rejected, axis=0)
    assert rates[:2].min() > 0.15
    assert rates[2:].max() < 0.1


@pytest.mark.parametrize("test", [metrics.calibration, metrics.d_calibration])
def test_calibration_asks_whether_rows_continue_others(sixteen, test):
    y, survival = sf.Surv(sixteen.entry, sixteen.time, sixteen.status), curves(sixteen, [2.0])
    with pytest.raises(sf.UnsupportedError, match="Name the subjects with id="):
        test(y, survival, 2)
    assert (
        test(y, survival, 2, id=range(16), **({"groups": 1} if test is metrics.calibration else {})).statistic
        > 0
    )


def test_a_fit_with_no_exact_time_has_no_simultaneous_pairs_and_can_be_saved(sixteen, tmp_path):
    fit = sf.survreg('Surv(time, time + 4, type="interval2") ~ x', sixteen)
    fit.save(tmp_path / "fit")
    loaded = sf.load(tmp_path / "fit")
    assert (loaded.concordance.tied_time, loaded.concordance.tied_both) == (0, 0)
    assert f"{fit.concordance.estimate:.3f}" in str(fit)
