"""Risk tables and product-limit curves, for one sample or many groups at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Bools, Floats, Ints
from .grouped import ranks, without_cancellation
from .segments import Segments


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
    n_censor: Floats

    @cached_property
    def hazard(self) -> Floats:
        """The Nelson-Aalen increments d / n."""
        return ratio(self.n_event, self.n_risk)

    @cached_property
    def survival(self) -> Floats:
        """The Kaplan-Meier curve, S(t) = Π (1 − d / n)."""
        return self.segments.accumulate(1 - self.hazard, np.multiply)

    @cached_property
    def censoring(self) -> Floats:
        """The curve G(t) = P(C > t) of the censoring times, which fall just after tied events."""
        hazard = np.minimum(ratio(self.n_censor, self.n_risk - self.n_event), 1)
        return self.segments.accumulate(1 - hazard, np.multiply)

    def at(self, curve: Floats, times: Floats, groups: Ints | None = None, *, before: bool = False) -> Floats:
        """The ``survival`` or ``censoring`` curve at ``times``, or just before them.

        ``groups`` gives the group of each time. A curve keeps its last value past its last time.
        """
        codes = 0 if groups is None else groups
        position = self.segments.search(self.time, times, codes, "left" if before else "right")
        return np.where(position > self.segments.bounds[codes], curve[position - 1], 1.0)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """``top / bottom``, and 0 where nothing is at risk."""
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.divide(top, bottom)
    np.copyto(result, 0.0, where=~(bottom > 0))
    return result


def tabulate(grid: TimeGrid, event: Bools, weights: Floats | None = None) -> RiskTable:
    """The risk table of rows that are already placed on a grid."""
    size = len(grid.time)
    both = np.bincount(2 * grid.exit + event, weights, 2 * size).astype(np.float64, copy=False)
    n_censor, n_event = both[::2].copy(), both[1::2].copy()
    if grid.entry is None:
        n_risk = grid.segments.accumulate(n_event + n_censor, reverse=True)
        return RiskTable(grid.time, grid.segments, n_risk, n_event, n_censor)
    n_risk = grid.at_risk(weights)
    if weights is not None:
        # Subtracting entries leaves round-off, but a curve must reach exactly 0 when all at risk fail.
        staying = grid.at_risk(weights > 0) - grid.leaving(weights > 0)
        n_risk = np.where(staying > 0, np.maximum(n_risk, n_event + n_censor), n_event + n_censor)
    return RiskTable(grid.time, grid.segments, n_risk, n_event, n_censor)


def risk_table(
    time: Floats,
    event: Bools,
    *,
    start: Floats | None = None,
    weights: Floats | None = None,
    groups: Ints | None = None,
) -> RiskTable:
    """The risk table, and through it the product-limit curves, of rows at risk on (start, time].

    >>> table = risk_table(np.array([1.0, 2, 2, 3]), np.array([True, True, False, True]))
    >>> table.survival.round(6), table.censoring
    (array([0.75, 0.5 , 0.  ]), array([1. , 0.5, 0.5]))
    >>> table.at(table.survival, np.array([1.0, 1.5]), before=True)
    array([1.  , 0.75])
    """
    plain = start is None and weights is None and groups is None
    if plain and time.dtype == np.float64 and (time[:64] % 1).any() and time.min() >= 0:
        return _sorted_table(time, event)
    return tabulate(time_grid(time, start, groups), event, weights)


def _sorted_table(time: Floats, event: Bools) -> RiskTable:
    """One sort of the values, with no ranks: floats from 0 up sort as their bits do, and spare the sign bit."""
    packed = time.view(np.uint64) << np.uint64(1)
    packed |= event.astype(bool, copy=False)
    packed.sort()
    n_event: Floats = (packed.astype(np.uint8) & 1).astype(float)
    packed >>= np.uint64(1)
    time, n_risk, n_censor = packed.view(float), np.arange(len(time), 0.0, -1), 1 - n_event
    if not (is_new := packed[1:] != packed[:-1]).all():
        first = np.flatnonzero(np.append(True, is_new))
        time, n_risk, n_event = time[first], n_risk[first], np.add.reduceat(n_event, first)
        n_censor = n_risk - np.append(n_risk[1:], 0) - n_event
    return RiskTable(time, Segments(np.array([0, len(time)])), n_risk, n_event, n_censor)
