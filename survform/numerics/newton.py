"""Newton's method for a log-likelihood, with step halving and aliased and runaway columns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ..errors import ConvergenceWarning, DataError, listed, warn
from .arrays import Bools, Floats
from .blocks import progress
from .covariance import invert

MAX_ITER = 100
TOL = 1e-9


class Evaluation(NamedTuple):
    """A log-likelihood with its gradient and information at one point.

    ``magnitude`` is as in :func:`invert`; ``detail`` is whatever else the caller wants back from the optimum.
    """

    loglik: float
    gradient: Floats
    information: Floats
    magnitude: Floats | None = None
    detail: Any = None


@dataclass(frozen=True)
class Optimum:
    """Where Newton's method stopped. An aliased column keeps its start, and has zeros in ``covariance``."""

    params: Floats
    covariance: Floats
    first: Evaluation
    #: The score statistic at the start.
    score: float
    last: Evaluation
    aliased: Bools
    runaway: Bools
    iterations: int
    settled: bool

    @property
    def converged(self) -> bool:
        """Whether a finite optimum was reached."""
        return self.settled and not self.runaway.any()

    def report(self, names: Sequence[str]) -> None:
        """Warn of runaway coefficients by name, or of a fit that stopped short."""
        if self.runaway.any():
            warn(
                f"The likelihood keeps rising as the coefficient of "
                f"{listed(names[j] for j in np.flatnonzero(self.runaway))} grows: the estimate is infinite, and "
                "its standard error and Wald test mean nothing. Often a group has no events; merge or drop it.",
                ConvergenceWarning,
            )
        elif not self.settled and self.iterations:
            warn(
                f"The fit did not converge in {self.iterations} iterations. Raise max_iter, or look for "
                "extreme values and for columns that predict the outcome perfectly.",
                ConvergenceWarning,
            )


def newton(
    evaluate: Callable[[Floats], Evaluation], start: Floats, max_iter: int = MAX_ITER, tol: float = TOL
) -> Optimum:
    """Maximise a log-likelihood from ``start``.

    The fit has settled after a step that promised to gain less than ``tol`` in twice the log-likelihood,
    which is the step's squared length in standard errors. The rule is absolute, so that a rare level in a
    large sample is solved as exactly as the rest. ``evaluate`` may overflow: such a step is cut back.
    """
    _check_controls(max_iter, tol)
    with np.errstate(all="ignore"):
        params, first = start, evaluate(start)
        if not _is_finite(first):
            raise DataError(
                "The likelihood overflows at the starting values. Look for extreme values in init, the offset "
                "and the covariates, and rescale them."
            )
        covariance, aliased = invert(first.information, first.magnitude)
        last, flat, iterations = first, aliased, 0
        first = first._replace(detail=None)
        step = covariance @ last.gradient
        gain, settled = float(step @ last.gradient), bool(aliased.all())
        score = gain
        for _ in progress(range(0 if settled else max_iter), "Newton steps"):
            moved = _advance(evaluate, params, step, last.loglik)
            if moved is None:
                settled = gain < math.sqrt(tol)
                break
            (params, last), iterations, promised = moved, iterations + 1, gain
            covariance, flat = _invert_free(last, aliased)
            step = covariance @ last.gradient
            gain = float(step @ last.gradient)
            if settled := promised < tol or gain < tol * 1e-7:
                break
        # At a finite optimum the next step vanishes; on the way to infinity it keeps its length.
        moving = (np.abs(step) > 1e-4 * np.abs(params)) & (step**2 * first.information.diagonal() > 1e-6)
    exhausted = flat & ~aliased
    if exhausted.any():
        covariance[exhausted, exhausted] = np.inf
    return Optimum(
        params, covariance, first, score, last, aliased, moving & settled | exhausted, iterations, settled
    )


def _check_controls(max_iter: int, tol: float) -> None:
    if not isinstance(max_iter, Integral) or max_iter < 0:
        raise DataError(f"max_iter={max_iter!r} cannot be used. Give a whole number from 0.")
    if not isinstance(tol, Real) or not 0 < tol < 1:
        raise DataError(f"tol={tol!r} cannot be used. Give a number between 0 and 1, such as {TOL}.")


def _is_finite(point: Evaluation) -> bool:
    return math.isfinite(point.loglik + point.information.sum())


def _advance(
    evaluate: Callable[[Floats], Evaluation], params: Floats, step: Floats, loglik: float
) -> tuple[Floats, Evaluation] | None:
    """Take the step, halved until the log-likelihood does not fall by more than its round-off."""
    for _ in range(60):
        point = evaluate(params + step)
        if _is_finite(point) and point.loglik >= loglik - 1e-12 * (1 + abs(loglik)):
            return params + step, point
        step = step / 2
    return None


def _invert_free(point: Evaluation, aliased: Bools) -> tuple[Floats, Bools]:
    """Invert the information, keeping out the columns that were aliased at the start."""
    information = point.information
    if aliased.any():
        information = information * np.outer(~aliased, ~aliased)
    return invert(information, point.magnitude)
