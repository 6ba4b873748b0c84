"""Wald tests of linear constraints, returned as statsmodels' contrast results."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from ..errors import DataError, listed
from ..numerics.arrays import Floats
from ..numerics.covariance import quadratic_test


def t_test(constraints: Any, names: Sequence[str], params: Floats, covariance: Floats) -> Any:
    """A z test of each constraint."""
    from statsmodels.stats.contrast import ContrastResults

    effect, target, variance = _combine(constraints, names, params, covariance)
    error = np.sqrt(variance.diagonal())
    return ContrastResults(effect=effect, statistic=(effect - target) / error, sd=error, distribution="norm")


def wald_test(constraints: Any, names: Sequence[str], params: Floats, covariance: Floats) -> Any:
    """One chi-squared test of all the constraints."""
    from statsmodels.stats.contrast import ContrastResults

    effect, target, variance = _combine(constraints, names, params, covariance)
    statistic, df = quadratic_test(effect - target, variance)
    return ContrastResults(statistic=statistic, df_denom=df, distribution="chi2", dist_args=(df,))


def _combine(
    constraints: Any, names: Sequence[str], params: Floats, covariance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Rβ, q and RVR′ for the constraints Rβ = q."""
    from patsy import DesignInfo, PatsyError

    try:
        parsed = DesignInfo(list(names)).linear_constraint(constraints)
    except (PatsyError, ValueError, TypeError) as error:
        raise DataError(
            f"The constraint cannot be read: {error}\nThe coefficients are named {listed(names, 30)}."
        ) from error
    used = parsed.coefs.any(axis=0)
    unusable = used & ~np.isfinite(params + covariance.diagonal())
    if unusable.any():
        raise DataError(
            f"The constraint uses {listed(compress(names, unusable))}, which has no finite "
            "estimate (it is aliased or runs away). Leave it out of the constraint."
        )
    matrix = parsed.coefs[:, used]
    return matrix @ params[used], parsed.constants[:, 0], matrix @ covariance[np.ix_(used, used)] @ matrix.T
