"""The array kernels against SciPy, closed forms and enumeration."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from survform.markov.hidden import HiddenLikelihood, Measurements
from survform.markov.likelihood import ExactTimesLikelihood, PanelLikelihood, Transitions
from survform.markov.recursion import NEVER, best_path, forward_backward
from survform.markov.structure import read_emissions, read_structure
from survform.numerics.exponential import Exponentials

GENERATORS = {
    "distinct": [[-0.5, 0.3, 0.2], [0.1, -0.9, 0.8], [0, 0, 0]],
    "repeated": [[-1, 1, 0], [0, -1, 1], [0, 0, 0]],
    "nearly repeated": [[-1, 1, 0], [0, -1 - 1e-9, 1 + 1e-9], [0, 0, 0]],
    "complex": [[-1, 1, 0], [0, -1, 1], [1, 0, -1]],
    "stiff": [[-900.01, 900, 0.01], [700, -700.001, 0.001], [0, 0, 0]],
}


def assert_agrees_with_scipy(generators, spans):
    weights = np.random.default_rng(0).random((*spans.shape, *generators.shape[1:]))
    ours = Exponentials(generators, spans)
    gradient = ours.pull_back(weights)
    for g, q in enumerate(generators):
        assert_allclose(ours.values[g], [linalg.expm(q * t) for t in spans[g]], atol=1e-11)
        parts = [t * linalg.expm_frechet(q.T * t, w)[1] for t, w in zip(spans[g], weights[g], strict=True)]
        assert_allclose(gradient[g], sum(parts), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", GENERATORS)
def test_exponential_and_its_derivative(name):
    assert_agrees_with_scipy(np.array([GENERATORS[name]], float), np.array([[0, 1e-3, 0.7, 2, 30]]))


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(2, 7), st.integers(1, 4), st.floats(1e-4, 20))
def test_exponential_of_any_generator(seed, k, width, longest):
    random = np.random.default_rng(seed)
    rates = random.lognormal(size=(3, k, k)) * (random.random((3, k, k)) < 0.6) * (1 - np.eye(k))
    rates[:, 0, 1] += 0.1
    assert_agrees_with_scipy(
        rates - rates.sum(2)[:, :, None] * np.eye(k), longest * random.random((3, width))
    )


@pytest.mark.parametrize("t", [1e-12, 1e-3, 1.9, 500])
def test_tiny_probabilities_keep_their_digits(t):
    chain = np.eye(12, k=1) - np.diag([1.0] * 11 + [0])
    values = Exponentials(chain[None], np.array([[t]])).values[0, 0, 0]
    assert_allclose(values[:11], stats.poisson.pmf(np.arange(11), t), rtol=1e-11)


@pytest.mark.parametrize("gap", [1, 300, 900])
@pytest.mark.parametrize("n", range(1, 8))
def test_recursions_equal_enumeration(n, gap):
    random = np.random.default_rng(n)
    # The wider gaps underflow in a recursion that only rescales.
    steps = random.normal(size=(3, 3, n)) - gap * (random.random((3, 3, n)) < 0.4)
    steps[2, 0] = NEVER
    steps[:, :, 0] = steps[0, :, 0]
    paths = np.array(list(product(range(3), repeat=n)))
    heights = steps[np.roll(paths, 1, axis=1), paths, np.arange(n)].sum(axis=1)
    loglik, pairs = forward_backward(steps)
    assert loglik.sum() == pytest.approx(special.logsumexp(heights), rel=1e-12)
    marginals = [special.softmax(heights) @ (paths == state) for state in range(3)]
    assert_allclose(pairs.sum(axis=0), marginals, atol=1e-11)
    assert best_path(steps).tolist() == paths[heights.argmax()].tolist()


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(2, 4), st.integers(1, 150), st.sampled_from([1, 10, 30, 60, 300]))
def test_long_contrary_histories_equal_the_plain_recursion(seed, k, n, gap):
    random = np.random.default_rng(seed)
    truth = random.integers(k, size=n // 10 + 1).repeat(10)[:n]
    shown = -gap * random.random((k, n)) * (truth != np.arange(k)[:, None])
    steps = np.where(np.tri(k).T > 0, -random.random((k, k)), NEVER)[:, :, None] + shown
    first = (np.arange(n) == 0) | (random.random(n) < 0.03)
    steps[:, :, first] = steps[0][:, first]
    forward, totals = np.zeros(k), []
    for row in range(n):
        forward = special.logsumexp(forward[:, None] + steps[:, :, row], axis=0) - np.log(k) * (row == 0)
        totals.append(special.logsumexp(forward))
    loglik, pairs = forward_backward(steps)
    last = np.roll(first, -1)
    assert_allclose(loglik.cumsum()[last], np.array(totals)[last], rtol=1e-11, atol=1e-11)
    assert_allclose(pairs[:, :, -1].sum(axis=0), special.softmax(forward), atol=1e-10)


def test_tied_paths_are_not_mixed():
    steps = np.repeat(np.where(np.eye(2, dtype=bool), NEVER, 0.0)[:, :, None], 9, axis=2)
    steps[:, :, 0] = 0
    assert (np.diff(best_path(steps)) != 0).all()


def likelihood_of(kind, name):
    random, n = np.random.default_rng(1), 40
    dies = name != "complex"
    structure, rates = read_structure(GENERATORS[name], 3 if dies else None)
    exog, spans = np.column_stack([np.ones(n), random.integers(3, size=n)]), random.integers(1, 9, n) / 3
    params, weights = np.append(np.log(rates), np.zeros(len(rates))), random.random(n) + 0.5
    if kind == "hidden":
        first = np.arange(n) % 5 == 0
        known = np.where(dies & (np.arange(n) % 10 == 9), 2, -1)
        emissions = read_emissions([(0, 1), (1, 1), 9 if dies else (2, 1)], "estimate", structure)
        data = Measurements(exog, spans, random.normal(size=n), known, first, weights[::5].repeat(5))
        extra = random.normal(size=3 * len(emissions.gaussian) - 1) / 2
        return HiddenLikelihood(structure, emissions, data), np.append(params, extra)
    way = random.integers(len(rates), size=n)
    origin = structure.origins[way]
    data = Transitions(
        exog, spans, origin, np.where(np.arange(n) % 2, origin, structure.targets[way]), weights
    )
    return (PanelLikelihood if kind == "panel" else ExactTimesLikelihood)(structure, data), params


@pytest.mark.parametrize("name", ["distinct", "repeated", "complex"])
@pytest.mark.parametrize("kind", ["panel", "exact", "hidden"])
def test_derivatives_equal_differences(kind, name):
    likelihood, params = likelihood_of(kind, name)
    steps = 1e-5 * np.eye(len(params))
    up, down = ([likelihood.evaluate(params + sign * step) for step in steps] for sign in (1, -1))
    slopes, bends = ([(a[i] - b[i]) / 2e-5 for a, b in zip(up, down, strict=True)] for i in (0, 1))
    assert_allclose(likelihood.evaluate(params)[1], slopes, rtol=1e-7, atol=1e-7)
    assert_allclose(-likelihood.information(params), bends, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("longest", [1, 2, 4, 5, 16])
def test_products_may_stop_at_the_longest_history(longest):
    random = np.random.default_rng(longest)
    lengths = np.append(random.integers(1, longest + 1, 40), longest)
    steps, first = 8 * random.normal(size=(3, 3, lengths.sum())), lengths.cumsum() - lengths
    steps[:, :, first] = steps[:1, :, first]
    (terms, pairs), (whole_terms, whole_pairs) = forward_backward(steps, longest), forward_backward(steps)
    np.testing.assert_allclose(np.add.reduceat(terms, first), np.add.reduceat(whole_terms, first), atol=1e-10)
    np.testing.assert_allclose(pairs, whole_pairs, atol=1e-12)
