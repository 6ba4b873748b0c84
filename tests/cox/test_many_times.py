"""What a large fit does in place of a sum over every tied event, and of a table of all event times."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import survform as sf
from survform.cox.diagnostics import sandwich
from survform.cox.likelihood.ties import Ties
from survform.numerics.arrays import blocks
from survform.numerics.risk import sweep


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_efrons_terms_are_the_sums_over_every_event(seed):
    rng = np.random.default_rng(seed)
    count = np.append([1, 2, 3, 4, 5, 7, 40, 300], rng.integers(2, 5000, 20))
    total = rng.uniform(1, 100, len(count))
    share = np.append(rng.choice([1, 1 - 1e-9, 0.5, 1e-3], 8), 10 ** rng.uniform(-6, -0.2, 20))
    ties = Ties(count, count * 1.0, True)
    assert ties._nodes(total, share * total)[0].weight is not None
    terms, logs = ties.terms(total, share * total), 0.0
    for time, d in enumerate(count):
        f = np.arange(d) / d
        left = 1 - f * (share * total / total)[time]
        logs += math.fsum(np.log(left * total[time]))
        sums = [1 / left / total[time], f / left / total[time], left**-2, f / left**2, f**2 / left**2]
        found = [term[time] for term in (terms.hazard, terms.correction, *terms.squares())]
        # The terms in f are multiplied by the failing rows' sums, so they count in proportion to the share.
        errors = np.array(found) - [math.fsum(part) for part in sums]
        scale = np.array([found[0]] * 2 + [found[2]] * 3) / share[time] ** np.array([0, 1, 0, 1, 2])
        assert (np.abs(errors) < 2e-13 * scale).all()
    assert_allclose(terms.log_total, logs, rtol=1e-14)


def test_a_large_risk_set_may_fail_whole():
    count, total = np.array([20_000, 3]), np.array([1e12, 1e9])
    terms = Ties(count, count * 1.0, True).terms(total, np.array([1e9, 1e9]))
    assert_allclose(terms.hazard[1], (1 + 3 / 2 + 3) / 1e9)


def draw(n=600, p=3):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(p, n))
    time = rng.exponential(100 * np.exp(-x[0] / 2))
    columns = {"time": time, "day": np.ceil(4 * time) / 4, "entry": time * rng.uniform(-0.3, 0.8, n).clip(0)}
    columns |= {"event": rng.random(n) < 0.7, "w": rng.uniform(0.5, 2, n), "copies": rng.integers(1, 4, n)}
    columns |= {"unit": rng.integers(n // 5, size=n), "arm": rng.integers(3, size=n), "row": np.arange(n)}
    return pd.DataFrame({f"x{j}": x[j] for j in range(p)} | columns)


@pytest.mark.parametrize("strata", ["", " + strata(arm)", " + strata(unit)"])
@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("time, event", {"robust": True}),
        ("day, event", {"weights": "w"}),
        ("day, event", {"weights": "copies", "weight_type": "frequency", "robust": True}),
        ("day, event", {"cluster": "unit", "ties": "breslow"}),
        ("entry, day, event", {"cluster": "unit", "weights": "w"}),
        ("entry, time, event", {"id": "row", "robust": True}),
    ],
)
def test_a_sandwich_by_blocks_of_times_is_that_of_the_whole_table(monkeypatch, response, options, strata):
    formula, data = f"Surv({response}) ~ x0 + x1 + x2{strata}", draw()
    whole = sf.coxph(formula, data, **options)
    expected = whole.cov_params(), whole.tests["chisq"]
    for module, name, value in [
        (blocks, "BLOCK_SIZE", 96),
        (sandwich, "BLOCK_SIZE", 96),
        (sweep, "SPARSE_FROM", 0),
    ]:
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(sandwich.residuals, "score", None)
    fit = sf.coxph(formula, data, **options)
    assert_allclose(fit.cov_params(), expected[0], rtol=1e-6)
    assert_allclose(fit.tests["chisq"], expected[1], rtol=1e-6)


def test_a_sandwich_keeps_its_digits_when_the_risks_drift(monkeypatch):
    formula, data = "Surv(entry, time, event) ~ x0 + x1 + x2 + offset(entry / 3)", draw()
    expected = sf.coxph(formula, data, cluster="unit").cov_params()
    for module, name, value in [
        (blocks, "BLOCK_SIZE", 96),
        (sandwich, "BLOCK_SIZE", 96),
        (sweep, "SPARSE_FROM", 0),
    ]:
        monkeypatch.setattr(module, name, value)
    assert_allclose(sf.coxph(formula, data, cluster="unit").cov_params(), expected, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"robust": True}])
@pytest.mark.parametrize("time", ["ceiling(time)", "time"])
def test_a_fit_with_its_summary_peaks_within_twice_its_design_matrix(monkeypatch, time, options):
    # Smaller blocks stand for more rows.
    for name in ("arrays.blocks.BLOCK_SIZE", "concordance.wavelet._STRETCH", "concordance.wavelet._BATCH"):
        monkeypatch.setattr(f"survform.numerics.{name}", 2**14 if "SIZE" in name else 2**12)
    monkeypatch.setenv("SURVFORM_THREADS", "1")
    formula = f"Surv({time}, event) ~ " + " + ".join(f"x{j}" for j in range(20))
    data = draw(60_000, 20)
    str(sf.coxph(formula, data[:3000], **options).summary())
    tracemalloc.start()
    str(sf.coxph(formula, data, **options).summary())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * 20 * len(data)
