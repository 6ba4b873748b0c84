"""Chi-squared tests, singly and as a table."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from ..numerics.tails import chi_squared_pvalue
from .summary import p_value


@dataclass(frozen=True)
class ChiSquared:
    """A test statistic with its degrees of freedom."""

    statistic: float
    df: int

    @property
    def pvalue(self) -> float:
        """The upper tail probability; NaN when there is nothing to test."""
        return chi_squared_pvalue(self.statistic, self.df)

    def __str__(self) -> str:
        shown = p_value(self.pvalue)
        return f"{self.statistic:.2f} on {self.df} df, p {shown if shown.startswith('<') else '= ' + shown}"


def chi_squared_table(tests: Mapping[str, ChiSquared]) -> pd.DataFrame:
    """A row per test, with the columns ``chisq``, ``df`` and ``p``."""
    rows = [(test.statistic, test.df, test.pvalue) for test in tests.values()]
    return pd.DataFrame(rows, pd.Index(list(tests)), ["chisq", "df", "p"])
