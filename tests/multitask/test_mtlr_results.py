"""Curves, standard errors, tests and the summary."""

import pickle
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import survform as sf
from survform.multitask import results
from survform.multitask.discrete import intervals
from survform.numerics.arrays import blocks
from validation.mtlr_data import BOUNDS, LATE, RIGHT, draw
from validation.studies.mtlr_tests import few_clusters

KINDS = st.sampled_from([RIGHT, BOUNDS, LATE])


@pytest.mark.parametrize("interpolation", ["km", "spline"])
@pytest.mark.parametrize("formula", [RIGHT, BOUNDS])
@pytest.mark.parametrize("since", [None, 0.3])
def test_means_and_quantiles_follow_the_curve(formula, interpolation, since):
    d = draw()
    fit, new, options = sf.mtlr(formula, d), d.head(4), {"given": since, "interpolation": interpolation}
    times = (np.arange(30_000) + 0.5) / 20_000
    curves = fit.predict_survival(new, times, **options).to_numpy()
    assert_allclose(fit.predict_rmst(new, 1.5, **options), curves.sum(axis=1) / 20_000, atol=1e-4)
    assert_allclose(fit.predict_quantile(new, 0.3, **options), times[(curves > 0.7).sum(axis=1)], atol=1e-4)


def test_past_follow_up_the_curve_is_unknown():
    d = draw()
    d = d.assign(time=d.time.clip(upper=0.3), event=d.event & (d.time < 0.3))
    fit, new = sf.mtlr(RIGHT, d), d.head(3).assign(x=0.0)
    with pytest.warns(sf.SurvformWarning, match="Follow-up ends at 0.3"):
        assert fit.predict_survival(new, [5]).isna().all(axis=None)
    last = fit.predict_survival(new, [0.3])[0.3]
    assert_allclose(fit.predict_survival(new, [5], extend=True)[5], last)
    assert_allclose(fit.predict_rmst(new, 5.3, extend=True), fit.predict_rmst(new, 0.3) + 5 * last)
    assert_allclose(fit.predict_risk(new), -fit.predict_rmst(new, 0.3))
    assert fit.predict_median(new).isna().all()


def test_a_median_on_a_flat_stretch_is_its_midpoint():
    d = pd.DataFrame({"time": [1, 2, 4, 7, 9, 13], "event": 1})
    assert sf.mtlr("Surv(time, event) ~ 1", d).predict_median(d).tolist() == [5.5] * 6


def test_prediction_options_are_checked():
    d = draw(50)
    fit = sf.mtlr(RIGHT, d)
    with pytest.raises(sf.DataError, match="interpolation='cubic'"):
        fit.predict_median(d, interpolation="cubic")
    with pytest.raises(sf.DataError, match="add_zero"):
        fit.predict_median(d, add_zero=True)
    with pytest.raises(sf.DataError, match="given=50 is past the last time point"):
        fit.predict_median(d, given=50, interpolation="spline")


def test_effects_are_the_slopes_of_the_log_odds():
    d = draw()
    fit = sf.mtlr(RIGHT, d)
    new = pd.DataFrame({"x": d.x.mean() + np.array([-1e-5, 1e-5]), "z": d.z.mean()})
    survival = fit.predict_survival(new, [0.2, 1]).to_numpy()
    assert_allclose(
        fit.effects([0.2, 1]).loc["x"], np.diff(np.log(1 / survival - 1), axis=0)[0] / 2e-5, rtol=1e-6
    )


@pytest.mark.parametrize("formula", [RIGHT, BOUNDS])
def test_the_covariance_is_the_infinitesimal_jackknife(formula):
    d = draw(40).assign(x=lambda d: d.x + 2)
    options = {"time_points": [0.3, 0.9], "C1": 0.1, "smooth": 0.2, "normalize": False, "preset": "r"}

    def refit(row, change):
        weights = d.w.to_numpy() * (1 + change * (np.arange(40) == row))
        return sf.mtlr(formula, d, weights=weights, **options).params.to_numpy().T.ravel()

    influence = np.array([(refit(row, 0.02) - refit(row, -0.02)) / 0.04 for row in range(40)])
    fit = sf.mtlr(formula, d, weights="w", **options)
    assert_allclose(fit.cov_params(), influence.T @ influence, rtol=2e-3, atol=1e-4)
    assert_allclose(fit.bse.T.to_numpy().ravel() ** 2, np.diag(fit.cov_params()))


def test_with_one_time_point_the_test_is_logistic_regression():
    from statsmodels.api import Logit, add_constant

    d = draw(400).assign(event=True)
    logit = Logit(d.time < 0.5, add_constant(d[["x", "z"]])).fit(disp=False)
    fit = sf.mtlr(RIGHT, d, time_points=[0.5], C1=0, normalize=False)
    assert_allclose(fit.params.iloc[0], logit.params, atol=1e-6)
    assert_allclose(fit.wald_test_terms().chisq, logit.tvalues[1:] ** 2, rtol=1e-4)


