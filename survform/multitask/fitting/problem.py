"""From rows to a problem for the solver, in steps that each add over parts of the data.

Every part is described (`MTLRRows.describe`); the sums fix one `FitPlan`; every part is cut into blocks under it
(`FitPlan.cut`); the summed tallies start the solver (`FitPlan.problem`), which then only sums kernels over blocks.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...errors import DataError
from ...numerics.arrays.blocks import sum_blocks
from ...numerics.arrays.types import Floats, Ints
from ...surv import Surv
from ..discrete.counts import ResponseCounts, count_response
from ..discrete.intervals import Intervals, choose_intervals, quantile_points
from ..discrete.likelihood import code_response
from ..discrete.moments import Moments, column_moments
from ..discrete.null_model import NullModel, SpanCounts, count_spans, fit_null_model
from ..options import MTLROptions
from .kernel import BlockSum, RowBlock, make_blocks


@dataclass(frozen=True)
class MTLRRows:
    """Covariates (columns × rows) with their response and case weights."""

    columns: Floats
    response: Surv
    weights: Floats

    def __getitem__(self, rows: Ints) -> "MTLRRows":
        return MTLRRows(self.columns.take(rows, axis=1), self.response[rows], self.weights[rows])

    def describe(self) -> tuple[ResponseCounts, Moments]:
        """The statistics from which `make_plan` learns."""
        return count_response(self.response, self.weights), column_moments(self.columns, self.weights)


class MTLRProblem(NamedTuple):
    """A sum over blocks of centred rows, the model without covariates, and the columns' mean cross-product."""

    total: BlockSum
    null: NullModel
    gram: Floats


@dataclass(frozen=True)
class FitPlan:
    """All that is learned from the rows before the fit. ``quartiles`` are those of the event times."""

    intervals: Intervals
    partial_credit: bool
    moments: Moments
    scale: Floats
    start: Floats
    quartiles: Floats

    def cut(self, rows: MTLRRows) -> tuple[list[RowBlock], SpanCounts, SpanCounts]:
        """The rows as blocks, and the tallies of their outcomes and entries."""
        coding = code_response(rows.response, self.intervals, self.partial_credit)
        size = self.intervals.n_cells
        blocks = make_blocks(rows.columns, self.moments.mean, self.scale, coding, rows.weights, size)
        return blocks, *count_spans(coding, rows.weights, size)

    def problem(self, total: BlockSum, outcomes: SpanCounts, entries: SpanCounts) -> MTLRProblem:
        """The problem of the rows that ``total`` sums over."""
        null = fit_null_model(outcomes, entries, self.start, self.intervals.n_causes)
        return MTLRProblem(total, null, self.moments.gram(self.scale))

    def in_memory(self, rows: MTLRRows) -> MTLRProblem:
        """The problem of rows that are all at hand."""
        blocks, outcomes, entries = self.cut(rows)
        return self.problem(partial(sum_blocks, blocks=blocks), outcomes, entries)


def make_plan(counts: ResponseCounts, moments: Moments, options: MTLROptions) -> FitPlan:
    """Learn the time points, the shares between them and the scaling."""
    grid = options.time_points, options.nintervals
    intervals, partial_credit, start = choose_intervals(
        counts, grid, options.partial_credit, options.preset == "r"
    )
    if not np.isfinite(moments.squares).all():
        raise DataError("A covariate has values past 1e150, whose squares overflow. Rescale it.")
    quartiles = quantile_points(counts.time, counts["events"], 3)
    return FitPlan(intervals, partial_credit, moments, moments.scale(options.normalize), start, quartiles)
