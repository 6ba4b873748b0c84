"""Residuals and influence measures of a location-scale model (Escobar and Meeker 1992)."""

from typing import TYPE_CHECKING

import numpy as np

from ..numerics.arrays.linear import row_variances
from ..numerics.arrays.types import Floats
from ..numerics.inference.covariance import finite_part
from ..numerics.optimize.newton import Optimum
from .contributions import ScaledResponse, contributions

if TYPE_CHECKING:
    from .model import AFT

KINDS = ("response", "deviance", "working", "dfbeta", "dfbetas", "ldcase", "ldresp", "ldshape", "matrix")
MATRIX_COLUMNS = ("g", "dg", "ddg", "ds", "dds", "dsg")


def of_kind(model: "AFT", optimum: Optimum, kind: str) -> Floats:
    """The unweighted residuals at the ``optimum`` of the model's own, centred likelihood."""
    likelihood, params = model._likelihood, optimum.params
    log_scale = np.broadcast_to(likelihood.log_scales(params), likelihood.lower.shape)
    if kind == "response":
        shift = model._origin + (0.0 if model._frame.offset is None else model._frame.offset)
        fitted, restore = params[: len(likelihood.columns)] @ likelihood.columns, model._distribution.restore
        return restore(_best_location(model, log_scale) + shift) - restore(fitted + shift)
    terms = likelihood.row_terms(params)
    if kind == "matrix":
        return np.column_stack(terms)
    if kind == "working":
        with np.errstate(divide="ignore", invalid="ignore"):
            return -terms.by_location / terms.by_location_twice
    if kind == "deviance":
        shortfall = np.maximum(_saturated(model, log_scale) - terms.loglik, 0)
        return np.sign(terms.by_location) * np.sqrt(2 * shortfall)
    if kind == "ldresp":
        scale = np.exp(log_scale)
        pull = likelihood.by_parameter(terms.by_location_twice * scale, terms.by_both * scale)
    elif kind == "ldshape":
        pull = likelihood.by_parameter(terms.by_both, terms.by_scale_twice)
    else:
        pull = likelihood.by_parameter(terms.by_location, terms.by_scale)
    inverse = finite_part(optimum.covariance) / model._weight_unit
    if kind.startswith("ld"):
        return row_variances(pull, inverse)
    change = inverse @ model._uncentring.T
    if kind == "dfbetas":
        with np.errstate(invalid="ignore"):
            change = change / np.sqrt((model._uncentring @ change).diagonal())
    return pull @ change


def _best_location(model: "AFT", log_scale: Floats) -> Floats:
    """The xβ that makes an exact time or an interval likeliest, and a censored row's one bound."""
    likelihood = model._likelihood
    outcomes = ScaledResponse.from_bounds(likelihood.lower, likelihood.upper)
    best = np.where(np.isfinite(likelihood.upper), outcomes.value, likelihood.lower)
    scale = np.exp(log_scale[outcomes.interval])
    best[outcomes.interval] -= scale * likelihood.law.best_start(outcomes.width / scale)
    return best


def _saturated(model: "AFT", log_scale: Floats) -> Floats:
    """The most that each row could add to the log-likelihood; for one that is censored on a side, zero."""
    likelihood = model._likelihood
    rows = np.flatnonzero(np.isfinite(likelihood.lower) & np.isfinite(likelihood.upper))
    outcomes = ScaledResponse.from_bounds(likelihood.lower[rows], likelihood.upper[rows])
    best = _best_location(model, log_scale)[rows]
    saturated = np.zeros(len(log_scale))
    saturated[rows] = contributions(likelihood.law, outcomes, best, log_scale[rows]).loglik
    return saturated
