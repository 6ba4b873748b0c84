"""The default penalty, grid and censoring rule against known truths."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import expit

import survform as sf
from validation.mtlr_data import BOUNDS, LATE, RIGHT, draw
from validation.studies.mtlr_accuracy import Setting, errors

GBSG = sf.datasets.load("gbsg")


def test_rare_events_on_whole_months():
    rng, new, risks = np.random.default_rng(0), np.array([-2.0, 0, 2]), []
    for x in rng.normal(size=(6, 50_000)):
        month = np.ceil(rng.exponential(1000 / np.exp(x)))
        fit = sf.mtlr("Surv(time, event) ~ x", {"time": month.clip(max=12), "event": month <= 12, "x": x})
        risks.append(1 - fit.predict_survival({"x": new}, [12])[12])
    assert_allclose(np.mean(risks, axis=0), -np.expm1(-0.012 * np.exp(new)), rtol=0.1)
    assert_array_equal(fit.time_points, np.arange(2, 14))


@pytest.mark.parametrize(("rows", "tolerance"), [(20_000, 0.15), (200_000, 0.05)])
def test_the_penalty_fades(rows, tolerance):
    rng = np.random.default_rng(1)
    arm = rng.integers(2, size=rows)
    time = rng.exponential(1 / (0.0165 * 4.0**arm))
    fit = sf.mtlr("Surv(time, event) ~ arm", {"time": time.clip(max=1), "event": time < 1, "arm": arm})
    odds = np.expm1(0.0165 * np.array([1, 4]))
    assert np.exp(fit.effects([1]).iloc[0, 0]) == pytest.approx(odds[1] / odds[0], rel=tolerance)


def test_whole_years_give_kaplan_meier():
    d = GBSG.assign(
        year=np.ceil(GBSG.rfstime / 365.25), noise=np.random.default_rng(0).normal(size=len(GBSG))
    )
    mean = sf.mtlr("Surv(year, status) ~ noise", d).predict_survival(d, [6]).mean().item()
    curve = sf.survfit("Surv(year, status) ~ 1", d)
    assert mean == pytest.approx(curve.survival[curve.time == 6].item(), abs=1e-3)


@pytest.mark.parametrize(
    ("setting", "seeds", "most"),
    [
        (Setting(300, 5, 0.5), 20, 1.3),
        (Setting(300, 20, 0.3, late=True), 10, 1.3),
        (Setting(20_000, 20, 0.02, periods=12), 3, 1.3),
        (Setting(2000, 5, 0.5), 10, 2.5),
        (Setting(2000, 5, 0.7, crossing=True), 3, 0.9),
    ],
    ids=str,
)
def test_the_error_beside_cox(setting, seeds, most):
    cox, mtlr = errors(setting, range(seeds), sf.coxph, sf.mtlr)
    assert mtlr < most * cox


def test_with_one_time_point_the_penalty_is_the_mode_of_the_exact_posterior():
    """That model is logistic regression, whose evidence is an integral over a bias and a slope."""
    d = draw(1500).assign(event=True)
    x, early = ((d.x - d.x.mean()) / d.x.std()).to_numpy(), (d.time < 0.5).to_numpy()
    bias, slope = np.meshgrid(np.linspace(-0.8, 0.3, 45), np.linspace(0.4, 1.6, 49))
    loglik = np.log(expit((bias[..., None] + slope[..., None] * x) * (2 * early - 1))).sum(axis=2)
    likelihood = np.exp(loglik - loglik.max())

    def surprise(log):
        return log**2 / 8 - log / 2 - np.log((likelihood * np.exp(-np.exp(log) * slope**2 / 2)).sum())

    fit = sf.mtlr("Surv(time, event) ~ x", d, time_points=[0.5])
    assert np.exp(minimize_scalar(surprise, (-1, 1)).x) / len(d) == pytest.approx(fit.C1, rel=0.02)


@pytest.mark.parametrize("formula", [RIGHT, BOUNDS, LATE])
def test_the_reported_penalty_and_grid_give_the_same_fit(formula):
    d = draw()
    fit = sf.mtlr(formula, d)
    again = sf.mtlr(formula, d, C1=fit.C1, time_points=fit.time_points)
    assert_allclose(again.predict_survival(d, [0.2, 1]), fit.predict_survival(d, [0.2, 1]), atol=1e-6)
    assert "taken from the data" in str(fit) and "taken from the data" not in str(again)


@pytest.mark.parametrize("subject", [None, "pid"])
@pytest.mark.parametrize(
    "options", [{}, {"C1": 0.1}, {"C1": "cv", "nintervals": 4}, {"weights": "w"}], ids=str
)
def test_splitting_rows_changes_nothing(subject, options):
    d, right = GBSG.assign(w=1 + GBSG.pid % 3 / 2), " ~ age + nodes + hormon"
    split = sf.survsplit("Surv(rfstime, status) ~ .", d, cut=np.arange(60, 2700, 60)).sample(
        frac=1, random_state=0
    )
    whole = sf.mtlr("Surv(rfstime, status)" + right, d, **options)
    fit = sf.mtlr("Surv(tstart, rfstime, status)" + right, split, id=subject, **options)
    assert_allclose(fit.predict_survival(d, [365, 1095]), whole.predict_survival(d, [365, 1095]), atol=1e-6)
    assert_allclose(fit.wald_test_terms(), whole.wald_test_terms(), rtol=1e-4)
    assert_allclose(fit.bse, whole.bse, rtol=1e-4)
    assert_allclose([fit.C1, fit.llf], [whole.C1, whole.llf], rtol=1e-5)


def test_a_given_penalty_counts_subjects_when_covariates_change():
    d = draw().assign(who=np.arange(200))
    cut = (d.entry + d.time) / 2
    rows = pd.concat([d.assign(time=cut, event=False), d.assign(entry=cut, x=d.x + 0.1)])
    assert_allclose(
        sf.mtlr(LATE, rows, id="who", C1=0.2).params, sf.mtlr(LATE, rows, C1=0.1).params, atol=1e-5
    )


def test_counted_subjects_are_repeated_subjects():
    d = draw().query("count > 0")
    repeated = d.loc[d.index.repeat(d["count"])]

    def fit(rows, **options):
        rows, cut = rows.assign(who=np.arange(len(rows))), (rows.entry + rows.time) / 2
        rows = pd.concat([rows.assign(time=cut, event=False), rows.assign(entry=cut, x=rows.x + 0.1)])
        return sf.mtlr(LATE, rows, id="who", nintervals=3, **options)

    weighted, plain = fit(d, weights="count"), fit(repeated)
    assert_allclose(weighted.bse, plain.bse, rtol=1e-4)
    assert_allclose(weighted.wald_test_terms(), plain.wald_test_terms(), rtol=1e-4)


def test_the_summary_says_how_weights_were_read_and_an_option_says_otherwise():
    d = draw()
    plain = sf.mtlr(RIGHT, d)
    for weight, option, reading in [
        (100, "auto", "frequency"),
        (100.5, "auto", "sampling"),
        (100, "sampling", "sampling"),
        (100.5, "frequency", "frequency"),
    ]:
        fit = sf.mtlr(RIGHT, d, weights=np.full(len(d), weight), weight_type=option)
        assert f"read as {reading} weights" in str(fit)
        assert_array_equal(fit.time_points, plain.time_points)
        ratio = fit.wald_test_terms().chisq["x"] / plain.wald_test_terms().chisq["x"]
        assert ratio == pytest.approx(weight if reading == "frequency" else 1, rel=0.2)
        assert reading == "frequency" or pytest.approx(plain.C1, rel=1e-5) == fit.C1


@settings(max_examples=15)
@given(st.sampled_from([RIGHT, BOUNDS, LATE]), st.integers(0, 10**6), st.sampled_from([1, 100, 0.37]))
def test_grid_and_penalty_do_not_jump_with_a_weight(formula, seed, scale):
    d = draw(210, seed)
    weights = scale * (1.0 + d["count"].to_numpy())
    fit, moved = (sf.mtlr(formula, d, weights=weights + 1e-9 * by * (d.index == 7)) for by in (0, 1))
    assert_array_equal(moved.time_points, fit.time_points)
    assert pytest.approx(fit.C1, rel=1e-3) == moved.C1


def test_the_preset_fills_in_only_what_is_not_named():
    d = draw(400)
    fit = sf.mtlr(RIGHT, d, preset="r")
    assert (fit.C1, fit._record.partial_credit) == (1, False)
    assert_allclose(fit.time_points, d.time.quantile(np.arange(1, 22) / 22))
    named = sf.mtlr(RIGHT, d, preset="r", C1="auto", partial_credit=True)
    assert named.C1 < 0.5 and named._record.partial_credit
    assert_array_equal(named.time_points, fit.time_points)


def test_cross_validation_reaches_the_small_penalties_of_a_large_sample():
    d = draw(100).assign(count=10_000)
    assert sf.mtlr(RIGHT, d, C1="cv", weights="count", nintervals=2).cv_loss.index[0] == 1e-5


def exponential_fit(end):
    time = np.random.default_rng(2).exponential(8.9, 20_000)
    return sf.mtlr("Surv(time, event) ~ 1", {"time": time.clip(max=end), "event": time < end})


@pytest.mark.parametrize("interpolation", ["km", "spline"])
def test_a_mean_that_lies_mostly_past_follow_up_is_unknown(interpolation):
    with pytest.warns(sf.SurvformWarning, match='Follow-up ends at 2.*extend="hazard"'):
        assert exponential_fit(2).predict_mean(GBSG[:1], interpolation).isna().all()


@pytest.mark.parametrize(
    ("end", "options", "truth"),
    [
        (2, {"extend": "hazard"}, 8.9),
        (30, {}, 8.9),
        (1e3, {}, 8.9),
        (40, {"given": 5}, 13.9),
        (2, {"extend": True}, np.inf),
    ],
)
def test_the_mean_of_an_exponential(end, options, truth):
    tolerance = 0.15 if end == 2 else 0.02
    assert exponential_fit(end).predict_mean(GBSG[:1], **options).item() == pytest.approx(
        truth, rel=tolerance
    )


def test_without_censoring_or_covariates_the_mean_is_the_average():
    d = pd.DataFrame({"time": [0, 0, 1, 2, 7, 9.5], "event": 1})
    assert_allclose(sf.mtlr("Surv(time, event) ~ 1", d).predict_mean(d), d.time.mean(), rtol=1e-6)


def test_the_search_for_a_penalty_sees_an_effect_that_is_not_monotone():
    d = sf.simulate.cox(3000, coef=np.array([2, -2, 1]) / 3, risk="gaussian", seed=1007)
    fit = sf.mtlr("Surv(time, event) ~ .", d)
    assert fit.llf > sf.mtlr("Surv(time, event) ~ 1", d).llf + 200
