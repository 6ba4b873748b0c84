"""A Weibull fit in the terms of reliability and of proportional hazards."""

import numpy as np

from ..formula import Design
from ..numerics.arrays.types import Floats
from ..numerics.inference.covariance import finite_part
from ..numerics.inference.tails import student_quantile
from .record import AFTRecord, has_intercept

PROPORTIONAL = ("weibull", "exponential")


@np.errstate(over="ignore", invalid="ignore")
def parameters(
    record: AFTRecord, design: Design, covariance: Floats, alpha: float
) -> tuple[list[str], Floats]:
    """The names and rows of `AFTResults.weibull_parameters`. Each interval is symmetric in the logarithm."""
    width, first, scales = len(record.means), int(has_intercept(design)), record.scales
    variance = covariance.diagonal()
    df = np.full(len(variance), np.inf) if record.t_df is None else record.t_df
    scale_variance, scale_df = (
        (variance[width:], df[width:]) if record.n_scales else (np.zeros(1), np.full(1, np.inf))
    )
    names = [f"shape[{name}]" for name in design.strata_names] if len(scales) > 1 else ["shape"]
    names += ["characteristic life" + " (covariates at 0)" * (width > 1)] * first
    parts = [
        (-np.log(scales), scale_variance, scale_df),
        (record.params[:first], variance[:first], df[:first]),
    ]
    if len(scales) == 1:
        # A single coefficient of a penalised spline is the ratio of nothing.
        splines = record.penalised.centres if record.penalised else ()
        slopes = [j for term in design.terms if term not in splines for j in design.terms[term]]
        beta, cross = record.params[slopes], finite_part(covariance[slopes, width:]).sum(axis=1)
        spread = (variance[slopes] - 2 * beta * cross + beta**2 * scale_variance) / scales**2
        parts.append((-beta / scales, spread, np.minimum(df[slopes], scale_df)))
        names += [f"hazard ratio: {design.column_names[j]}" for j in slopes]
    estimate, variance, df = map(np.concatenate, zip(*parts, strict=True))
    margin = student_quantile(alpha, None if record.t_df is None else df) * np.sqrt(variance)
    return names, np.exp([estimate, estimate - margin, estimate + margin]).T
