"""The exact likelihood on heavy ties."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import survform as sf


def daily(n, days):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    time = np.ceil(rng.exponential(days * np.exp(-0.7 * x)))
    return {"time": time, "event": rng.random(n) < 0.8, "x": x, "s": rng.integers(0, 2, n)}


@pytest.mark.parametrize("n", [15_000, 20_000, 40_000])
def test_the_listed_rows_stay_in_proportion_to_the_data(n):
    kernel = sf.CoxPH.from_formula("Surv(time, event) ~ x", daily(n, 200), ties="exact")._objective.likelihood
    assert n <= sum(lists.rows.size for lists in kernel.blocks) < 4 * n


def test_risk_sets_spread_over_several_lists_keep_the_likelihood():
    data, beta = daily(1500, 4), 0.9
    model = sf.CoxPH.from_formula("Surv(time, event) ~ x + strata(s)", data, ties="exact")
    assert sum(lists.rows.shape[1] for lists in model._objective.likelihood.blocks) > 2

    def loglik(beta):
        total = 0.0
        for s, time in set(zip(data["s"][data["event"]], data["time"][data["event"]], strict=True)):
            at_risk = (data["s"] == s) & (data["time"] >= time)
            failing = at_risk & data["event"] & (data["time"] == time)
            sums = np.zeros(at_risk.sum())
            for _ in range(failing.sum()):
                last = np.logaddexp.accumulate(sums + beta * data["x"][at_risk])
                sums = np.append(-np.inf, last[:-1])
            total += beta * data["x"][failing].sum() - last[-1]
        return total

    low, middle, high = (loglik(beta + step) for step in (-1e-3, 0, 1e-3))
    found = model._objective.evaluate(np.array([beta]))
    assert_allclose(found.loglik, middle, rtol=1e-11)
    assert_allclose(found.gradient, (high - low) / 2e-3, rtol=1e-5)
    assert_allclose(found.information, (2 * middle - low - high) / 1e-6, rtol=1e-4)


@pytest.mark.parametrize(
    ("n", "tied", "noise", "from_r"),
    [
        (200, 5, 0.01, [174.333789142, 17.484858992, -87.579555471]),
        (400, 40, 0.06, [27.4004212884, 1.6750776109, -327.7495980641]),
    ],
)
def test_a_covariate_may_nearly_order_the_times(n, tied, noise, from_r):
    rng = np.random.default_rng(n + tied)
    x = np.linspace(0.5, -0.5, n) + noise * rng.normal(size=n)
    data = {"time": np.arange(n) // tied + 1, "event": np.ones(n), "x": x, "z": rng.normal(size=n)}
    fit = sf.coxph("Surv(time, event) ~ x + z", data, ties="exact")
    assert_allclose([fit.params["x"], fit.bse["x"], fit.llf], from_r, rtol=1e-8)


def test_the_likelihood_is_right_or_refused_at_the_end_of_its_range():
    x = np.linspace(1, 0, 41)
    data = {"time": np.ones(41), "event": x > 0, "x": x}
    objective = sf.CoxPH.from_formula("Surv(time, event) ~ x", data, ties="exact")._objective
    with np.errstate(all="ignore"):
        for beta in np.arange(68, 73, 0.25):
            # To choose all rows but one is to choose that one.
            found = objective.evaluate(np.array([beta])).loglik
            assert not abs(found + np.logaddexp.reduce(-beta * x)) > 1e-10
