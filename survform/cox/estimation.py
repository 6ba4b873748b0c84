"""From a partial likelihood to the record of a fit, wherever the rows lie."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DataError, listed
from ..numerics.arrays.types import Floats
from ..numerics.inference.covariance import finite_part, invert, quadratic_test, sandwich
from ..numerics.optimize import search
from ..numerics.optimize.objective import Objective
from ..results.inference.penalised import PenalisedRecord
from .record import AtStart, CoxRecord

Init = ArrayLike | Mapping[str, float] | None


class CoxProblem(Protocol):
    """A Cox model's rows, in memory or in partitions."""

    ties: str

    @property
    def _objective(self) -> Objective:
        """What is maximised."""

    @property
    def exog_names(self) -> list[str]:
        """The coefficients' names."""

    @property
    def _n_clusters(self) -> int | None:
        """The independent groups of rows if the variance is robust, and None otherwise."""

    def _score_variance(self, beta: Floats) -> Floats:
        """The middle of the sandwich."""


def estimate(
    model: CoxProblem, init: Any, max_iter: int, tol: float, guess: Floats | None = None
) -> CoxRecord:
    """Maximise the likelihood from ``init``, or from a better ``guess``, and warn if that fails."""
    start = read_init(init, model.exog_names)
    optimum = search.maximise(model._objective, start if guess is None else guess, max_iter, tol)
    optimum.report(model.exog_names)
    start[optimum.aliased] = 0
    return CoxRecord(
        params=np.where(optimum.aliased, np.nan, optimum.params),
        covariance=covariance_of(model, optimum.params, optimum.covariance),
        model_covariance=optimum.covariance,
        infinite=optimum.infinite,
        llf=optimum.loglik,
        init=start,
        converged=optimum.converged,
        iterations=optimum.iterations,
        ties=model.ties,
        robust=model._n_clusters is not None,
        n_clusters=model._n_clusters,
        effective_df=None if optimum.penalty is None else optimum.df(),
        penalised=PenalisedRecord.of(optimum.penalty, optimum.params, optimum.covariance),
    )


def covariance_of(model: CoxProblem, beta: Floats, inverse: Floats) -> Floats:
    """The ``inverse`` information, or the sandwich around it if the model's variance is robust."""
    if model._n_clusters is None:
        return inverse
    return np.where(np.isfinite(inverse), sandwich(finite_part(inverse), model._score_variance(beta)), np.inf)


def tests_at_start(model: CoxProblem, record: CoxRecord) -> AtStart:
    """What the global tests need of the model at ``init``."""
    with np.errstate(all="ignore"):
        point = model._objective.evaluate(record.init)
        null = model._objective.evaluate(0 * record.init) if record.init.any() else point
    inverse, aliased = invert(point.information, point.magnitude)
    robust, free = None, np.flatnonzero(~aliased)
    if record.robust:
        variance = model._score_variance(record.init)[np.ix_(free, free)]
        robust = quadratic_test(point.gradient[free], variance)[0]
    loglik = point.loglik + model._objective.cost(record.init)
    return AtStart(null.loglik, loglik, float(point.gradient @ inverse @ point.gradient), robust)


def read_init(init: Any, names: Sequence[str]) -> Floats:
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
