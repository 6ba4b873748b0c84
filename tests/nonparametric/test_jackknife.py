"""The robust variances against their definition: derivatives by the weights, taken numerically."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import survform as sf
from survform.nonparametric.aalen_johansen import AalenJohansen
from survform.nonparametric.kaplan_meier import ProductLimit
from survform.nonparametric.survfit_rows import CurveRows
from survform.numerics.arrays.matrix_products import range_products

ROWS = 24


def draw(seed, late, clustered):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 4, ROWS) * (rng.random(ROWS) < 0.5) * float(late)
    start[:2] = 0
    return CurveRows(
        time=start + rng.integers(1, 7, ROWS),
        event=rng.random(ROWS) < 0.7,
        start=start if late else None,
        weights=rng.uniform(0.5, 2, ROWS),
        groups=np.arange(ROWS) % 2,
        clusters=rng.integers(0, 5, ROWS) if clustered else None,
        source=rng.integers(0, 2, ROWS),
        target=rng.integers(0, 3, ROWS),
    )


def jackknife(estimate, sample):
    clusters = np.arange(ROWS) if sample.clusters is None else sample.clusters
    total = 0
    for cluster in np.unique(clusters):
        nudge = 1e-5 * sample.weights * (clusters == cluster)
        up, down = (estimate(replace(sample, weights=sample.weights + sign * nudge)) for sign in (1, -1))
        total = total + ((up - down) / 2e-5) ** 2
    return np.sqrt(total)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.sampled_from([1, 2]), st.sampled_from([1, 2]))
def test_single_event_errors(seed, late, clustered, stype, ctype):
    def estimate(sample):
        fit = ProductLimit(sample, stype, ctype, robust=False)
        return np.array([fit.estimates()["survival"], fit.cumhaz])

    sample = draw(seed, late, clustered)
    fit = ProductLimit(sample, stype, ctype, robust=True)
    assert_allclose([fit.estimates()["std_err"], fit.cumhaz_se], jackknife(estimate, sample), atol=1e-7)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
@pytest.mark.parametrize("n_states", [3, 12])
def test_multi_state_errors(n_states, seed, late, clustered):
    sample = draw(seed, late, clustered)
    if n_states > 3:
        # A tree, whose branches are worked out apart.
        target = np.random.default_rng(seed).permutation(ROWS) % (n_states - 1) + 1
        sample = replace(sample, source=(target - 1) // 3, target=target)
    founders = sample.start == 0 if late else np.ones(ROWS, bool)
    fit = AalenJohansen(sample, n_states, founders)
    assert_allclose(fit.estimates()["pstate"], fit.probability[fit.events.step], atol=1e-14)
    widths = np.random.default_rng(seed).random(len(fit.events))

    def estimate(sample):
        refit = AalenJohansen(sample, n_states, founders)
        area = np.add.reduceat(widths[:, None] * refit.probability, refit.events.starts)
        return np.concatenate([refit.probability[refit.events.step], refit.cumhaz, area], axis=None)

    found = np.concatenate(
        [
            fit.estimates()["std_err"],
            fit.cumhaz_se,
            np.sqrt(sample.cluster_squares(fit.area_influence(widths))),
        ],
        axis=None,
    )
    assert_allclose(found, jackknife(estimate, sample), atol=1e-7)


def test_many_causes_take_memory_in_proportion_to_their_curves():
    rng, n = np.random.default_rng(1), 2000
    data = {"time": rng.exponential(size=n), "cause": pd.Categorical(rng.integers(0, 61, n))}
    plain = sf.survfit("Surv(time, cause) ~ 1", data)
    plain.rmst(1)
    tracemalloc.start()
    late = sf.survfit("Surv(0 * time, time, cause) ~ 1", data, id=np.arange(n), p0="(s0)")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * late.pstate.nbytes
    assert_allclose([late.pstate, late.std_err], [plain.pstate, plain.std_err], atol=1e-9)


@pytest.mark.parametrize("length", [1, 2, 7, 8, 19])
def test_range_products_equal_plain_products(length):
    steps = np.random.default_rng(length).random((length, 3, 3))
    first, last = np.triu_indices(length)
    plain = [np.linalg.multi_dot([np.eye(3), *steps[a : b + 1]]) for a, b in zip(first, last, strict=True)]
    assert_allclose(range_products(steps, first, last), plain)