def test_copies_in_a_cluster_add_no_information():
    d, options = draw().assign(id=np.arange(200)), {"time_points": [0.3, 0.9], "normalize": False, "C1": 1}
    twice = sf.mtlr(RIGHT + " + cluster(id)", pd.concat([d, d]), **options)
    once = sf.mtlr(RIGHT, d, **options)
    assert_allclose(twice.bse, once.bse, rtol=1e-5)
    assert_allclose(twice.wald_test_terms().chisq, once.wald_test_terms().chisq, rtol=0.2)


def test_a_null_term_that_is_correlated_with_an_active_one_keeps_its_size():
    rng, p = np.random.default_rng(1000), []
    for seed in range(150):
        d = draw(250, seed)
        d["z"] = 0.8 * d.x + 0.6 * rng.normal(size=250)
        p.append(sf.mtlr(RIGHT, d).wald_test_terms().p)
    active, null = np.transpose(p)
    assert (active < 0.05).mean() > 0.9
    assert (null < 0.05).mean() < 0.1 and 0.42 < null.mean() < 0.58


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_small_level_without_events_is_not_significant(weights):
    d = draw()
    d["z"] = d.index.isin(d[~d.event].index[:2])
    assert sf.mtlr(RIGHT, d, weights=weights).wald_test_terms().p["z"] > 0.05


def test_an_empty_interval_has_no_probability_and_its_biases_no_error():
    d = draw()
    d = d[~d.time.between(0.4, 0.5)]
    fit = sf.mtlr(RIGHT, d, time_points=[0.2, 0.4, 0.5, 1])
    assert fit.converged
    assert fit.predict_hazard(d, [0.4, 0.5])[0.5].max() < 1e-9
    assert fit.bse["Bias"].isna().tolist() == [False, True, True, False]
    assert fit.bse[["x", "z"]].notna().all(axis=None)


def test_summary():
    lung = sf.datasets.load("lung")
    fit = sf.mtlr("Surv(time, status) ~ age + factor(sex) + ph.ecog", lung, preset="r")
    text = str(fit)
    for part in ("227 used, 1 dropped", "17, from 53.56 to 729.3", "C1 = 1", "factor(sex)2", "Concordance"):
        assert part in text
    assert (fit.effects().loc["factor(sex)2"] < 0).all()
    assert "No tests" in str(sf.mtlr("Surv(time, status) ~ age + sex + ph.ecog", lung.head(12)))


def test_saved_and_pickled_fits_print_and_predict_the_same(tmp_path):
    d = draw()
    fit = sf.mtlr(RIGHT, d, C1="cv")
    fit.save(tmp_path / "fit", exact=True)
    for copy in (pickle.loads(pickle.dumps(fit)), sf.load(tmp_path / "fit")):
        assert str(copy) == str(fit)
        assert_array_equal(copy.predict_survival(d, [0.5, 1]), fit.predict_survival(d, [0.5, 1]))
        assert_array_equal(copy.bse, fit.bse)


@pytest.mark.parametrize("quick", [0, np.inf])
def test_what_is_saved_does_not_depend_on_what_was_read(tmp_path, monkeypatch, quick):
    monkeypatch.setattr(results, "_QUICK", quick)
    fit, contents = sf.mtlr(RIGHT, draw()), []
    for _ in range(2):
        fit.save(tmp_path / "fit")
        with zipfile.ZipFile(tmp_path / "fit") as archive:
            contents.append([archive.read(name) for name in archive.namelist()])
        assert fit.bse.notna().any(axis=None)
    assert contents[0] == contents[1]
    if not quick:
        with pytest.raises(sf.UnsupportedError, match="holds no standard errors"):
            _ = sf.load(tmp_path / "fit").bse


