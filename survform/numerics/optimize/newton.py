"""Newton's method for a log-likelihood, with step halving and aliased columns."""

import math
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...errors import DataError
from ..arrays.blocks import progress
from ..arrays.types import Bools, Floats
from ..inference.covariance import invert
from .line_search import line_search

MAX_ITER = 100
TOL = 1e-9
#: Halvings of a step, over a whole fit.
_MOST_CUTS = 150


class Quadratic(NamedTuple):
    """A log-likelihood with its gradient and information at one point. ``magnitude`` is as in :func:`invert`."""

    loglik: float
    gradient: Floats
    information: Floats
    magnitude: Floats | None = None


class Iterate(NamedTuple):
    """Parameters with the inverse information and the next step there, and the columns that have no information."""

    params: Floats
    point: Quadratic
    covariance: Floats
    step: Floats
    flat: Bools


class NewtonPath(NamedTuple):
    """The first and the last two iterates. The search has ``stalled`` if it could take no further step."""

    first: Iterate
    previous: Iterate
    last: Iterate
    iterations: int
    settled: bool
    stalled: bool


def newton(
    evaluate: Callable[[Floats], Quadratic],
    start: Floats,
    point: Quadratic,
    max_iter: int,
    tol: float,
    unit: float,
    negligible: Callable[[Floats, float], bool] | None = None,
) -> NewtonPath:
    """Maximise from ``start``, where ``evaluate`` gives ``point``. The rows have the mean weight ``unit``.

    The fit has settled after a step that promised to gain less than ``tol`` in twice the log-likelihood,
    which is the step's squared length in standard errors. The rule is absolute, so that a rare level in a
    large sample is solved as exactly as the rest. ``evaluate`` may overflow: such a step is cut back.
    A first step that is also ``negligible``, given ``tol``, leaves the information as it is and is not evaluated.
    """
    if not math.isfinite(point.loglik):
        raise DataError(
            "The likelihood overflows at the starting values. Look for extreme values in init, the offset "
            "and the covariates, and rescale them."
        )
    first = previous = last = _iterate(start, point, None, unit)
    aliased = first.flat if np.count_nonzero(first.flat) else None
    if aliased is not None and start[aliased].any():
        start = np.where(aliased, 0.0, start)
        # The other estimates may be huge ones that only the aliased column kept in balance.
        if not math.isfinite((point := evaluate(start)).loglik) and max_iter:
            point = evaluate(start := np.zeros_like(start))
        return newton(evaluate, start, point, max_iter, tol, unit)
    gain, iterations = float(first.step.dot(point.gradient)), 0
    if max_iter and gain < tol * unit and aliased is None and negligible and negligible(first.step, tol):
        return NewtonPath(first, previous, last, 1, settled=True, stalled=False)
    settled, cuts = int(np.count_nonzero(first.flat)) == len(start), iter(range(_MOST_CUTS))
    for _ in progress(range(0 if settled else max_iter), "Newton steps"):
        noise, tries = 1e-12 * (unit + abs(last.point.loglik)), chain([0], cuts)
        moved = line_search(
            evaluate, last.params, last.point, last.step, noise=noise, shrink=0.5, tries=tries
        )
        if moved is None:
            return NewtonPath(first, previous, last, iterations, gain < math.sqrt(tol) * unit, stalled=True)
        previous, last, iterations = last, _iterate(*moved, aliased, unit), iterations + 1
        promised, gain = gain, float(last.step.dot(last.point.gradient))
        if settled := promised < tol * unit or (
            gain < tol * unit and _steady(previous, last, gain / promised, tol)
        ):
            break
    return NewtonPath(first, previous, last, iterations, settled, stalled=False)


def _steady(previous: Iterate, last: Iterate, shrinkage: float, tol: float) -> bool:
    """Whether a step that promises ``shrinkage`` of the last one's gain would leave the variances as they are."""
    before, after = previous.covariance.diagonal(), last.covariance.diagonal()
    return bool((np.abs(after - before) * math.sqrt(abs(shrinkage)) <= tol * after).all())


def _iterate(params: Floats, point: Quadratic, aliased: Bools | None, unit: float) -> Iterate:
    information = point.information if aliased is None else point.information * np.outer(~aliased, ~aliased)
    covariance, flat = invert(information, point.magnitude)
    step = covariance.dot(point.gradient)
    if not np.count_nonzero(flat):
        return Iterate(params, point, covariance, step, flat)
    # Far from the optimum the curvature can vanish while the slope does not. That column is not aliased.
    slope = point.gradient - point.information @ step
    size = np.abs(point.information.diagonal() if point.magnitude is None else point.magnitude)
    sloping = flat & (slope**2 > 1e-4 * unit * size) & (size > 0)
    if aliased is not None:
        sloping &= ~aliased
    return Iterate(params, point, covariance, np.where(sloping, slope / size, step), flat & ~sloping)
