"""What curves that come straight from rows share: their labels, counts and small-sample errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..formula import GroupFrame
from ..formula.frame.subjects import FEW_CLUSTERS, head_counts
from ..numerics.arrays.types import Floats, Ints, locked
from ..numerics.inference.tails import normal_quantile
from ..results.curves.base import Steps
from ..results.report.labels import group_labels, with_groups
from .aalen_johansen import AalenJohansen
from .kaplan_meier import ProductLimit


def by_curve(values: Floats, factors: Floats, bounds: Ints | None = None) -> Floats:
    """``values`` times their curve's factor. Each curve has the rows between its ``bounds``, or one row."""
    if (factors == 1).all():
        return values
    return np.asarray(values.T * (factors if bounds is None else factors.repeat(np.diff(bounds)))).T


def small_sample_error(errors: Floats, df: Floats, bounds: Ints | None = None) -> Floats:
    """Robust errors over G = df + 1 clusters, times √(G / (G − 1)); NaN where there is only one."""
    return by_curve(errors, np.sqrt(1 + 1 / np.where(df > 0, df, np.nan)), bounds)


def at_first_use(name: str) -> Any:
    """The estimator's array ``name``, which is worked out only if it is asked for."""

    def read(curves: "Estimated") -> Floats:
        values = getattr(curves._estimator, name)[curves._estimator.sample.reported]
        return locked(
            small_sample_error(values, curves.df, curves.bounds) if name.endswith("_se") else values
        )

    return cached_property(read)


def _labels(curves: "Estimated") -> pd.Index:
    return group_labels(curves._group_frame.grouping)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimated(Steps):
    """Curves that come straight from rows of data.

    Attributes
    ----------
    frame : GroupFrame
        The rows used.
    options : mapping
        ``robust``, ``stype``, ``ctype``, ``start_time`` and ``istate``, as they were given.
    robust : bool
        Whether the standard errors are the infinitesimal jackknife's.
    df : ndarray, shape (curves,)
        The degrees of freedom of the limits: one less than the clusters where those are few, and else infinite.
    """

    _observed = True

    labels: pd.Index = field(init=False, default=cached_property(_labels))
    _group_frame: GroupFrame
    _options: Mapping[str, Any]
    robust: bool
    df: Floats
    _estimator: ProductLimit | AalenJohansen

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return int(self.n.sum())

    @property
    def nevents(self) -> int:
        """The number of rows with an event."""
        return int(self._estimator.sample.event.sum())

    def _at_risk(self, times: Floats) -> Floats:
        sample = self._estimator.sample
        if sample.start is None:
            return super()._at_risk(times)
        return sample.at_risk(times, self.n_risk[0].size).reshape(-1, len(times), *self.n_risk.shape[1:])

    @cached_property
    def _pooled_times(self) -> Floats:
        sample = self._estimator.sample
        return np.sort(self.time) if sample.start is None else np.union1d(sample.start, sample.time)

    @cached_property
    def _widening(self) -> Floats:
        """For each curve, Student's quantile over the normal one."""
        few, factors = np.isfinite(self.df), np.ones(len(self.df))
        if few.any():
            from scipy.special import stdtrit

            factors[few] = stdtrit(self.df[few], (1 + self.conf_int) / 2) / normal_quantile(1 - self.conf_int)
        return factors

    def _limits(self, estimate: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        # On the log-log scale an estimate of 1 would keep limits of 1 even without an error.
        return super()._limits(
            np.where(np.isnan(std_err), np.nan, estimate) if 0 in self.df else estimate, std_err
        )

    @cached_property
    def _band(self) -> tuple[Floats, Floats]:
        return self._limits(self._estimate, by_curve(self.std_err, self._widening, self.bounds))

    def _mean_columns(
        self, mean: Floats, variance: Floats, horizon: float, extend: bool
    ) -> dict[str, Floats]:
        columns = super()._mean_columns(mean, variance, horizon, extend)
        mean, std_err = columns["rmst"], small_sample_error(columns["std_err"], self.df)
        reach = normal_quantile(1 - self.conf_int) * by_curve(std_err, self._widening)
        return columns | {"std_err": std_err, "lower": mean - reach, "upper": mean + reach}

    def _sizes(self) -> dict[str, Any]:
        """As in R's print, the subjects or the weight at risk stand beside the rows, where they differ."""
        frame, name = self._group_frame, "n"
        if frame.sampling.id is not None:
            used = (frame.response.time >= self.origin[0]) & (frame.sampling.counts > 0)
            n = head_counts(frame, frame.groups, len(self.n), used, by_id=True)
        else:
            n = np.maximum.reduceat(self.n_risk.reshape(len(self.time), -1).sum(axis=1), self.bounds[:-1])
            name = "n" if frame.response.start is None else "n max"
        return {"n": n} if (n == self.n).all() else {"records": self.n, name: n}

    def _frame(self, curves: Ints, columns: dict[str, Floats]) -> pd.DataFrame:
        return with_groups(super()._frame(curves, columns), self._group_frame.grouping, curves)

    def _printed(self, frame: pd.DataFrame) -> pd.DataFrame:
        # The curve's label already says what the last columns, those of the grouping variables, do.
        grouping = self._group_frame.grouping
        return super()._printed(frame if grouping is None else frame.iloc[:, : -len(grouping.parts)])

    def _notes(self) -> list[str]:
        notes = {
            f"A curve with fewer than {FEW_CLUSTERS} clusters has a small-sample variance and Student's limits.": (
                np.isfinite(self.df) & (self.df > 0)
            ),
            "A curve with only one cluster or subject has no standard error.": self.df <= 0,
        }
        return [note for note, applies in notes.items() if applies.any()]
