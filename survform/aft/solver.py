"""Starting values for a location-scale model, and its maximum from them."""

from dataclasses import replace

import numpy as np

from ..numerics.arrays.types import Floats
from ..numerics.inference.covariance import invert
from ..numerics.optimize.newton import MAX_ITER, TOL, Optimum, newton
from .likelihood import LocationScaleLikelihood

#: A pilot fit uses one row in this many, if that leaves it enough events for each parameter.
_THINNING = 16
_EVENTS_PER_PARAMETER = 25
_FEWEST_PILOT_ROWS = 1000
#: The limits of a fit that only gives starting values.
_ROUGH_STEPS, _ROUGH_TOL = 20, 0.5


def maximise(
    likelihood: LocationScaleLikelihood, intercept: bool, max_iter: int = MAX_ITER, tol: float = TOL
) -> Optimum:
    """Newton's method. On many rows the long early steps are taken on a sample of them.

    ``intercept`` says that the first column is all ones.
    """
    pilot = _pilot(likelihood, intercept)
    if pilot is not None:
        with np.errstate(all="ignore"):
            first = likelihood.evaluate(pilot)
            covariance, aliased = invert(np.nan_to_num(first.information))
            # A sample's estimate is some √thinning standard errors off; further means it missed an outlier.
            near = first.gradient @ covariance @ first.gradient < 20 * _THINNING * len(pilot)
        if near and np.isfinite(first.information).all() and not pilot[aliased].any():
            return newton(lambda at: first if at is pilot else likelihood.evaluate(at), pilot, max_iter, tol)
    elif likelihood.n_scales == 1 and len(likelihood.lower) < _THINNING * _FEWEST_PILOT_ROWS:
        # One scale has one optimum, and least squares is usually near it. A wild row can spoil that start.
        coefficients, scale = _least_squares(likelihood)
        optimum = newton(
            likelihood.evaluate, np.append(coefficients, np.log(scale)), min(max_iter, _ROUGH_STEPS), tol
        )
        if optimum.converged and not optimum.aliased.any():
            return optimum
    return newton(likelihood.evaluate, _start(likelihood, intercept), max_iter, tol)


def intercept_only(likelihood: LocationScaleLikelihood) -> LocationScaleLikelihood:
    """The model with one location for all rows, and the same scales."""
    return replace(likelihood, columns=np.ones((1, len(likelihood.lower))))


def _start(likelihood: LocationScaleLikelihood, intercept: bool) -> Floats:
    """Roughly the intercept-only fit, if the model contains it and it is finite; otherwise least squares."""
    if not likelihood.n_scales:
        return _narrowing(likelihood)
    if intercept and len(likelihood.columns) > 1:
        null = intercept_only(likelihood)
        optimum = newton(null.evaluate, _start(null, intercept), _ROUGH_STEPS, _ROUGH_TOL)
        if optimum.settled:
            return np.concatenate(
                [optimum.params[:1], np.zeros(len(likelihood.columns) - 1), optimum.params[1:]]
            )
    coefficients, scale = _least_squares(likelihood)
    return np.append(coefficients, np.full(likelihood.n_scales, np.log(scale)))


def _pilot(likelihood: LocationScaleLikelihood, intercept: bool) -> Floats | None:
    """The estimate from a sample of the rows, if they are many and it is finite."""
    size = len(likelihood.lower) // _THINNING
    if size < _FEWEST_PILOT_ROWS:
        return None
    # One row from each run, at a place that no period in the data's order can follow.
    sample = likelihood.sample(
        np.arange(size) * _THINNING + np.random.default_rng(0).integers(_THINNING, size=size)
    )
    if np.isfinite(sample.upper).sum() < _EVENTS_PER_PARAMETER * (len(sample.columns) + sample.n_scales):
        return None
    optimum = newton(sample.evaluate, _start(sample, intercept), _ROUGH_STEPS, _ROUGH_TOL)
    return optimum.params if optimum.settled and np.isfinite(optimum.covariance).all() else None


def _narrowing(likelihood: LocationScaleLikelihood) -> Floats:
    """Follow the estimate from a scale that suits the data down to the fixed one.

    Far from the optimum a scale that is too small lets one row swamp the information, and every column
    would look aliased.
    """
    coefficients, scale = _least_squares(likelihood)
    while scale > likelihood.fixed_scale:
        wider = replace(likelihood, fixed_scale=scale)
        coefficients = newton(wider.evaluate, coefficients, _ROUGH_STEPS, _ROUGH_TOL).params
        scale = scale / 1.5
    return coefficients


def _least_squares(likelihood: LocationScaleLikelihood) -> tuple[Floats, float]:
    """Coefficients and a scale, from regressing each row's last finite bound as though it were exact."""
    columns, law = likelihood.columns, likelihood.law
    bounded = np.isfinite(likelihood.upper)
    value = np.where(bounded, likelihood.upper, likelihood.lower)
    if not (known := np.isfinite(value)).all():
        columns, value = columns[:, known], value[known]
    inverse = invert(columns @ columns.T)[0]
    coefficients = inverse @ (columns @ value)
    residuals = value - coefficients @ columns
    scale = np.sqrt(np.mean(residuals**2)) / law.deviation if likelihood.n_scales else likelihood.fixed_scale
    # No row starts more than ten scales out, where it alone would set the information.
    scale = max(scale, np.abs(residuals).max() / 10) or 1.0
    shift = scale * law.starting_shift(residuals / scale, int(bounded.sum()))
    return coefficients + shift * (inverse @ columns.sum(axis=1)), float(scale)
