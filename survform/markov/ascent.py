"""Quasi-Newton ascent for likelihoods that are not concave, checked against the true curvature."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.blocks import progress

#: The longest step in any parameter. Fast rates make a plateau, from which a long step would not return.
LONGEST_STEP = 1.5
#: The fit has settled when the next step, in standard errors, has a square below this.
TOL = 1e-11
#: Parameters have unit scale, so less information than this (a standard error of 100) is none.
FLAT = 1e-4
#: Flat directions are given this much information, which leaves their variances huge but finite.
FLOOR = 1e-8


class Likelihood(Protocol):
    """A log-likelihood of parameters that are all of about unit scale."""

    def evaluate(self, params: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""

    def information(self, params: Floats) -> Floats:
        """Minus the Hessian."""


@dataclass(frozen=True)
class Summit:
    """Where the ascent stopped; the columns of ``flat`` are the directions that the data leave open."""

    params: Floats
    loglik: float
    covariance: Floats
    flat: Floats
    settled: bool


def maximise(likelihood: Likelihood, start: Floats, curvature: Floats, max_iter: int) -> Summit:
    """Climb from ``start``, where the Hessian's diagonal is roughly −``curvature``."""
    params, covariance = start, np.diag(1 / curvature)
    for _ in range(4):
        params, loglik, gradient, steps = climb(likelihood, params, covariance, max_iter)
        information = np.nan_to_num(likelihood.information(params), nan=0, posinf=0, neginf=0)
        values, vectors = np.linalg.eigh((information + information.T) / 2)
        covariance = vectors / np.maximum(np.abs(values), FLOOR) @ vectors.T
        level = FLAT + 1e-9 * values[-1]
        settled = gradient @ covariance @ gradient < 100 * TOL and values[0] > -level
        if settled or (max_iter := max_iter - steps) <= 0:
            break
    return Summit(params, loglik, covariance, vectors[:, np.abs(values) < level], bool(settled))


def climb(
    likelihood: Likelihood, params: Floats, inverse: Floats, max_iter: int, tol: float = TOL
) -> tuple[Floats, float, Floats, int]:
    """BFGS steps; returns the parameters, log-likelihood and gradient at the end, and the number of steps."""
    loglik, gradient = likelihood.evaluate(params)
    for done in progress(range(max_iter), "Fitting", max_iter):
        step = inverse @ gradient
        moved = _advance(likelihood, params, step, loglik, gradient) if step @ gradient > tol else None
        if moved is None:
            return params, loglik, gradient, done
        step, change = moved[0] - params, gradient - moved[2]
        params, loglik, gradient = moved
        if (bend := step @ change) > 0:
            turn = np.eye(len(step)) - np.outer(step, change) / bend
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / bend
        else:
            # The slope grew along the step, so a longer one is safe.
            inverse = inverse + np.outer(step, step) / (step @ (gradient + change))
    return params, loglik, gradient, max_iter


def _advance(
    likelihood: Likelihood, params: Floats, step: Floats, loglik: float, gradient: Floats
) -> tuple[Floats, float, Floats] | None:
    """Take the step, shortened until it gains a share of what it promised, up to round-off."""
    step = step * min(1, LONGEST_STEP / np.abs(step).max())
    for _ in range(20):
        value, slope = likelihood.evaluate(params + step)
        gain = value - loglik + 1e-13 * (1 + abs(loglik))
        if np.isfinite(value + slope.sum()) and gain >= 1e-4 * (step @ gradient):
            return params + step, value, slope
        step = step / 3
    return None
