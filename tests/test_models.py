"""What the regressions' models share: their rows as statsmodels names them, and one penalised objective."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.numerics.arrays import blocks
from survform.numerics.optimize import pilot
from validation.cases.penalties import ridge_fit

FORMULA = "Surv(time, status) ~ age + factor(sex) + wt.loss"


@pytest.mark.parametrize("block_size", [blocks.BLOCK_SIZE, 64])
@pytest.mark.parametrize("model", [sf.CoxPH, sf.AFT, sf.MTLR, sf.NeuralMTLR])
def test_exog_and_endog_are_the_rows_used_in_their_order(model, block_size, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", block_size)
    lung = sf.datasets.load("lung")
    built, used = model.from_formula(FORMULA, lung), lung.dropna(subset=["wt.loss"])
    columns = [np.ones(len(used))] * (model is sf.AFT) + [used.age, used.sex == 2, used["wt.loss"]]
    assert_allclose(built.exog, np.column_stack(columns), rtol=1e-14)
    assert_allclose(built.endog.time, used.time)


def test_a_time_transform_has_no_exog():
    model = sf.CoxPH.from_formula(FORMULA + " + tt(age)", sf.datasets.load("lung"), tt=np.multiply)
    with pytest.raises(sf.UnsupportedError, match="changes over time"):
        model.exog  # noqa: B018


@pytest.mark.parametrize("model", [sf.CoxPH, sf.AFT])
def test_anova_refits_the_penalised_objective(model, tmp_path):
    lung = sf.datasets.load("lung")
    small = ridge_fit(model, "Surv(time, status) ~ age", lung, {"age": 9000})
    large = ridge_fit(model, "Surv(time, status) ~ age + sex", lung, {"age": 9000, "sex": 20})
    columns = ["chisq", "df", "p"]
    assert_allclose(large.anova()[columns].iloc[-1], sf.anova(small, large)[columns].iloc[-1], rtol=1e-7)
    assert 0.5 < large.df_model - small.df_model < 0.9
    large.save(tmp_path / "fit")
    assert sf.load(tmp_path / "fit").aic == large.aic == 2 * large.df_model - 2 * large.llf
    assert "Likelihood ratio test" in large.summary().as_text()


@pytest.mark.parametrize("model", [sf.CoxPH, sf.AFT])
def test_a_pilot_fit_leaves_a_penalised_estimate_as_it_is(model, monkeypatch):
    data = sf.simulate.cox(17_000, coef=[0.5, -0.3], seed=2)
    quick = ridge_fit(model, "Surv(time, event) ~ x1 + x2", data, {"x1": 5000})
    monkeypatch.setattr(pilot, "FEWEST_ROWS", 10**9)
    plain = ridge_fit(model, "Surv(time, event) ~ x1 + x2", data, {"x1": 5000})
    assert_allclose([quick.params, quick.bse], [plain.params, plain.bse], rtol=1e-8, atol=1e-10)


def test_a_ridge_keeps_a_separated_estimate_finite():
    data = {"time": [1, 2, 3, 4], "event": [1, 1, 0, 0], "x": [1, 1, 0, 0]}
    fit = ridge_fit(sf.CoxPH, "Surv(time, event) ~ x", data, {"x": 1})
    beta = fit.params["x"]
    assert fit.converged
    assert_allclose(1 / (np.exp(beta) + 1) + 2 / (np.exp(beta) + 2), beta)
