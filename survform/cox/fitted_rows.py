"""A Cox fit beside the rows that it was made from: what its residuals, tests and bands are computed from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..formula import Covariates, ModelFrame
from ..numerics.arrays.grouped import group_sums
from ..numerics.arrays.intervals import continued_rows, previous_rows
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.kaplan_meier import RiskTable, TimeGrid, tabulate, time_grid
from .curves.baseline import Baseline
from .likelihood.partial import PartialLikelihood, State
from .record import CoxRecord, Reference


@dataclass(frozen=True)
class FittedRows:
    """The likelihood's rows may be in another order than the frame's, and their x is measured from ``center``."""

    frame: ModelFrame
    likelihood: PartialLikelihood
    record: CoxRecord
    #: The coefficients, with zero for the aliased.
    beta: Floats
    center: Floats
    #: Values of the frame's rows, or None, for the likelihood's rows; and the way back, which sums.
    from_rows: Callable[[Any], Any]
    to_rows: Callable[[Floats], Floats]
    #: How many identical units the unit of each of the frame's rows stands for; None if each is one.
    copies: Floats | None

    @cached_property
    def state(self) -> State:
        """The rows' risks and each event time's terms, at the estimate."""
        return self.likelihood.state(self.beta)

    @cached_property
    def dependent(self) -> bool:
        """Whether the variance is robust for a reason: clusters, recurrent events or sampling weights."""
        return bool(self.record.robust and self.frame.sampling.needs_robust(self.frame.response.event))

    @cached_property
    def grid(self) -> TimeGrid:
        """The stop times of each stratum."""
        return time_grid(self.frame.response.time, self.frame.response.start, self.frame.strata)

    @cached_property
    def has_event(self) -> Bools:
        """Which times of the grid are event times."""
        return self.grid.leaving(self.frame.response.event) > 0

    def spread(self, values: Floats) -> Floats:
        """Values at the event times, with zeros at the grid's other times."""
        result = np.zeros((len(self.has_event), *values.shape[1:]))
        result[self.has_event] = values
        return result

    @cached_property
    def baseline(self) -> Baseline:
        """The baseline hazard on the grid."""
        segments = self.grid.segments
        anchor = np.broadcast_to(self.state.shift + self.center @ self.beta, len(segments))
        return Baseline(self.grid.time, segments.bounds, self.spread(self.state.terms.hazard), anchor)

    def censored(self, strata: Ints | None = None) -> Bools:
        """The rows that end in a censoring, and not in a join with the subject's next row in the same stratum."""
        y, subjects = self.frame.response, self.frame.sampling.id
        if subjects is None or y.start is None:
            return ~y.event
        return ~(y.event | continued_rows(previous_rows(subjects, y.time), y.start, y.time, strata))

    @cached_property
    def counts(self) -> RiskTable:
        """`counts_on` the fit's own grid."""
        return self.counts_on(self.grid)

    def counts_on(self, grid: TimeGrid) -> RiskTable:
        """The weight at risk, failing and censored at the times of a grid."""
        sampling = self.frame.sampling
        table = tabulate(grid, self.frame.response.event, sampling.weights)
        if sampling.id is None:
            return table
        censored = self.censored(grid.segments.codes[grid.exit]) * sampling.row_weights
        return replace(table, count_censored=partial(grid.leaving, censored))

    def covariates(self) -> Covariates:
        """The frame's rows, as a prediction takes them."""
        frame, exog = self.frame, self.to_rows(self.likelihood.exog[:]) + self.center
        return Covariates(exog, frame.offset, frame.strata, np.ones(len(exog), dtype=bool), frame.index)

    @cached_property
    def strata_means(self) -> Floats:
        """The weighted mean of x in each stratum."""
        exog, weights = self.likelihood.exog[:], self.likelihood.weights
        strata = self.from_rows(self.frame.strata)
        sums = group_sums(strata, exog if weights is None else exog * weights[:, None])
        return sums / np.bincount(strata, weights)[:, None] + self.center

    @cached_property
    def reference(self) -> Reference:
        """R's centres. A column of only −1, 0 and 1 is left at zero; its first rows rule out most others."""
        exog, offset, strata = self.likelihood.exog, self.likelihood.offset, None
        signs, means = np.array([[-1.0], [0.0], [1.0]]) - self.center, self.center.copy()
        plain = np.flatnonzero((exog[:50][:, None] == signs).any(axis=1).all(axis=0))
        means[[j for j in plain if np.isin(exog.take([j], axis=1), signs[:, j]).all()]] = 0
        if self.frame.design.n_strata and not self.frame.design.time_terms:
            strata = self.strata_means @ self.beta + (0.0 if offset is None else offset.mean())
        mean_offset = 0.0 if offset is None else np.average(offset, weights=self.likelihood.weights)
        return Reference(means, strata, float(mean_offset))
