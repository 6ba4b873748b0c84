"""Starting values for a location-scale model, and its maximum from them."""

from dataclasses import replace

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.covariance import invert
from ..numerics.newton import MAX_ITER, TOL, Optimum, newton
from .likelihood import Likelihood

#: A pilot fit uses one row in this many, if that leaves it enough events for each parameter.
_THINNING = 16
_EVENTS_PER_PARAMETER = 25
_FEWEST_PILOT_ROWS = 1000


def intercept_only(likelihood: Likelihood) -> Optimum:
    """The fit with one location for all rows, and the model's scales."""
    null = replace(likelihood, columns=np.ones((1, len(likelihood.lower))))
    return maximise(null, _least_squares(null))


def starting_values(likelihood: Likelihood, null: Optimum, intercept: bool) -> Floats:
    """The intercept-only fit if the model contains it and it is finite, and least squares otherwise."""
    if not (intercept and null.converged):
        return _least_squares(likelihood)
    return np.concatenate([null.params[:1], np.zeros(len(likelihood.columns) - 1), null.params[1:]])


def maximise(likelihood: Likelihood, start: Floats, max_iter: int = MAX_ITER, tol: float = TOL) -> Optimum:
    """Newton's method. On many rows the long early steps are taken on a sample of them."""
    pilot = _pilot(likelihood, start)
    if pilot is not None:
        with np.errstate(all="ignore"):
            first = likelihood.evaluate(pilot)
            covariance, aliased = invert(np.nan_to_num(first.information))
            # A sample's estimate is some √thinning standard errors off; further means it missed an outlier.
            near = first.gradient @ covariance @ first.gradient < 20 * _THINNING * len(pilot)
        if near and not pilot[aliased].any():
            return newton(lambda at: first if at is pilot else likelihood.evaluate(at), pilot, max_iter, tol)
    return newton(likelihood.evaluate, start, max_iter, tol)


def _pilot(likelihood: Likelihood, start: Floats) -> Floats | None:
    """The estimate from a sample of the rows, if they are many and it is finite."""
    size = len(likelihood.lower) // _THINNING
    if size < _FEWEST_PILOT_ROWS:
        return None
    # One row from each run, at a place that no period in the data's order can follow.
    rows = np.arange(size) * _THINNING + np.random.default_rng(0).integers(_THINNING, size=size)
    if np.isfinite(likelihood.upper[rows]).sum() < _EVENTS_PER_PARAMETER * len(start):
        return None
    optimum = newton(likelihood.sample(rows).evaluate, start, max_iter=15, tol=0.5)
    usable = optimum.settled and np.isfinite(optimum.covariance).all()
    return optimum.params if usable else None


def _least_squares(likelihood: Likelihood) -> Floats:
    """Regress each row's last finite bound, as though it were exact."""
    columns, law = likelihood.columns, likelihood.law
    bounded = np.isfinite(likelihood.upper)
    value = np.where(bounded, likelihood.upper, likelihood.lower)
    if not (known := np.isfinite(value)).all():
        columns, value = columns[:, known], value[known]
    inverse = invert(columns @ columns.T)[0]
    coefficients = inverse @ (columns @ value)
    residuals = value - coefficients @ columns
    scale = likelihood.fixed_scale
    if likelihood.n_scales:
        # No row starts more than ten scales out, where it alone would set the information.
        scale = max(np.sqrt(np.mean(residuals**2)) / law.deviation, np.abs(residuals).max() / 10) or 1.0
    shift = scale * law.starting_shift(residuals / scale, int(bounded.sum()))
    coefficients += shift * (inverse @ columns.sum(axis=1))
    return np.concatenate([coefficients, np.full(likelihood.n_scales, np.log(scale))])
