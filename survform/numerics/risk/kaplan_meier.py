"""Risk tables and product-limit curves, for one sample or many groups at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..arrays.grouped import ranks, without_cancellation
from ..arrays.segments import Segments
from ..arrays.types import Bools, Floats, Ints
from .tally import Tally, tally


@dataclass(frozen=True)
class TimeGrid:
    """The distinct stop times of each group, end to end, and each row's place among them.

    Row ``i`` is at risk at the positions ``entry[i]`` to ``exit[i]``, both included.
    ``entry`` is None when every row is at risk from the first position of its group.
    """

    time: Floats
    segments: Segments
    exit: Ints
    entry: Ints | None

    def leaving(self, values: Floats | Bools | None) -> Floats:
        """At each position, the sum of ``values`` (the count, if None) over the rows that stop there."""
        return np.bincount(self.exit, values, len(self.time)).astype(np.float64, copy=False)

    def at_risk(self, values: Floats | Bools | None) -> Floats:
        """At each position, the sum of ``values`` (the count, if None) over the rows at risk."""
        if self.entry is None:
            return self.segments.accumulate(self.leaving(values), reverse=True)
        entry = self.entry

        def present(part: Floats | Bools | None) -> Floats:
            entering = np.bincount(entry, part, len(self.time))
            return self.segments.accumulate(self.leaving(part) - entering, reverse=True) + entering

        if values is None or values.dtype == bool:
            return present(values)
        return without_cancellation(present, np.asarray(values, dtype=float))


def time_grid(time: Floats, start: Floats | None = None, groups: Ints | None = None) -> TimeGrid:
    """Place rows, at risk on (start, time], on their groups' distinct times. Group codes start at 0."""
    distinct, exit = ranks(time)
    entry = None
    if start is not None:
        starts, start_rank = ranks(start)
        entry = np.searchsorted(distinct, starts, side="right").take(start_rank)
    if groups is None:
        return TimeGrid(distinct, Segments(np.array([0, len(distinct)])), exit, entry)
    shift = groups.astype(np.int64) * len(distinct)
    cells, exit = ranks(shift + exit)
    if entry is not None:
        entry_cells, entry_rank = ranks(shift + entry)
        entry = np.searchsorted(cells, entry_cells).take(entry_rank)
    bounds = np.searchsorted(cells, np.arange(int(groups.max()) + 2) * len(distinct))
    return TimeGrid(distinct.take(cells % len(distinct)), Segments(bounds), exit, entry)


@dataclass(frozen=True)
class RiskTable:
    """The weight at risk, failing and censored at each distinct time of each group."""

    time: Floats
    segments: Segments
    n_risk: Floats
    n_event: Floats
    count_censored: Callable[[], Floats]

    @cached_property
    def n_censor(self) -> Floats:
        return self.count_censored()

    @cached_property
    def hazard(self) -> Floats:
        """The Nelson-Aalen increments d / n."""
        return ratio(self.n_event, self.n_risk)

    @cached_property
    def survival(self) -> Floats:
        """The Kaplan-Meier curve, S(t) = Π (1 − d / n)."""
        kept = ratio(self.n_event, self.n_risk)
        return self.segments.accumulate(np.subtract(1, kept, out=kept), np.multiply, out=kept)

    def greenwood(self) -> Floats:
        """The steps d / {n (n − d)} of the variance of log S; 0 where all at risk fail."""
        left = self.n_risk - self.n_event
        return ratio(ratio(self.n_event, left, out=left), self.n_risk, out=left)

    @cached_property
    def censoring(self) -> Floats:
        """The curve G(t) = P(C > t) of the censoring times, which fall just after tied events."""
        hazard = np.minimum(ratio(self.n_censor, self.n_risk - self.n_event), 1)
        return self.segments.accumulate(1 - hazard, np.multiply)

    def survival_before(self, times: Floats) -> Floats:
        """S(t−) of a table with one group. The curve keeps its last value past its last time."""
        return np.append(1.0, self.survival).take(self.time.searchsorted(times))


def ratio(top: Floats, bottom: Floats, out: Floats | None = None) -> Floats:
    """``top / bottom``, and 0 where nothing is at risk."""
    empty = ~(bottom > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.divide(top, bottom, out=out)
    np.copyto(result, 0.0, where=empty)
    return result


def tabulate(grid: TimeGrid, event: Bools, weights: Floats | None = None) -> RiskTable:
    """The risk table of rows that are already placed on a grid."""
    size = len(grid.time)
    both = np.bincount(2 * grid.exit + event, weights, 2 * size).astype(np.float64, copy=False)
    n_censor, n_event = both[::2].copy(), both[1::2].copy()
    late = grid.entry is not None
    n_risk = grid.at_risk(weights) if late else grid.segments.accumulate(n_event + n_censor, reverse=True)
    if late and weights is not None:
        # Subtracting entries leaves round-off, but a curve must reach exactly 0 when all at risk fail.
        staying = grid.at_risk(weights > 0) - grid.leaving(weights > 0)
        n_risk = np.where(staying > 0, np.maximum(n_risk, n_event + n_censor), n_event + n_censor)
    return RiskTable(grid.time, grid.segments, n_risk, n_event, partial(np.asarray, n_censor))


def risk_table(
    time: Floats,
    event: Bools,
    *,
    start: Floats | None = None,
    weights: Floats | None = None,
    groups: Ints | None = None,
) -> RiskTable:
    """The risk table, and through it the product-limit curves, of rows at risk on (start, time].

    Times that agree to round-off should have been merged, as a frame's are.

    >>> table = risk_table(np.array([1.0, 2, 2, 3]), np.array([True, True, False, True]))
    >>> table.survival.round(6), table.censoring
    (array([0.75, 0.5 , 0.  ]), array([1. , 0.5, 0.5]))
    >>> table.survival_before(np.array([1.0, 1.5]))
    array([1.  , 0.75])
    """
    if start is None and weights is None:
        cells = tally(time, event.astype(bool, copy=False), groups)
        return count_table(cells, cells.kind > 0)
    return tabulate(time_grid(time, start, groups), event, weights)


def count_table(cells: Tally, event: Bools) -> RiskTable:
    """The risk table of tallied rows, given which cells are events."""
    count_censored = partial(cells.count, ~event)
    return RiskTable(cells.time, cells.segments, cells.at_risk(), cells.count(event), count_censored)
