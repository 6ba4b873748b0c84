"""What the training rows give at each of the baseline's times: their counts, and the baseline's variance."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ...formula import ModelFrame
from ...numerics.arrays.blocks import map_blocks, row_blocks
from ...numerics.arrays.grouped import group_sums, spans
from ...numerics.arrays.intervals import by_subject_and_time
from ...numerics.arrays.types import Floats, Ints
from ...numerics.inference.covariance import finite_part
from ...numerics.risk.kaplan_meier import RiskTable, TimeGrid, tabulate, time_grid
from ..diagnostics.residuals import risk_set_means
from .influence import Influence

if TYPE_CHECKING:
    from ..results import CoxResults


def counts_on(grid: TimeGrid, frame: ModelFrame) -> RiskTable:
    """The weight at risk, failing and censored. A row that its subject's next one continues is not censored."""
    response, sampling = frame.response, frame.sampling
    table = tabulate(grid, response.event, sampling.weights)
    if sampling.id is None or response.start is None:
        return table
    rows, leaves = by_subject_and_time(sampling.id, response.time), ~response.event
    leaves[rows[:-1]] &= (
        (np.diff(sampling.id[rows]) != 0)
        | (response.start[rows[1:]] != response.time[rows[:-1]])
        | (np.diff(grid.segments.codes[grid.exit[rows]]) != 0)
    )
    return replace(table, count_censored=partial(grid.leaving, leaves * sampling.row_weights))


class BaselineTimes:
    """The stop times of each stratum, which are those of `Baseline`."""

    def __init__(self, fit: "CoxResults") -> None:
        self._fit, self._frame = fit, fit.model._frame
        response = self._frame.response
        self.grid = time_grid(response.time, response.start, self._frame.strata)
        self._has_event = self.grid.leaving(response.event) > 0
        #: The coefficients' covariance, without the variance of any infinite estimate.
        self.covariance = finite_part(fit._record.covariance)

    def spread(self, values: Floats) -> Floats:
        """Values at the event times, with zeros at the other stop times."""
        result = np.zeros((len(self.grid.time), *values.shape[1:]))
        result[self._has_event] = values
        return result

    @cached_property
    def counts(self) -> RiskTable:
        """The weight at risk, failing and censored."""
        return counts_on(self.grid, self._frame)

    @cached_property
    def influence(self) -> Influence | None:
        """What gives the baseline's variance unless the rows are independent; the steps are then correlated."""
        model, frame = self._fit.model, self._frame
        needed = model.robust and not model._plain and frame.sampling.needs_robust(frame.response.event)
        return Influence(self._fit) if needed else None

    @cached_property
    def variance(self) -> Floats:
        """What each step adds to the variance of H₀."""
        if self.influence is not None:
            return self.variance_after(-np.inf)
        terms = self._fit._state.terms
        # Under an infinite estimate the variance can be infinite.
        with np.errstate(over="ignore", divide="ignore"):
            return self.spread(terms.square / terms.total**2)

    def variance_after(self, time: float) -> Floats:
        """What each step after ``time`` adds to the variance of H₀ − H₀(``time``)."""
        if self.influence is None:
            return self.variance
        sets = self.influence.sets
        running = self.influence.running_variance(sets.time > time)
        return self.spread(running - sets.segments.shifted(running, 0.0))

    @cached_property
    def drift(self) -> Floats:
        """x̄ dH₀, for x measured from the model's ``center``: minus the step's derivative by β."""
        drift = risk_set_means(self._fit.model._likelihood, self._fit._state).hazard
        return self.spread(drift if self.influence is None else drift - self.influence.slope)

    def variances(self, factors: Callable[[slice], Floats], count: int) -> Floats:
        """The variances of ``count`` sums of factor · dH₀ at fixed β; ``factors`` gives some as (sums, steps)."""

        def of_block(block: slice) -> Floats:
            if self.influence is None:
                return factors(block) ** 2 @ self.variance
            return self.influence.variances(np.ascontiguousarray(factors(block).T[self._has_event]))

        return np.concatenate(map_blocks(of_block, row_blocks(count, self._frame.sampling.size), "Bands"))

    def span_variances(self, step: Ints, factor: Floats, first: Ints, end: Ints) -> Floats:
        """`variances` of the sums over the stretches ``first:end`` of a list of steps and their factors."""
        size = len(self.grid.time)

        def factors(block: slice) -> Floats:
            owner, place = spans(first[block], end[block])
            cells = owner * size + step[place]
            return group_sums(cells, factor[place], len(first[block]) * size).reshape(-1, size)

        return self.variances(factors, len(first))
