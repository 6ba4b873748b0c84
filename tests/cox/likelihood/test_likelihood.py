"""The likelihood kernels against sums written out risk set by risk set."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from survform.cox.likelihood.exact import ExactLikelihood
from survform.cox.likelihood.partial import PartialLikelihood
from survform.cox.likelihood.small import quickest
from survform.numerics.arrays import blocks
from survform.numerics.risk import sweep
from survform.numerics.risk.risk_sets import RiskSets


def direct(start, stop, event, strata, x, weights, eta, ties):
    loglik, gradient, information = 0.0, np.zeros(x.shape[1]), np.zeros((x.shape[1],) * 2)
    for stratum, time in set(zip(strata[event], stop[event], strict=True)):
        at_risk = np.flatnonzero((strata == stratum) & (start < time) & (stop >= time))
        fails = event[at_risk] & (stop[at_risk] == time)
        dead, d = at_risk[fails], fails.sum()
        loglik += weights[dead] @ eta[dead]
        gradient += weights[dead] @ x[dead]
        if ties == "exact":
            choices = np.array(list(combinations(at_risk, d)))
            terms = [(1.0, eta[choices].sum(axis=1), x[choices].sum(axis=1))]
        else:
            shares = [weights[at_risk] * (1 - fails * k / d * (ties == "efron")) for k in range(d)]
            terms = [(weights[dead].mean(), eta[at_risk] + np.log(share), x[at_risk]) for share in shares]
        for weight, score, rows in terms:
            chance = softmax(score)
            centred = rows - chance @ rows
            loglik -= weight * logsumexp(score)
            gradient -= weight * chance @ rows
            information += weight * (centred.T * chance) @ centred
    return loglik, gradient, information


def check(seed, n, ties, late, n_strata, drift=0.0):
    rng = np.random.default_rng(seed)
    stop = rng.integers(1, max(n // 3, 2), n).astype(float)
    start = stop - rng.integers(1, 6, n) if late else np.full(n, -1.0)
    event, strata, x = rng.random(n) < 0.6, np.arange(n) % n_strata, rng.normal(size=(n, 3))
    event[0] = True
    weights = np.ones(n) if ties == "exact" else rng.uniform(0.2, 3, n)
    offset, beta = rng.normal(size=n) + drift * (stop / stop.max() + strata), rng.normal(size=3)
    sets = RiskSets.of(start if late else None, stop, event, strata if n_strata > 1 else None)
    likelihood = PartialLikelihood(sets, x, weights, offset, ties == "efron")
    found = (ExactLikelihood.of(likelihood) if ties == "exact" else likelihood).evaluate(beta)
    expected = direct(start, stop, event, strata, x, weights, x @ beta + offset, ties)
    for ours, theirs in zip(found, expected, strict=False):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
    if ties == "exact":
        return
    kernel = quickest(likelihood)
    for at in (beta, 0 * beta):
        expected = direct(start, stop, event, strata, x, weights, x @ at + offset, ties)
        for ours, theirs in zip(kernel.evaluate(at), expected, strict=False):
            assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
    if not drift:
        # The gradient by a column for each row is its events less those expected.
        loglik, residuals, _ = direct(start, stop, event, strata, np.eye(n), weights, x @ beta + offset, ties)
        found = kernel.expected_at(x @ beta)
        assert_allclose([found[0], *found[1]], [loglik, *(weights * event - residuals)], atol=1e-9)


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.integers(3, 16),
    st.sampled_from(["efron", "breslow", "exact"]),
    st.booleans(),
    st.integers(1, 3),
)
def test_small_samples(seed, n, ties, late, n_strata):
    check(seed, n, ties, late, n_strata)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("n_strata", [1, 3, 40])
@pytest.mark.parametrize("drift", [0.0, 150.0, -150.0])
def test_blocks_and_risks_that_drift_by_many_orders_of_magnitude(monkeypatch, ties, late, n_strata, drift):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 30)
    monkeypatch.setattr(sweep, "SPARSE_FROM", 0)
    check(1, 120, ties, late, n_strata, drift)
