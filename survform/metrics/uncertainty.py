"""Standard errors from each row's influence, and normal intervals."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..errors import DataError
from ..numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Score:
    """An estimate, and each row's first-order effect on it."""

    estimate: float
    influence: Floats

    @classmethod
    def undefined(cls, rows: int) -> "Score":
        return cls(np.nan, np.full(rows, np.nan))

    def __sub__(self, other: "Score") -> "Score":
        return Score(self.estimate - other.estimate, self.influence - other.influence)


def standard_error(influence: Floats, cluster: Ints | None) -> float:
    """The infinitesimal jackknife: the root of the summed squares of each cluster's influence."""
    summed = influence if cluster is None else np.bincount(cluster, influence)
    return float(np.sqrt(summed @ summed))


def check_alpha(alpha: float) -> None:
    """Refuse a level that is not a probability."""
    if not isinstance(alpha, float | np.floating) or not 0 < alpha < 1:
        raise DataError(f"alpha={alpha!r} must lie between 0 and 1; 0.05 gives 95% intervals.")


def normal_quantile(alpha: float) -> float:
    """The multiple of a standard error that gives a two-sided interval of level 1 − ``alpha``."""
    check_alpha(alpha)
    return -NormalDist().inv_cdf(alpha / 2)
