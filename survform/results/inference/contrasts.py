"""Wald tests of linear constraints, returned as statsmodels' contrast results."""

from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import DataError, listed
from ...numerics.arrays.types import Bools, Floats
from ...numerics.inference.covariance import quadratic_test
from .hypotheses import ChiSquared

if TYPE_CHECKING:
    from .coefficients import Coefficients


def t_test(fit: "Coefficients", constraints: Any) -> Any:
    """A z or t test of each constraint."""
    from statsmodels.stats.contrast import ContrastResults

    effect, target, variance, used = _combine(fit, constraints)
    error = np.sqrt(variance.diagonal())
    statistic = (effect - target) / error
    if fit._t_df is None:
        return ContrastResults(effect=effect, statistic=statistic, sd=error, distribution="norm")
    df = np.array([fit._least_df(row) for row in used])
    return ContrastResults(effect=effect, t=statistic, sd=error, df_denom=df)


def wald_test(fit: "Coefficients", constraints: Any) -> Any:
    """One chi-squared or F test of all the constraints."""
    from statsmodels.stats.contrast import ContrastResults

    effect, target, variance, used = _combine(fit, constraints)
    test = wald(effect - target, variance, fit._least_df(used.any(axis=0)))
    if test.t_df is None:
        df = test.df
        return ContrastResults(statistic=test.statistic, df_denom=df, distribution="chi2", dist_args=(df,))
    return ContrastResults(F=test.as_f[0], df_num=test.df, df_denom=test.as_f[1])


def wald(estimate: Floats, covariance: Floats, t_df: float | None) -> ChiSquared:
    """The test that all the estimates are zero; NaN if the variance of any is unknown."""
    if t_df is not None and np.isnan(covariance).any():
        return ChiSquared(np.nan, len(estimate), t_df)
    return ChiSquared(*quadratic_test(estimate, covariance), t_df)


def _combine(fit: "Coefficients", constraints: Any) -> tuple[Floats, Floats, Floats, Bools]:
    """Rβ, q and RVR′ for the constraints Rβ = q, and where R is not zero."""
    from patsy import DesignInfo, PatsyError

    names, params, covariance = fit._names, fit._record.params, fit._record.covariance
    # Only the first of several coefficients with one name keeps it, as the parser wants distinct names.
    first = {name: j for j, name in reversed(list(enumerate(names)))}
    distinct = [name if first[name] == j else f"\0{j}" for j, name in enumerate(names)]
    try:
        parsed = DesignInfo(distinct).linear_constraint(constraints)
    except (PatsyError, ValueError, TypeError) as error:
        raise DataError(
            f"The constraint cannot be read: {error}\nThe coefficients are named {listed(names, 30)}."
        ) from error
    used, counts = parsed.coefs.any(axis=0), Counter(names)
    by_name = isinstance(constraints, str | dict) or any(
        isinstance(part, str) for part in (constraints if isinstance(constraints, list | tuple) else ())
    )
    if by_name and (shared := [name for name in compress(names, used) if counts[name] > 1]):
        raise DataError(
            f"Several coefficients are named {listed(shared)}, so the constraint does not say which is meant. "
            "Rename a column of the data, or give the constraint as a matrix."
        )
    if (unusable := used & (np.isnan(params) | np.isinf(covariance.diagonal()))).any():
        raise DataError(
            f"The constraint uses {listed(compress(names, unusable))}, which has no finite "
            "estimate (it is aliased or runs away). Leave it out of the constraint."
        )
    matrix = parsed.coefs[:, used]
    variance = _combined_covariance(matrix, covariance[np.ix_(used, used)])
    return matrix @ params[used], parsed.constants[:, 0], variance, parsed.coefs != 0


def _combined_covariance(matrix: Floats, covariance: Floats) -> Floats:
    """RVR′, which is NaN only for the rows of R that use a coefficient of unknown variance."""
    unknown = np.abs(matrix) @ np.isnan(covariance.diagonal())
    return np.where(np.add.outer(unknown, unknown) > 0, np.nan, matrix @ np.nan_to_num(covariance) @ matrix.T)
