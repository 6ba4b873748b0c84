"""``survdiff``: the log-rank test and its relatives, from a formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, UnsupportedError, listed
from ..formula import GroupFrame, group_frame
from ..numerics.arguments import number
from ..numerics.kaplan_meier import ratio
from ..results.hypotheses import ChiSquared
from ..results.regression import Sample
from ..results.steps import count
from ..results.summary import Summarised, Summary, Table
from .log_rank import RankSums, rank_sums


@dataclass(frozen=True, eq=False, repr=False)
class LogRankTest(Summarised):
    """A test that all groups have one survival curve: R's ``survdiff`` object.

    Attributes
    ----------
    statistic, df, pvalue
        The chi-squared test.
    rho : float
    frame : GroupFrame
        The rows used.
    """

    frame: GroupFrame
    rho: float
    sums: RankSums
    statistic: float
    df: int

    @property
    def pvalue(self) -> float:
        """The upper tail probability of ``statistic``."""
        return ChiSquared(self.statistic, self.df).pvalue

    @property
    def n(self) -> pd.Series:
        """The rows in each group."""
        return pd.Series(np.bincount(self.frame.groups), self.frame.group_names)

    @property
    def observed(self) -> pd.Series:
        """Each group's events, weighted by S(t−)^rho."""
        return pd.Series(self.sums.observed, self.frame.group_names, copy=True)

    @property
    def expected(self) -> pd.Series:
        """What ``observed`` would be on average if the groups did not differ."""
        return pd.Series(self.sums.expected, self.frame.group_names, copy=True)

    @property
    def variance(self) -> pd.DataFrame:
        """The covariance of ``observed - expected``."""
        return pd.DataFrame(self.sums.variance, self.frame.group_names, self.frame.group_names, copy=True)

    def table(self) -> pd.DataFrame:
        """A row for each group, with the columns that R prints."""
        sums = self.sums
        square = (sums.observed - sums.expected) ** 2
        columns = {"n": self.n, "observed": sums.observed, "expected": sums.expected}
        shares = {
            "(O-E)^2/E": ratio(square, sums.expected),
            "(O-E)^2/V": ratio(square, sums.variance.diagonal()),
        }
        return pd.DataFrame(columns | shares)

    def summary(self) -> Summary:
        """The groups' events and the test."""
        title = f"G-rho test, rho = {self.rho:g}" if self.rho else "Log-rank test"
        table = Table.from_frame(self.table(), formats={"observed": count})
        test = [("Chi-squared:", str(ChiSquared(self.statistic, self.df)))]
        return Summary(title, Sample.of(self.frame).facts(self.frame.design), [table], test)


def survdiff(
    formula: str,
    data: Any,
    *,
    rho: float = 0,
    weights: Any = None,
    subset: Any = None,
    missing: str = "drop",
    engine: str = "r",
    context: Mapping[str, Any] | None = None,
    time_unit: str = "days",
) -> LogRankTest:
    """Test whether survival differs between groups: R's ``survival::survdiff``.

    The statistic is (O − E)′ V⁻ (O − E), in which each event time has the weight S(t−)^rho.

    Parameters
    ----------
    formula : str
        ``"Surv(time, event) ~ arm"``, with ``+ strata(site)`` to compare within strata. Start-stop rows
        are taken too.
    data : pandas or polars frame, Arrow table or dict of arrays
    rho : float
        0 for the log-rank test, 1 for Peto and Peto's, which stresses early differences.
    weights : None
        Refused: the test has no form with case weights.
    subset, missing, engine, context, time_unit
        As in :func:`survform.coxph`.

    Examples
    --------
    >>> data = {"time": [1, 2, 3, 4, 5, 6], "arm": ["a", "a", "a", "b", "b", "b"]}
    >>> round(survdiff("Surv(time) ~ arm", data).statistic, 4)
    5.0517
    """
    rho = number("rho", rho)
    if weights is not None:
        raise UnsupportedError("survdiff cannot honour weights. Use the robust tests of a weighted coxph.")
    frame = group_frame(
        formula,
        data,
        model="survdiff",
        supports=("right", "counting", "strata"),
        subset=subset,
        missing=missing,
        engine=engine,
        context=context,
        time_unit=time_unit,
    )
    response = frame.response
    if not frame.groups.any():
        raise DataError(
            f"survdiff needs two or more groups, but the rows have only {listed(frame.group_names)}. "
            "Put the variable to compare on the right side, outside strata()."
        )
    sums = rank_sums(
        response.time, response.event, frame.groups, start=response.start, strata=frame.strata, rho=rho
    )
    statistic, df = sums.test()
    if not df:
        raise DataError(
            f"There is nothing to test: no event ({response.event_label}) falls while two groups are at risk "
            "in one stratum. Check the status and the strata."
        )
    return LogRankTest(frame, rho, sums, statistic, df)
