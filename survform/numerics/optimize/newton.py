"""Newton's method for a log-likelihood, with step halving and aliased columns and infinite estimates."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ...errors import ConvergenceWarning, DataError, listed, warn
from ..arrays.blocks import progress
from ..arrays.types import Bools, Floats
from ..inference.covariance import invert

MAX_ITER = 100
TOL = 1e-9
#: Halvings of a step, over a whole fit.
_MOST_CUTS = 150


class Quadratic(NamedTuple):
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
    """Where Newton's method stopped. An aliased column has zeros in ``params`` and ``covariance``."""

    params: Floats
    covariance: Floats
    first: Quadratic
    last: Quadratic
    aliased: Bools
    infinite: Bools
    iterations: int
    settled: bool

    @property
    def converged(self) -> bool:
        """Whether a finite optimum was reached."""
        return self.settled and not self.infinite.any()

    def report(self, names: Sequence[str]) -> None:
        """Warn of infinite coefficients by name, or of a fit that stopped short."""
        if self.infinite.any():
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


def newton(
    evaluate: Callable[[Floats], Quadratic],
    start: Floats,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    unit: float = 1.0,
) -> Optimum:
    """Maximise a log-likelihood from ``start``, whose rows have the mean weight ``unit``.

    The fit has settled after a step that promised to gain less than ``tol`` in twice the log-likelihood,
    which is the step's squared length in standard errors. The rule is absolute, so that a rare level in a
    large sample is solved as exactly as the rest. ``evaluate`` may overflow: such a step is cut back.
    """
    _check_controls(max_iter, tol)
    with np.errstate(all="ignore"):
        params, last = start, evaluate(start)
        if not _is_finite(last):
            raise DataError(
                "The likelihood overflows at the starting values. Look for extreme values in init, the offset "
                "and the covariates, and rescale them."
            )
        covariance, step, aliased = _direction(last, None, unit)
        excluded = aliased if aliased.any() else None
        if excluded is not None and start[excluded].any():
            return newton(evaluate, np.where(excluded, 0.0, start), max_iter, tol, unit)
        first, flat, iterations = last._replace(detail=None), aliased, 0
        gain = float(step.dot(last.gradient))
        settled, cuts = bool(aliased.all()), iter(range(_MOST_CUTS))
        initial, previous, stalled = covariance, covariance, False
        for _ in progress(range(0 if settled else max_iter), "Newton steps"):
            moved = _advance(evaluate, params, step, last.loglik - 1e-12 * (unit + abs(last.loglik)), cuts)
            if moved is None:
                settled, stalled = gain < math.sqrt(tol) * unit, True
                break
            (params, last), iterations, promised = moved, iterations + 1, gain
            previous = covariance
            covariance, step, flat = _direction(last, excluded, unit)
            gain = float(step.dot(last.gradient))
            if settled := promised < tol * unit or (
                gain < tol * unit
                and _steady(previous.diagonal(), covariance.diagonal(), gain / promised, tol)
            ):
                break
        # At a finite optimum the next step vanishes; on the way to infinity it keeps its length.
        infinite = np.abs(step) > 1e-4 * np.abs(params)
        if not settled:
            # Stopped by overflow, a infinite has lost its information; a column that merely drifts has not.
            infinite &= stalled & (covariance.diagonal() > 100 * initial.diagonal())
        elif infinite.any():
            # A start that is already far out has little information, but each step still divides it by e.
            infinite &= (step**2 * first.information.diagonal() > 1e-6 * unit) | (
                covariance.diagonal() > 2 * previous.diagonal()
            )
    if settled and not infinite.any():
        # The last step is too small to move the likelihood or the information, so it needs no evaluation.
        params = params + step
    exhausted = np.flatnonzero(flat & ~aliased)
    covariance[exhausted, exhausted], infinite[exhausted] = np.inf, settled or stalled
    covariance = (covariance + covariance.T) / 2
    return Optimum(params, covariance, first, last, aliased, infinite, iterations, settled)


def _check_controls(max_iter: Any, tol: Any) -> None:
    if not isinstance(max_iter, Integral) or max_iter < 0:
        raise DataError(f"max_iter={max_iter!r} cannot be used. Give a whole number from 0.")
    if not isinstance(tol, Real) or not 0 < float(tol) < 1:
        raise DataError(f"tol={tol!r} cannot be used. Give a number between 0 and 1, such as {TOL}.")


def _steady(before: Floats, after: Floats, shrinkage: float, tol: float) -> bool:
    """Whether a step that promises ``shrinkage`` of the last one's gain would leave the variances as they are."""
    return bool((np.abs(after - before) * math.sqrt(abs(shrinkage)) <= tol * after).all())


def _is_finite(point: Quadratic) -> bool:
    return math.isfinite(point.loglik + point.information.sum())


def _advance(
    evaluate: Callable[[Floats], Quadratic], params: Floats, step: Floats, floor: float, cuts: Iterator[int]
) -> tuple[Floats, Quadratic] | None:
    """Take the step, halved until the log-likelihood is above ``floor``; None once the ``cuts`` are used up."""
    while True:
        moved = params + step
        point = evaluate(moved)
        if point.loglik >= floor and _is_finite(point):
            return moved, point
        if next(cuts, None) is None:
            return None
        step = step / 2


def _direction(point: Quadratic, excluded: Bools | None, unit: float) -> tuple[Floats, Floats, Bools]:
    """The inverse information, the Newton step, and the columns along which the likelihood is flat."""
    information = point.information
    if excluded is not None:
        information = information * np.outer(~excluded, ~excluded)
    covariance, flat = invert(information, point.magnitude)
    step = covariance.dot(point.gradient)
    if not flat.any():
        return covariance, step, flat
    # Far from the optimum the curvature can vanish while the slope does not. That column is not aliased.
    slope = point.gradient - point.information @ step
    size = np.abs(point.information.diagonal() if point.magnitude is None else point.magnitude)
    sloping = flat & (slope**2 > 1e-4 * unit * size) & (size > 0)
    if excluded is not None:
        sloping &= ~excluded
    return covariance, np.where(sloping, slope / size, step), flat & ~sloping
