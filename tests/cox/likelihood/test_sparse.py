"""A factor of many levels is held as a sparse matrix, and gives what its dense columns give."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import survform as sf
from survform.numerics.arrays.sparse_rows import SparseRows

TERMS = "year + sex + site"


def draw(n, levels):
    random = np.random.default_rng(n)
    x, site = random.normal(size=n), random.permutation(n) % levels
    time = random.exponential(100 * np.exp(-x / 2 - site % 3 / 3))
    return pd.DataFrame(
        {
            "time": time,
            "day": np.ceil(time),
            "entry": np.floor(time * random.uniform(0, 0.7, n)),
            "event": random.random(n) < 0.7,
            "x": x,
            "year": 1e6 + x,
            "sex": random.integers(2, size=n),
            "site": pd.Categorical(site),
            "region": site // 10,
            "arm": random.integers(3, size=n),
            "unit": random.integers(600, size=n),
            "w": random.uniform(0.5, 2, n),
        }
    )


DATA = draw(4000, 80)


def sparse_and_dense(monkeypatch, *arguments, **options):
    sparse = sf.coxph(*arguments, **options)
    assert isinstance(sparse.model._likelihood.exog, SparseRows)
    with monkeypatch.context() as patch:
        patch.setattr("survform.cox.matrix.is_sparse", lambda *_: False)
        return sparse, sf.coxph(*arguments, **options)


def same(found, expected):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (f"Surv(time, event) ~ {TERMS}", {}),
        (f"Surv(day, event) ~ {TERMS} + offset(w)", {}),
        (f"Surv(day, event) ~ {TERMS} + strata(arm)", {"ties": "breslow", "subset": "unit > 20"}),
        (f"Surv(entry, day, event) ~ {TERMS} + strata(arm)", {"weights": "w", "cluster": "unit"}),
        (f"Surv(entry, time, event) ~ {TERMS} + offset(30 * (entry > 100))", {}),
        ("Surv(day, event) ~ x * site + sex:site", {}),
        ("Surv(day, event) ~ region + site + x", {}),
        ("Surv(day, event) ~ ridge(x, theta = 50) + site", {}),
    ],
)
def test_fits_are_those_of_dense_columns(monkeypatch, formula, options):
    sparse, dense = sparse_and_dense(monkeypatch, formula, DATA, **options)
    for read in (
        lambda fit: fit.params,
        lambda fit: fit.cov_params(),
        lambda fit: fit.tests,
        lambda fit: [fit.llf, fit.concordance.estimate, fit.concordance.se],
        lambda fit: fit.predict(DATA[:5], se_fit=True),
        lambda fit: fit.predict_survival(DATA[:5], [20, 80]),
    ):
        same(read(sparse), read(dense))


def test_diagnostics_and_refits_are_those_of_dense_columns(monkeypatch):
    # From one start both take the same steps.
    formula = f"Surv(day, event) ~ {TERMS} + strata(arm)"
    sparse, dense = sparse_and_dense(monkeypatch, formula, DATA, init=np.zeros(81))
    smaller = sf.coxph("Surv(day, event) ~ site + strata(arm)", DATA)
    for read in (
        lambda fit: fit.model.exog,
        lambda fit: fit.predict(type="expected", se_fit=True),
        lambda fit: fit.residuals("dfbeta"),
        lambda fit: fit.residuals("scaledsch"),
        lambda fit: fit.zph().table,
        lambda fit: fit.anova(),
        lambda fit: sf.anova(smaller, fit),
        lambda fit: fit.survfit(DATA[:2]).to_frame().select_dtypes("number"),
        lambda fit: fit.standardize(DATA, "sex", times=[50]).to_frame().select_dtypes("number"),
    ):
        same(read(sparse), read(dense))


def test_a_level_without_events_is_named():
    with pytest.warns(sf.ConvergenceWarning, match="site7"):
        sf.coxph(f"Surv(day, event & site != 7) ~ {TERMS}", DATA)


def test_memory_does_not_grow_as_rows_times_levels(tmp_path):
    data = draw(60_000, 300)
    sf.coxph(f"Surv(day, event) ~ {TERMS}", DATA).save(tmp_path / "fit")
    tracemalloc.start()
    fit = sf.coxph(f"Surv(day, event) ~ {TERMS}", data)
    fit.summary(), fit.table(), fit.predict(data[:5]), fit.save(tmp_path / "fit")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 300 / 3


def test_a_tall_fit_measures_levels_from_the_reference():
    data = draw(270_000, 25)
    fit = sf.coxph("Surv(day, event) ~ site", data)
    assert fit.model._likelihood.sparse
    same(fit.predict(data[:50]), np.append(0, fit.params)[data.site[:50].astype(int)])
