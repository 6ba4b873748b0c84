"""Chi-squared tests, singly and as a table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from ...numerics.inference.tails import chi_squared_pvalue
from ..report.labels import bare
from ..report.summary import p_value


@dataclass(frozen=True)
class ChiSquared:
    """A test statistic with its degrees of freedom.

    A Wald statistic whose variance has only ``t_df`` degrees of freedom is referred to Hotelling's T², a
    multiple of F. A statistic that is not ``valid`` has no known distribution.
    """

    statistic: float
    df: int
    t_df: float | None = None
    valid: bool = True

    @property
    def as_f(self) -> tuple[float, float]:
        """Hotelling's F and its denominator's degrees of freedom; NaN where there are too few."""
        assert self.t_df is not None
        denominator = self.t_df - self.df + 1
        if not (denominator > 0 and self.df):
            return math.nan, math.nan
        return self.statistic * denominator / (self.t_df * self.df), denominator

    @property
    def pvalue(self) -> float:
        """The upper tail probability; NaN when there is nothing to test."""
        if not self.valid:
            return math.nan
        if self.t_df is None:
            return chi_squared_pvalue(self.statistic, self.df)
        from scipy.special import fdtrc

        statistic, denominator = self.as_f
        return float(fdtrc(self.df, denominator, statistic))

    def __str__(self) -> str:
        head, shown = f"{self.statistic:.2f} on {self.df} df", p_value(self.pvalue)
        if not self.valid:
            return f"{head}, no p-value"
        if self.t_df is not None:
            statistic, denominator = self.as_f
            if math.isnan(statistic):
                return "too few clusters"
            head = f"F = {statistic:.2f} on {self.df} and {denominator:.2g} df"
        return f"{head}, p {shown if shown.startswith('<') else '= ' + shown}"


def chi_squared_table(tests: Mapping[str, ChiSquared]) -> pd.DataFrame:
    """A row per test, with the columns ``chisq``, ``df`` and ``p``; also ``F`` and ``df_denom`` if p is F's."""
    rows = [(test.statistic, test.df, test.pvalue) for test in tests.values()]
    table = pd.DataFrame(rows, pd.Index(list(map(bare, tests))), ["chisq", "df", "p"])
    if any(test.t_df is not None for test in tests.values()):
        table[["F", "df_denom"]] = [
            (math.nan, math.nan) if test.t_df is None else test.as_f for test in tests.values()
        ]
    return table
