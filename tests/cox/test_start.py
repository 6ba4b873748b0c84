"""A large fit, which approaches its optimum by the gradient alone, ends where Newton's method does from zero."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.cox.likelihood.partial import PartialLikelihood
from survform.numerics.optimize.approach import approach

TERMS = " + ".join(f"x{j}" for j in range(12))


def draw(n=30_000):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(12, n)) + rng.normal(size=n)
    time = rng.exponential(300 * np.exp(-x[:3].sum(axis=0) / 4))
    columns = {
        "time": time,
        "day": np.ceil(time),
        "close": np.ceil(time * 3000),
        "event": rng.random(n) < 0.6,
    }
    columns |= {"entry": np.floor(time * rng.uniform(0, 0.8, n)), "w": rng.uniform(0.5, 2, n)}
    columns |= {"arm": rng.integers(3, size=n), "rare": np.arange(n) % 3000 == 0, "skewed": np.exp(2 * x[0])}
    return pd.DataFrame({f"x{j}": x[j] for j in range(12)} | columns)


DATA = draw()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (f"Surv(day, event) ~ {TERMS}", {}),
        (f"Surv(time, event) ~ {TERMS} + offset(w)", {}),
        (f"Surv(close, event) ~ {TERMS}", {"weights": "w"}),
        (f"Surv(entry, day, event) ~ {TERMS} + strata(arm)", {"ties": "breslow"}),
        (f"Surv(day, event) ~ {TERMS} + rare + skewed", {}),
        (f"Surv(day, event) ~ {TERMS} + I(x0 + x1)", {}),
    ],
)
def test_the_fit_is_that_of_newtons_method_on_plain_sums(monkeypatch, formula, options):
    quick = sf.coxph(formula, DATA, **options)
    tests = quick.tests["chisq"]
    for module in ("numerics.risk.risk_sets", "cox.likelihood.partial"):
        monkeypatch.setattr(f"survform.{module}.SPARSE_FROM", np.inf)
    plain = sf.coxph(formula, DATA, init=np.zeros(len(quick.params)), **options)
    assert_allclose(quick.params, plain.params, rtol=1e-9, atol=1e-12)
    assert_allclose(quick.bse, plain.bse, rtol=2e-9)
    assert_allclose(quick.llf, plain.llf, rtol=1e-13)
    assert_allclose(tests, plain.tests["chisq"], rtol=5e-9)


@pytest.mark.parametrize("time", ["day", "time"])
def test_the_information_of_all_the_rows_is_worked_out_once(monkeypatch, time):
    sizes, derivatives = [], PartialLikelihood.derivatives
    monkeypatch.setattr(
        PartialLikelihood,
        "derivatives",
        lambda self, at: sizes.append(len(self.exog)) or derivatives(self, at),
    )
    sf.coxph(f"Surv({time}, event) ~ {TERMS}", DATA)
    assert sizes.count(len(DATA)) == 1


def test_an_infinite_estimate_is_still_found():
    data = DATA.assign(safe=~DATA["event"] & (DATA["arm"] == 0))
    with pytest.warns(sf.ConvergenceWarning, match="safe"):
        sf.coxph(f"Surv(day, event) ~ {TERMS} + safe", data)


@pytest.mark.parametrize("terms", ["x0", TERMS, "x0 + ridge(x1, theta=1)"])
def test_an_outlier_that_the_sample_misses_does_not_spoil_the_start(terms):
    data, formula = DATA.assign(x0=DATA["x0"].mask(DATA.index == 3, 99_999)), f"Surv(day, event) ~ {terms}"
    fit = sf.coxph(formula, data)
    assert_allclose(fit.params, sf.coxph(formula, data, init=0 * fit.params).params, rtol=1e-7)


def test_dropping_an_aliased_column_from_the_start_cannot_overflow():
    formula, data = "Surv(day, event) ~ x0 + I(2 * x0)", DATA[:300]
    assert_allclose(sf.coxph(formula, data, init=[2000, -1000]).params, sf.coxph(formula, data).params)


def test_the_approach_reaches_the_top_of_a_quadratic_from_a_rough_inverse():
    information, top = np.array([[4.0, 1], [1, 3]]), np.array([1.0, -2])

    def slope(at):
        return -(at - top) @ information @ (at - top) / 2, information @ (top - at)

    start = np.zeros(2)
    assert_allclose(approach(slope, start, slope(start), np.diag([0.25, 0.3]), 1e-20), top, rtol=1e-8)