def test_clustered_errors_never_hold_rows_by_weights(monkeypatch):
    # What the threads hold in blocks does not grow with the rows, so it is kept out of the measure.
    monkeypatch.setattr("survform.numerics.arrays.blocks.BLOCK_SIZE", 2**15)
    fit = sf.mtlr(RIGHT, draw(30_000), nintervals=40, cluster=np.arange(30_000) // 2)
    tracemalloc.start()
    assert fit.bse.notna().all(axis=None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * fit.params.size * 8 * 0.8


def test_means_sum_over_the_event_times_once_and_not_for_each_block(monkeypatch):
    d, sums = draw(), []
    fit = sf.mtlr(RIGHT, d)
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 100)
    monkeypatch.setenv("SURVFORM_THREADS", "1")
    monkeypatch.setattr(intervals, "padded_cumsum", lambda x: sums.append(x) or np.append(0, x.cumsum()))
    assert_allclose(fit.predict_risk(d), -fit.predict_rmst(d, d.time.max()))
    assert len(sums) == 1


def test_a_null_term_keeps_its_size_over_a_dozen_clusters():
    rng = np.random.default_rng(0)
    p = [few_clusters(rng).wald_test_terms().p["null"] for _ in range(80)]
    assert np.mean(np.less(p, 0.05)) < 0.13 and np.mean(p) < 0.7


def test_too_few_clusters_give_no_test_and_one_gives_no_errors():
    fit = sf.mtlr(RIGHT, draw(), cluster=np.arange(200) % 3)
    assert fit.wald_test_terms().p.isna().all() and "more clusters" in str(fit)
    assert sf.mtlr(RIGHT, draw(), cluster=np.ones(200)).bse.isna().all(axis=None)


def test_rs_rule_takes_the_censored_out_of_their_own_risk_set():
    lung = sf.datasets.load("lung").assign(time=lambda d: np.ceil(d.time / 91.3))
    times = np.arange(1.0, 7)
    now, later, died = (
        lung.time.to_numpy() == times[:, None],
        lung.time.to_numpy() > times[:, None],
        lung.status == 2,
    )
    events, censored = now @ died.to_numpy(int), now @ (~died).to_numpy(int)
    for partial_credit in (False, True):
        fit = sf.mtlr("Surv(time, status) ~ 1", lung, partial_credit=partial_credit)
        at_risk = later.sum(axis=1) + events + censored * partial_credit
        assert_allclose(
            fit.predict_survival(lung[:1], times).iloc[0], (1 - events / at_risk).cumprod(), atol=1e-6
        )


@pytest.mark.parametrize(("scale", "options"), [(1e200, {}), (1, {"time_points": [[1, 2], [3]]})])
def test_overflowing_columns_and_ragged_time_points_are_refused(scale, options):
    with pytest.raises(sf.DataError, match=r"Rescale|unequal length"):
        sf.mtlr(RIGHT, draw().assign(x=lambda d: d.x * scale), **options)


def test_a_fit_and_its_medians_never_hold_rows_by_times(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 2**15)
    d = draw(40_000)
    tracemalloc.start()
    sf.mtlr(RIGHT, d, nintervals=100).predict_median(d)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 102 * 8 / 2


@settings(max_examples=25, deadline=None)
@given(KINDS, st.integers(0, 10**6), st.integers(8, 150), st.booleans(), st.sampled_from([0.01, 1, 1000]))
def test_curves_fall_within_bounds_and_the_input_is_untouched(formula, seed, n, partial_credit, C1):
    d = draw(n, seed)
    d.loc[0, "event"] = True
    before = d.copy()
    fit = sf.mtlr(formula, d, partial_credit=partial_credit, C1=C1)
    new = pd.concat([d.head(5), d.head(2).assign(x=[1e6, -1e6])])
    for interpolation in ("km", "spline"):
        curves = fit.predict_survival(new, np.linspace(0, 5, 200), extend=True, interpolation=interpolation)
        assert ((curves >= 0) & (curves <= 1)).all(axis=None)
        assert (np.diff(curves) <= 1e-15).all()
    pd.testing.assert_frame_equal(d, before)


@settings(max_examples=12, deadline=None)
@given(KINDS, st.integers(0, 10**6), st.sampled_from([1.0, "cv"]))
def test_order_labels_units_and_scales_change_nothing(formula, seed, C1):
    d, times = draw(120, seed), np.array([0.2, 0.5, 1])
    other = d.sample(frac=1, random_state=0).set_axis(["a"] * len(d))
    other[["time", "entry", "lower", "upper"]] *= 365.25
    other["x"] = other.x * 1e6 + 5e7
    fit, refit = sf.mtlr(formula, d, C1=C1), sf.mtlr(formula, other, C1=C1)
    found = refit.predict_survival(d.assign(x=d.x * 1e6 + 5e7), times * 365.25)
    assert_allclose(found, fit.predict_survival(d, times), atol=1e-5)
    assert_allclose(refit.wald_test_terms(), fit.wald_test_terms(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("formula", [RIGHT, BOUNDS, LATE])
def test_blocks_and_threads_change_nothing(formula, monkeypatch):
    d = draw().assign(pair=np.arange(200) % 70)

    def outputs(_=None):
        fit = sf.mtlr(formula, d, nintervals=5, cluster="pair")
        return np.concatenate([np.ravel(part) for part in (fit.params, fit.bse, fit.wald_test_terms().p)])

    whole = outputs()
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 300)
    monkeypatch.setenv("SURVFORM_THREADS", "1")
    serial = outputs()
    assert_allclose(serial, whole, atol=1e-5)
    monkeypatch.setenv("SURVFORM_THREADS", "3")
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(outputs, range(2)):
            assert_array_equal(found, serial)
