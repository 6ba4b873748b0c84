"""Automatic starts for hidden states, against the maximum that is reached from the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import survform as sf
from survform.markov import search

TWO = np.array([[-0.3, 0.3], [0.15, -0.15]])


def draw(n, rates, **options):
    return sf.simulate.hidden_markov(n, transition=sf.simulate.transition_matrix(rates), **options)


def fit(frame, rates, emissions="gaussian", **options):
    return sf.msm("y ~ time", frame, subject="id", qmatrix=rates > 0, emissions=emissions, **options)


def hard_problem(seed):
    """Three states with unequal spreads, whose means overlap and are in no order."""
    random = np.random.default_rng(seed)
    rates = (np.eye(3, k=1) + np.eye(3, k=-1)) * np.exp(random.uniform(-2.5, -0.7, (3, 3)))
    rates -= np.diag(rates.sum(axis=1))
    means, sds = random.permutation(random.uniform(0.3, 3, 3).cumsum()), np.exp(random.uniform(-0.8, 0.6, 3))
    return draw(100, rates, means=means, sds=sds, seed=random), rates


@pytest.mark.parametrize("seed", [17, 25, 28])
def test_the_search_gets_as_high_as_a_start_at_the_truth(seed):
    frame, rates = hard_problem(seed)
    assert fit(frame, rates, initial=1).llf > fit(frame, rates, frame.attrs["truth"]).llf - 1e-6


def test_thinning_keeps_a_rare_state():
    frame = sf.simulate.hidden_markov(
        2000, transition=[[0.999, 0.001], [0.5, 0.5]], means=[0, 5], sds=1, seed=3
    )
    assert fit(frame, TWO).llf == pytest.approx(fit(frame, TWO, frame.attrs["truth"]).llf, abs=1e-6)


def test_a_mixed_start_is_noticed_and_states_ascend():
    frame = draw(150, TWO, means=[3, 0], sds=1, initial=[0.4, 0.6], seed=1).eval("arm = id % 2")
    found = fit(frame, TWO, covariates="~ arm")
    known = fit(frame, TWO, [(0, 1), (3, 1)], initial="estimate", covariates="~ arm")
    assert_allclose(found.params, known.params, atol=2e-5)
    assert found.initial[1] == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize(("rates", "share"), [(TWO, 0.6), (TWO, 1), (np.array([[-0.3, 0.3], [0, 0]]), 0.6)])
def test_a_mixed_start_is_noticed_from_given_emissions(rates, share):
    frame = draw(300, rates, means=[0, 2], sds=[1, 0.6], initial=[1 - share, share], seed=1)
    found = fit(frame, rates, [(0, 1), (3, 1)])
    table = found.emissions()
    assert found.converged
    assert (np.abs(table["estimate"] - [0, 2, 1, 0.6]) < 3 * table["se"]).all()
    assert found.initial[2] == pytest.approx(share, abs=0.08)


def test_a_given_first_state_keeps_the_order_of_the_given_means():
    frame = draw(100, TWO, means=[3, 0], sds=1, seed=2)
    with pytest.warns(sf.ConvergenceWarning, match="Your order was kept"):
        means = fit(frame, TWO, [(0, 1), (3, 1)], initial=1).emissions().loc["mean", "estimate"]
    assert means[1] < means[2]


def test_the_search_rescues_a_poor_start_beside_a_marked_state():
    rates = np.array([[-0.35, 0.3, 0.05], [0, -0.2, 0.2], [0, 0, 0]])
    frame = draw(150, rates, means=[3, 0, 0], sds=1, seed=4)
    frame["y"] = frame.y.mask(frame.state == 3, 999)
    with pytest.warns(sf.ConvergenceWarning, match="That fit is the one returned"):
        found = fit(frame, rates, [(0, 1), (3, 1), 999])
    assert_allclose(found.emissions().loc["mean", "estimate"], [3, 0], atol=0.2)
    assert_allclose(found.params[:7], fit(frame, rates, [(3, 1), (0, 1), 999]).params, atol=2e-5)


def test_a_common_start_is_kept_and_long_data_are_thinned(monkeypatch):
    frame = draw(150, TWO, means=[3, 0], sds=1, seed=2)
    monkeypatch.setattr(search, "SEARCH_ROWS", 75)
    assert_allclose(fit(frame, TWO).params, fit(frame, TWO, frame.attrs["truth"]).params, atol=2e-5)
