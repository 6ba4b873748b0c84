"""From a partial likelihood to the record of a fit, wherever the rows lie."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ..errors import DataError, listed
from ..numerics.arrays import Floats
from ..numerics.covariance import finite_part, invert, quadratic_test
from ..numerics.newton import Evaluation, newton
from .record import CoxRecord


class Objective(Protocol):
    """A Cox model's rows, in memory or in partitions."""

    ties: str
    #: The rows' mean weight.
    unit: float

    @property
    def exog_names(self) -> list[str]:
        """The coefficients' names."""

    @property
    def n_clusters(self) -> int | None:
        """The independent groups of rows if the variance is robust, and None otherwise."""

    def evaluate(self, beta: Floats) -> Evaluation:
        """The log-likelihood, gradient and information."""

    def score_variance(self, beta: Floats) -> Floats:
        """The middle of the sandwich."""


def estimate(model: Objective, init: Any, max_iter: int, tol: float) -> CoxRecord:
    """Maximise the likelihood from ``init``, and warn if that fails."""
    start = _read_init(init, model.exog_names)
    optimum = newton(model.evaluate, start, max_iter, tol, model.unit)
    optimum.report(model.exog_names)
    start[optimum.aliased] = 0
    covariance = optimum.covariance
    if model.n_clusters is not None:
        bread = finite_part(covariance)
        sandwich = bread @ model.score_variance(optimum.params) @ bread
        covariance = np.where(np.isfinite(covariance), (sandwich + sandwich.T) / 2, np.inf)
    return CoxRecord(
        params=np.where(optimum.aliased, np.nan, optimum.params),
        covariance=covariance,
        model_covariance=optimum.covariance,
        runaway=optimum.runaway,
        llf=optimum.last.loglik,
        llnull=optimum.first.loglik if not start.any() else model.evaluate(0 * start).loglik,
        init=start,
        llinit=optimum.first.loglik,
        score=optimum.score,
        converged=optimum.converged,
        iterations=optimum.iterations,
        ties=model.ties,
        robust=model.n_clusters is not None,
        n_clusters=model.n_clusters,
    )


def robust_score(model: Objective, record: CoxRecord) -> float | None:
    """The score statistic at the start with the sandwich's variance of the score, if the fit is robust."""
    if not record.robust:
        return None
    point = model.evaluate(record.init)
    free = np.flatnonzero(~invert(point.information, point.magnitude)[1])
    return quadratic_test(point.gradient[free], model.score_variance(record.init)[np.ix_(free, free)])[0]


def _read_init(init: Any, names: Sequence[str]) -> Floats:
    """The starting coefficients. A Series or a mapping is read by name."""
    if init is None:
        return np.zeros(len(names))
    labels = list(init.keys()) if hasattr(init, "keys") else []
    if any(isinstance(label, str) for label in labels):
        init = [init[name] for name in names] if set(labels) == set(names) else labels
    values = np.atleast_1d(init)
    if values.shape != (len(names),) or values.dtype.kind not in "iuf" or np.isinf(values).any():
        raise DataError(f"init must give a number for each of {listed(names)}, but has {listed(values)}.")
    # An earlier fit's aliased coefficients are NaN, and stood for zero.
    return np.nan_to_num(values.astype(float))
