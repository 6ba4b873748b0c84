"""R's ``predict.survreg``: linear predictors, terms and quantiles, with standard errors."""

from typing import Any, Literal

import numpy as np

from ..errors import DataError, listed
from ..formula import Covariates, Design
from ..numerics.arrays.linear import row_variances
from ..numerics.arrays.types import Floats
from ..numerics.inference.covariance import finite_part
from ..results.prediction.arguments import read_numbers
from ..results.prediction.predictor import labelled_prediction, term_effects
from .distributions import DISTRIBUTIONS
from .record import AFTRecord

OneColumn = Literal["response", "lp", "link", "linear"]
Quantile = Literal["quantile", "uquantile"]
PredictionType = Literal[OneColumn, "terms", Quantile]


def predict(record: AFTRecord, design: Design, rows: Covariates, type: str, se_fit: bool, p: Any) -> Any:
    """See `AFTResults.predict`."""
    distribution = DISTRIBUTIONS[record.dist]
    covariance, width = finite_part(record.covariance), rows.exog.shape[1]
    if type == "terms":
        values, error = term_effects(
            design, rows.exog - record.means, np.nan_to_num(record.params), covariance
        )
        return labelled_prediction(rows, values, error if se_fit else None, list(design.terms))
    labels: Any = type
    values = record.location(rows)
    variance = row_variances(rows.exog, covariance[:width, :width]) if se_fit else np.zeros(len(values))
    if type.endswith("quantile"):
        labels, shares = read_numbers(p, "p")
        if not ((shares > 0) & (shares < 1)).all():
            raise DataError(f"p must lie between 0 and 1, but is {listed(labels)}. For the median give 0.5.")
        spread = record.row_scales(rows)[:, None] * distribution.law.inverse_cumhaz(-np.log1p(-shares))
        values, variance = values[:, None] + spread, variance[:, None] + _scale_part(rows, spread, covariance)
        if not np.ndim(p):
            values, variance, labels = values[:, 0], variance[:, 0], type
    error = np.sqrt(variance)
    if type in ("response", "quantile") and distribution.logged:
        values = distribution.restore(values)
        error = error * values
    return labelled_prediction(rows, values, error if se_fit else None, labels)


def _scale_part(rows: Covariates, spread: Floats, covariance: Floats) -> Floats:
    """What an estimated scale adds to the variance of xβ + ``spread``, whose derivative by log σ is ``spread``."""
    n, width = rows.exog.shape
    if len(covariance) == width:
        return np.zeros_like(spread)
    own = width + (np.zeros(n, dtype=int) if rows.strata is None else rows.strata)
    cross = np.einsum("ij,ij->i", rows.exog, covariance[own, :width])
    return spread * (2 * cross[:, None] + spread * covariance[own, own][:, None])
