"""What a regression maximises, its log-likelihood less any penalty. Every fit and refit goes through here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...errors import ConvergenceWarning, DataError, listed, warn
from ..arrays.types import Bools, Floats
from ..inference.covariance import finite_part
from .newton import MAX_ITER, TOL, Quadratic, newton
from .penalty import Penalty
from .separation import infinite_estimates


@dataclass(frozen=True)
class Optimum:
    """Where the search stopped. An aliased column has zeros in ``params`` and ``covariance``.

    ``loglik`` leaves the penalty out; ``information`` and its inverse ``covariance`` include it.
    """

    params: Floats
    loglik: float
    information: Floats
    covariance: Floats
    penalty: Penalty | None
    aliased: Bools
    infinite: Bools
    iterations: int
    settled: bool

    @property
    def converged(self) -> bool:
        """Whether a finite optimum was reached."""
        return self.settled and not np.count_nonzero(self.infinite)

    def df(self, basis: Floats | None = None) -> float:
        """The effective number of parameters, once ``basis`` has turned them into those that are reported."""
        if self.penalty is None:
            return int((~self.aliased).sum())
        covariance = finite_part(self.covariance)
        return sum(
            self.penalty.term_df(covariance if basis is None else basis @ covariance @ basis.T).values()
        )

    def report(self, names: Sequence[str]) -> None:
        """Warn of infinite estimates by name, or of a fit that stopped short."""
        if np.count_nonzero(self.infinite):
            outcome = (
                "the estimate is infinite, and its standard error and Wald test mean nothing. Often a group has "
                "no events; merge or drop it."
                if self.settled
                else "the estimate is infinite or too large to compute, so the fit did not converge, and no "
                "estimate or test can be trusted. The outcome is predicted almost perfectly; drop or coarsen a column."
            )
            warn(
                "The likelihood keeps rising as the coefficient of "
                f"{listed(compress(names, self.infinite))} grows: {outcome}",
                ConvergenceWarning,
            )
        elif not self.settled and self.iterations:
            warn(
                f"The fit did not converge in {self.iterations} iterations. Look for extreme values, for "
                "columns that predict the outcome perfectly or drift far over time, or raise max_iter.",
                ConvergenceWarning,
            )


@dataclass(frozen=True)
class Objective:
    """A ``likelihood``, whose ``evaluate`` gives a `Quadratic` and whose rows have the mean weight ``unit``."""

    likelihood: Any
    penalty: Penalty | None = None
    unit: float = 1.0

    def evaluate(self, params: Floats) -> Quadratic:
        """The penalised log-likelihood with its derivatives; NaN where any of them overflows."""
        return self.penalised(self.unpenalised(params), params)

    def penalised(self, point: Quadratic, params: Floats) -> Quadratic:
        """The likelihood's ``point`` at ``params``, less the penalty."""
        if not math.isfinite(point.information.sum()):
            return point._replace(loglik=math.nan)
        if self.penalty is None:
            return point
        matrix, loglik = self.penalty.matrix, point.loglik - self.cost(params)
        magnitude = None if point.magnitude is None else point.magnitude + matrix.diagonal()
        gradient = point.gradient + self.penalty.tilt - matrix @ params
        return Quadratic(loglik, gradient, point.information + matrix, magnitude)

    def unpenalised(self, params: Floats) -> Quadratic:
        """The log-likelihood with its derivatives."""
        return self.likelihood.evaluate(params)

    def cost(self, params: Floats) -> float:
        """What the penalty takes from the log-likelihood."""
        penalty = self.penalty
        return 0.0 if penalty is None else float(params @ (penalty.matrix @ params / 2 - penalty.tilt))

    @np.errstate(all="ignore")
    def maximise(
        self, start: Floats, max_iter: int = MAX_ITER, tol: float = TOL, first: Quadratic | None = None
    ) -> Optimum:
        """Run Newton's method, and look for infinite estimates. ``first`` is the value at ``start``, if known."""
        check_controls(max_iter, tol)
        negligible = getattr(self.likelihood, "is_negligible", None)
        path = newton(
            self.evaluate, start, first or self.evaluate(start), max_iter, tol, self.unit, negligible
        )
        (params, point, covariance, step, flat), aliased = path.last, path.first.flat
        covariance, infinite = np.asarray(covariance), infinite_estimates(path, self.unit)
        if path.settled and not np.count_nonzero(infinite):
            # The last step is too small to move the objective or the information, so it needs no evaluation.
            params = params + step
        # A column that has lost all its information on the way has gone as far as floating point allows.
        if np.count_nonzero(flat):
            lost = np.flatnonzero(flat & ~aliased)
            covariance[lost, lost], infinite[lost] = np.inf, path.settled or path.stalled
        return Optimum(
            params=params,
            loglik=point.loglik + self.cost(params),
            information=np.asarray(point.information),
            covariance=(covariance + covariance.T) / 2,
            penalty=self.penalty,
            aliased=aliased,
            infinite=infinite,
            iterations=path.iterations,
            settled=path.settled,
        )


def check_controls(max_iter: Any, tol: Any) -> None:
    """Refuse limits that no search could keep."""
    if not isinstance(max_iter, Integral) or max_iter < 0:
        raise DataError(f"max_iter={max_iter!r} cannot be used. Give a whole number from 0.")
    if not isinstance(tol, Real) or not 0 < float(tol) < 1:
        raise DataError(f"tol={tol!r} cannot be used. Give a number between 0 and 1, such as {TOL}.")
