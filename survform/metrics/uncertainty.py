"""Standard errors from each row's influence, and intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..numerics.arrays import Floats, Ints
from ..numerics.tails import normal_pvalue, normal_quantile

COLUMNS = ("estimate", "se", "lower", "upper")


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
    """The infinitesimal jackknife: the root of the summed squares of each cluster's influence.

    The influences add to zero, so a single cluster has no error to show, and gives NaN.
    """
    if cluster is not None and cluster.min() == cluster.max():
        return np.nan
    summed = influence if cluster is None else np.bincount(cluster, influence)
    return float(np.sqrt(summed @ summed))


def score_row(
    metric: str, score: Score, cluster: Ints | None, alpha: float, inflation: float = 1.0
) -> list[float]:
    """The estimate, its standard error and its limits, which are kept within the metric's range."""
    row = difference_row(score, cluster, alpha, inflation)
    return [*row[:2], *np.clip(row[2:4], -np.inf if "gain" in metric else 0, 1).tolist()]


def difference_row(score: Score, cluster: Ints | None, alpha: float, inflation: float) -> list[float]:
    """The estimate, its standard error, its limits and the two-sided p-value against zero.

    Over G clusters the score is treated as a mean of G values, by Student's t.
    """
    se = inflation * standard_error(score.influence, cluster)
    # Models that rank every pair alike differ by nothing, with an error that is only round-off.
    z, margin = abs(score.estimate) / max(se, 1e-12), normal_quantile(alpha) * se
    p = normal_pvalue(z)
    if cluster is not None and (df := np.count_nonzero(np.bincount(cluster)) - 1):
        from scipy.special import stdtr, stdtrit

        unbiased = math.sqrt(1 + 1 / df)
        margin, p = -stdtrit(df, alpha / 2) * unbiased * se, 2 * stdtr(df, -z / unbiased)
    return [score.estimate, se, score.estimate - margin, score.estimate + margin, p]


def as_table(scores: Iterable[tuple[str, Score]], cluster: Ints | None, alpha: float) -> pd.DataFrame:
    """A row for each named score."""
    rows = {metric: score_row(metric, score, cluster, alpha) for metric, score in scores}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="metric"), COLUMNS)
