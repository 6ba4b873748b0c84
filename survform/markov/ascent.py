"""Quasi-Newton ascent for likelihoods that are not concave, checked against the true curvature."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np

from ..errors import DataError
from ..numerics.arrays.blocks import progress
from ..numerics.arrays.types import Floats
from ..numerics.optimize.approach import bfgs_update
from ..numerics.optimize.line_search import line_search

#: The longest step in any parameter. Fast rates make a plateau, from which a long step would not return.
LONGEST_STEP = 1.5
#: The fit has settled when the next step, in standard errors, has a square below this.
TOL = 1e-11
#: Parameters have unit scale, so less information than this (a standard error of 100) is none.
FLAT = 1e-4
#: Flat directions are given this much information, which leaves their variances huge but finite.
FLOOR = 1e-8


class ScaledLikelihood(Protocol):
    """A log-likelihood of parameters that are all of about unit scale."""

    def evaluate(self, params: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""

    def information(self, params: Floats) -> Floats:
        """Minus the Hessian."""

    def terms(self, params: Floats) -> Floats:
        """A weighted term for each row; those of one subject add up to its log-likelihood."""


@dataclass(frozen=True)
class Maximum:
    """Where the ascent stopped; the columns of ``flat`` are the directions that the data leave open."""

    params: Floats
    loglik: float
    covariance: Floats
    flat: Floats
    settled: bool


def maximise(likelihood: ScaledLikelihood, start: Floats, curvature: Floats, max_iter: int) -> Maximum:
    """Maximise from ``start``, where the Hessian's diagonal is roughly −``curvature``."""
    params, covariance = start, np.diag(1 / curvature)
    for _ in range(4):
        path = islice(bfgs_path(likelihood, params, covariance), max_iter + 1)
        *steps, (params, loglik, gradient) = progress(path, "Fitting", max_iter)
        information = np.nan_to_num(likelihood.information(params), nan=0, posinf=0, neginf=0)
        values, vectors = np.linalg.eigh((information + information.T) / 2)
        covariance = vectors / np.maximum(np.abs(values), FLOOR) @ vectors.T
        level = FLAT + 1e-9 * values[-1]
        settled = gradient @ covariance @ gradient < 100 * TOL and values[0] > -level
        if settled or (max_iter := max_iter - len(steps)) <= 0:
            break
    return Maximum(params, loglik, covariance, vectors[:, np.abs(values) < level], bool(settled))


def highest(likelihood: ScaledLikelihood, starts: list[Floats]) -> Floats:
    """The most likely of ``starts``."""
    values = np.array([(loglik, gradient.sum()) for loglik, gradient in map(likelihood.evaluate, starts)])
    usable = np.isfinite(values).all(axis=1)
    if not usable.any():
        raise DataError(
            "The data have no probability at any starting value. Check that qmatrix and initial allow every "
            "subject's history, and look for extreme times and measurements."
        )
    return starts[np.where(usable, values[:, 0], -np.inf).argmax()]


def bfgs_path(
    likelihood: ScaledLikelihood, params: Floats, inverse: Floats, tol: float = TOL
) -> Iterator[tuple[Floats, float, Floats]]:
    """The parameters, log-likelihood and gradient at the start, and after each BFGS step until no more is gained."""
    here = likelihood.evaluate(params)
    while True:
        loglik, gradient = here
        yield params, loglik, gradient
        step = inverse @ gradient
        if not step @ gradient > tol:
            return
        step, noise = step * min(1, LONGEST_STEP / np.abs(step).max()), 1e-13 * (1 + abs(loglik))
        moved = line_search(
            likelihood.evaluate, params, here, step, noise=noise, shrink=1 / 3, tries=range(20)
        )
        if moved is None:
            return
        step, (params, here) = moved[0] - params, moved
        change = gradient - here[1]
        if step @ change > 0:
            inverse = bfgs_update(inverse, step, change)
        else:
            # The slope grew along the step, so a longer one is safe.
            inverse = inverse + np.outer(step, step) / (step @ gradient)
