"""Levels of confidence, and the tails of the normal, Student's and the chi-squared distribution."""

import math
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from ...errors import DataError


def check_alpha(alpha: float) -> None:
    """Refuse a level of significance that is not a probability."""
    _check_level("alpha", alpha, 0.05)


def check_conf_int(conf_int: float) -> None:
    """Refuse a level of confidence that is not a probability."""
    _check_level("conf_int", conf_int, 0.95)


def _check_level(name: str, level: Any, usual: float) -> None:
    if not isinstance(level, float | Real) or not 0 < float(level) < 1:
        raise DataError(f"{name}={level!r} must lie between 0 and 1; {usual} gives 95% intervals.")


def normal_quantile(alpha: float) -> float:
    """The multiple of a standard error that gives a two-sided interval of level 1 − ``alpha``."""
    check_alpha(alpha)
    return -NormalDist().inv_cdf(float(alpha) / 2)


def normal_pvalue(z: float) -> float:
    """The two-sided p-value of a standard normal statistic."""
    return math.erfc(abs(z) / math.sqrt(2))


def student_quantile(alpha: float, df: Any) -> Any:
    """`normal_quantile` for Student's t on ``df`` degrees of freedom; None stands for the normal."""
    if df is None:
        return normal_quantile(alpha)
    from scipy.special import stdtrit

    check_alpha(alpha)
    return -stdtrit(df, float(alpha) / 2)


def student_pvalue(statistic: Any, df: Any) -> Any:
    """The two-sided p-values of t statistics on ``df`` degrees of freedom; None stands for the normal."""
    if df is None:
        values = np.asarray(statistic)
        return np.array(list(map(normal_pvalue, values.ravel().tolist()))).reshape(values.shape)
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(statistic))


def chi_squared_pvalue(statistic: float, df: float) -> float:
    """The upper tail probability; NaN when there is nothing to test."""
    if df in range(1, 101) and 0 < (half := statistic / 2) < math.inf:
        # The closed form spares a plain summary the import of SciPy, which is a seventh of a short script's time.
        powers = (df / 2 - k for k in range(1, int(df) // 2 + 1))
        terms = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
        return min(float(terms + df % 2 * math.erfc(math.sqrt(half))), 1.0)
    from scipy.special import chdtrc

    return float(chdtrc(df, max(statistic, 0.0))) if df > 0 else math.nan
