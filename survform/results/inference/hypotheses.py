"""Chi-squared tests, singly and as a table, and Wald tests of estimates."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, listed
from ...numerics.arrays.types import Bools, Floats
from ...numerics.inference.covariance import quadratic_test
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
    df: float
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
        head = f"{self.statistic:.2f} on {round(self.df, 2):g} df".replace("nan", "NA")
        shown = p_value(self.pvalue)
        if not self.valid:
            return f"{head}, no p-value"
        if self.t_df is not None:
            statistic, denominator = self.as_f
            if math.isnan(statistic):
                return "too few clusters"
            second = format(denominator, ".2g" if denominator < 10 else ".0f")
            head = f"F = {statistic:.2f} on {round(self.df, 2):g} and {second} df"
        return f"{head}, p {shown if shown.startswith('<') else '= ' + shown}"


class OnBoundary(ChiSquared):
    """A likelihood ratio that tests, among its ``df``, a variance of zero: an even mixture of two chi-squareds."""

    @property
    def pvalue(self) -> float:
        if self.valid and self.statistic <= 0:
            return 1.0
        fewer = chi_squared_pvalue(self.statistic, self.df - 1) if self.df > 1 else 0.0
        return (super().pvalue + fewer) / 2


def chi_squared_table(tests: Mapping[str, ChiSquared]) -> pd.DataFrame:
    """A row per test, with the columns ``chisq``, ``df`` and ``p``; also ``F`` and ``df_denom`` if p is F's."""
    rows = [(test.statistic, test.df, test.pvalue) for test in tests.values()]
    table = pd.DataFrame(rows, pd.Index(list(map(bare, tests))), ["chisq", "df", "p"])
    if any(test.t_df is not None for test in tests.values()):
        table[["F", "df_denom"]] = [
            (math.nan, math.nan) if test.t_df is None else test.as_f for test in tests.values()
        ]
    return table


@dataclass(frozen=True)
class Wald:
    """Named estimates, NaN where aliased, and their covariance, which is zero there."""

    names: Sequence[str]
    params: Floats
    covariance: Floats
    #: Which estimates may be infinite.
    infinite: Bools
    #: Student's degrees of freedom for each estimate; None where the normal distribution is used.
    t_df: Floats | None = None
    n_clusters: int = 0
    #: Under a penalty, each estimate's share of its term's effective degrees of freedom.
    shares: Floats | None = None

    def least_df(self, columns: Any) -> float | None:
        """The degrees of freedom of anything made from these estimates: the least of theirs."""
        return None if self.t_df is None else float(self.t_df[columns].min(initial=self.n_clusters - 1))

    def joint_test(self, columns: Sequence[int], null: Floats | float = 0.0) -> ChiSquared:
        """The test that the finite estimates among ``columns`` equal ``null``."""
        places = np.array(columns, dtype=np.intp)
        finite = places[~(np.isnan(self.params) | np.isinf(self.covariance.diagonal()))[places]]
        block = self.covariance[finite[:, None], finite]
        test = chi_squared((self.params - null)[finite], block, self.least_df(finite))
        return test if self.shares is None else replace(test, df=float(self.shares[finite].sum()))

    def constrained(self, constraints: Any) -> tuple[Floats, Floats, Floats, Bools]:
        """Rβ, q and RVR′ for the constraints Rβ = q, and where R is not zero."""
        from patsy import DesignInfo, PatsyError

        names = self.names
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
        parts = constraints if isinstance(constraints, list | tuple) else [constraints]
        by_name = any(isinstance(part, str | dict) for part in parts)
        if by_name and (shared := [name for name in compress(names, used) if counts[name] > 1]):
            raise DataError(
                f"Several coefficients are named {listed(shared)}, so the constraint does not say which is meant. "
                "Rename a column of the data, or give the constraint as a matrix."
            )
        if (unusable := used & (np.isnan(self.params) | np.isinf(self.covariance.diagonal()))).any():
            raise DataError(
                f"The constraint uses {listed(compress(names, unusable))}, which has no finite "
                "estimate (it is aliased or infinite). Leave it out of the constraint."
            )
        matrix, covariance = parsed.coefs[:, used], self.covariance[np.ix_(used, used)]
        variance = matrix @ np.nan_to_num(covariance) @ matrix.T
        # An unknown variance spoils only the rows of R that use its coefficient.
        unknown = np.abs(matrix) @ np.isnan(covariance.diagonal()) > 0
        variance[unknown] = variance[:, unknown] = np.nan
        return matrix @ self.params[used], parsed.constants[:, 0], variance, parsed.coefs != 0


def chi_squared(estimate: Floats, covariance: Floats, t_df: float | None) -> ChiSquared:
    """The test that all the estimates are zero; NaN if the variance of any is unknown."""
    if np.isnan(covariance).any():
        return ChiSquared(np.nan, len(estimate), t_df)
    return ChiSquared(*quadratic_test(estimate, covariance), t_df)
