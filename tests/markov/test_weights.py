"""Standard errors under sampling weights, against a closed form and the jackknife."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf

Q = np.array([[-0.4, 0.4], [0.3, -0.3]])
VISITS = sf.simulate.markov(150, generator=Q, coef=[0.4], visits=range(5), seed=2).eval("w = 0.3 + id % 4")


def fit(formula="state ~ time", data=VISITS, **options):
    return sf.msm(formula, data, subject="id", qmatrix=Q, **options)


def test_exact_rates_have_the_variance_of_a_ratio():
    stays = sf.simulate.markov(100, generator=Q, cens_par=8, seed=1).eval("w = 0.001 * (1 + id % 4)")
    result = fit("Surv(start, stop, to_state) ~ from_state", stays, weights="w")
    parts = pd.DataFrame({"moves": stays.to_state > 0, "time": stays.stop - stays.start}).mul(stays.w, axis=0)
    sums = parts.groupby([stays.id, stays.from_state]).sum().unstack(fill_value=0)
    influence = (sums.moves / sums.moves.sum() - sums.time / sums.time.sum()).to_numpy()
    assert_allclose(result.cov_params(), influence.T @ influence, rtol=1e-5)
    assert "sampling weights, with robust standard errors" in str(result)


def test_panel_errors_are_those_of_the_infinitesimal_jackknife():
    data = VISITS[VISITS.id <= 25]
    result = fit(data=data, weights="w", covariates="~ x1")
    moved = [
        fit(data=data, weights=data.w * np.where(data.id == id, 1.01, 1), covariates="~ x1").params
        for id in range(1, 26)
    ]
    influence = (np.array(moved) - result.params.to_numpy()) / 0.01
    assert_allclose(result.bse, np.sqrt(np.square(influence).sum(axis=0)), rtol=0.01)


def test_sharp_emissions_have_the_errors_of_the_panel_fit_and_of_a_weighted_mean():
    data = VISITS.assign(y=np.random.default_rng(0).normal(50 * VISITS.state))
    result = fit("y ~ time", data, emissions=[(50, 1), (100, 1)], weights="w")
    assert_allclose(result.bse[:2], fit(weights="w").bse, rtol=1e-4)
    own = data[data.state == 1]
    influence = (own.w * (own.y - np.average(own.y, weights=own.w))).groupby(own.id).sum() / own.w.sum()
    assert result.bse["mean[1]"] == pytest.approx(np.linalg.norm(influence), rel=1e-4)


def test_the_reading_of_weights_can_be_chosen_and_does_not_jump():
    plain, nudged = fit(), 100 + 1e-9 * (VISITS.id == 1)
    assert_allclose(fit(weights=nudged).bse, plain.bse / 10, rtol=1e-4)
    assert_allclose(fit(weights=nudged / 400, weight_type="frequency").bse, plain.bse * 2, rtol=1e-4)
    assert_allclose(fit(weights=nudged, weight_type="sampling").bse, fit(weights=nudged / 7).bse, rtol=1e-4)
