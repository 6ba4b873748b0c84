"""The intervals of MTLR's effects against the truth, and its degrees of freedom against a direct calculation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, logsumexp, ndtr
from statsmodels.iolib.summary2 import summary_col

import survform as sf
from survform.multitask import results
from survform.multitask.inference.effects import gradients, log_odds_ratios

LUNG = sf.datasets.load("lung")
FORMULA = "Surv(time, status) ~ age + sex"


def proportional_odds(random, n, beta, correlation=0.0, clusters=None):
    """Log-logistic times, whose log odds ratios are ``beta`` at all times, also over correlated rows."""
    x = random.normal(size=(n, len(beta))) * np.sqrt(1 - correlation)
    x, z = x + np.sqrt(correlation) * random.normal(size=(n, 1)), random.normal(size=n)
    if clusters is not None:
        x[:, 0], shared = random.normal(size=(2, clusters.max() + 1))[:, clusters]
        z = np.sqrt(0.6) * z + np.sqrt(0.4) * shared
    time, limit = np.exp(logit(ndtr(z)) - x @ beta), random.exponential(8, n)
    return sf.Surv(np.minimum(time, limit), time <= limit), x


CLUSTERS = np.arange(300) % 25
#: The design and the options of the fit.
CASES = {
    "default": ({"beta": [0.7, 0]}, {}),
    "one large effect among correlated null ones": ({"beta": [1.2, 0, 0, 0, 0, 0], "correlation": 0.5}, {}),
    "heavy penalty": ({"beta": [0.7, 0]}, {"preset": "r"}),
    "raw columns and smoothing": ({"beta": [0.7, 0]}, {"normalize": False, "smooth": 1.0}),
    "clusters": ({"beta": [0.7, 0], "clusters": CLUSTERS}, {"cluster": CLUSTERS}),
    "sampling weights": ({"beta": [0.7, 0]}, {"weights": np.random.default_rng(0).lognormal(0, 0.9, 300)}),
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_true_effect_without_being_too_wide(case):
    (design, options), random = CASES[case], np.random.default_rng(1)
    errors, limits = [], []
    for _ in range(60):
        found = sf.MTLR(*proportional_odds(random, 300, **design), nintervals=8, **options).fit().conf_int()
        errors.append(found.mean(axis=1).to_numpy()[:3] - design["beta"][0])
        limits.append((found[1] - found[0]).to_numpy()[:3] / 2)
    assert np.mean(np.abs(errors) < limits) > 0.9
    assert np.mean(limits) < 3 * np.sqrt(np.mean(np.square(errors)))


def test_without_a_penalty_one_time_point_gives_the_errors_of_logistic_regression():
    from statsmodels.api import Logit, add_constant

    y, x = proportional_odds(np.random.default_rng(2), 4000, [0.7, -0.3])
    fit = sf.MTLR(sf.Surv(np.where(y.time < 1, 0.5, 2), np.ones(4000)), x, time_points=[1], C1=0).fit()
    found, known = fit.effect_estimates(1), Logit(y.time < 1, add_constant(x)).fit(disp=False)
    assert_allclose(found.params, known.params[1:], rtol=1e-5)
    assert_allclose(found.bse, known.bse[1:], rtol=1e-3)
    assert (fit.df_model, fit.aic) == pytest.approx((3, known.aic))


def test_the_gradients_are_those_of_the_effects():
    record, times = sf.mtlr(FORMULA, LUNG, nintervals=3)._record, np.array([100.0, 400])
    size, width = record.weights.shape
    steps = [np.pad(-np.diff(unit)[:, None], ((0, 0), (0, width - 1))) for unit in np.eye(size + 1)]
    steps += [unit.reshape(width, size).T for unit in np.eye(size * width)[size:]]

    def effects(change):
        return log_odds_ratios(replace(record, weights=record.weights + change), times).ravel()

    differences = [(effects(1e-5 * step) - effects(-1e-5 * step)) / 2e-5 for step in steps]
    assert_allclose(gradients(record, times), np.transpose(differences), atol=1e-7)


@pytest.mark.parametrize(("C1", "smooth"), [(0.0, 0.0), (0.05, 0.0), (0.05, 1.0)])
def test_the_degrees_of_freedom_are_the_trace_of_the_hat_matrix(C1, smooth):
    points = np.array([150.5, 300.5, 500.5])
    fit = sf.mtlr(FORMULA, LUNG, time_points=points, C1=C1, smooth=smooth, partial_credit=False)
    x = (LUNG[["age", "sex"]].pipe(lambda d: (d - d.mean()) / d.std())).to_numpy()
    ahead = np.arange(4) - points.searchsorted(LUNG.time)[:, None]
    possible = np.where((LUNG.status == 2).to_numpy()[:, None], ahead == 0, ahead >= 0)

    def loss(flat):
        logits = np.insert(x, 0, 1, axis=1) @ flat.reshape(3, 3) @ np.tril(np.ones((3, 4)))
        return (logsumexp(logits, axis=1) - logsumexp(logits, b=possible, axis=1)).sum()

    at, steps = fit.params.to_numpy().T.ravel(), 1e-4 * np.eye(9)
    assert loss(at) == pytest.approx(-fit.llf)
    bends = [
        [loss(at + a + b) - loss(at + a - b) - loss(at - a + b) + loss(at - a - b) for a in steps]
        for b in steps
    ]
    hessian, rough = np.array(bends) / 4e-8, np.diff(np.eye(3), axis=0)
    penalty = len(x) * np.kron(np.diag([0, 1, 1]), C1 * np.eye(3) + smooth * rough.T @ rough)
    assert fit.df_model == pytest.approx(np.trace(np.linalg.solve(hessian + penalty, hessian)), rel=1e-5)


def test_frequency_weights_are_repeated_rows():
    counts = 1 + LUNG.index % 3
    one, other = sf.mtlr(FORMULA, LUNG, weights=counts), sf.mtlr(FORMULA, LUNG.loc[LUNG.index.repeat(counts)])
    assert_allclose(one.conf_int(times=365), other.conf_int(times=365), rtol=1e-4)
    assert (one.aic, one.df_resid) == pytest.approx((other.aic, other.df_resid))


@pytest.mark.parametrize("options", [{}, {"cluster": "inst"}])
def test_effects_that_are_not_known_have_no_interval(options):
    fit = sf.mtlr(FORMULA + " + flat", LUNG.assign(flat=1).dropna(subset="inst"), **options)
    found = fit.effect_estimates([0, 365, 5000])
    assert_allclose(found.params, fit.effects([0, 365, 5000]).to_numpy().ravel())
    assert list(found.conf_int().dropna().index) == ["age by 365", "sex by 365"]
    assert_allclose(found.bse.dropna(), fit.effect_estimates(365).bse.dropna())


def test_one_time_lines_up_with_cox_and_single_weights_have_no_tests():
    fit = sf.mtlr(FORMULA, LUNG)
    table = summary_col([sf.coxph(FORMULA, LUNG), fit.effect_estimates(365)]).tables[0]
    assert list(table.index) == ["age", "", "sex", ""]
    with pytest.raises(sf.UnsupportedError, match="effect_estimates"):
        summary_col([fit])


def test_a_file_keeps_the_default_intervals_unless_the_fit_is_large(tmp_path, monkeypatch):
    data, path = LUNG.dropna(subset="inst"), tmp_path / "fit"
    (fit := sf.mtlr(FORMULA, data, cluster="inst")).save(path, exact=True)
    pd.testing.assert_frame_equal(sf.load(path).conf_int(), fit.conf_int())
    with pytest.warns(sf.SurvformWarning, match="The AIC assumes"):
        assert sf.load(path).aic == fit.aic
    with pytest.raises(sf.UnsupportedError, match="training rows"):
        sf.load(path).conf_int(times=100)
    monkeypatch.setattr(results, "_QUICK", 0)
    sf.mtlr(FORMULA, data).save(path)
    with pytest.raises(sf.UnsupportedError, match="no degrees of freedom"):
        _ = sf.load(path).df_model


def test_a_clustered_fit_without_covariates_has_no_effects_and_can_be_saved(tmp_path):
    fit = sf.mtlr("Surv(time, status) ~ 1", LUNG, cluster="inst")
    assert fit.effect_estimates().params.empty
    fit.save(tmp_path / "fit.sf", exact=True)
    assert_allclose(sf.load(tmp_path / "fit.sf").bse, fit.bse)
