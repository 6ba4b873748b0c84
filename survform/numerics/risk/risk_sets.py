"""The risk sets at the event times, as two linear maps: from rows to times, and back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Self

import numpy as np

from ..arrays.grouped import SPARSE_FROM, exact_slices, group_sums, without_cancellation
from ..arrays.linear import scale_rows
from ..arrays.segments import Segments
from ..arrays.types import Bools, Floats, Ints
from .kaplan_meier import TimeGrid, time_grid
from .sweep import Sweep, TimeSums

Rows = slice | Ints
#: Values of the rows, computed for a block of them at a time.
ByRows = Callable[[Rows], Floats]
ALL = slice(None)


@dataclass(frozen=True)
class RiskSets:
    """Which rows are at risk at each of the T event times, numbered from 1 by stratum and then by time.

    A row is at risk at the times of its own stratum that are after ``entry`` and up to ``exit``. Either is 0
    when no event time of the stratum is that early, and ``entry`` is None when all rows start at the origin.
    An event happens at its row's ``exit``.
    """

    time: Floats
    segments: Segments
    entry: Ints | None
    exit: Ints
    event: Bools

    @classmethod
    def of(cls, start: Floats | None, stop: Floats, event: Bools, strata: Ints | None = None) -> Self:
        """The risk sets of rows at risk on (start, stop]."""
        # Starts go on the grid as stops do, since one sort of both is quicker than a search for each.
        n, codes = len(stop), strata if start is None or strata is None else np.tile(strata, 2)
        grid = time_grid(stop if start is None else np.concatenate([stop, start]), groups=codes)
        has_event = np.zeros(len(grid.time), dtype=bool)
        has_event[grid.exit[:n].compress(event)] = True
        sets = cls.on(grid, event, has_event)
        if start is None:
            return sets
        return replace(sets, entry=sets.exit[n:] if sets.exit[n:].any() else None, exit=sets.exit[:n])

    @classmethod
    def on(cls, grid: TimeGrid, event: Bools, has_event: Bools) -> Self:
        """The risk sets at those times of a grid that have an event."""
        passed = np.concatenate([[0], has_event])
        number, bounds = passed.cumsum(out=passed)[1:], passed.take(grid.segments.bounds)
        entry = None if grid.entry is None else passed.take(grid.entry)
        if len(grid.segments) > 1:
            earlier = bounds[:-1].repeat(grid.segments.sizes)
            number *= number > earlier
            entry = None if entry is None else entry * (entry > earlier.take(grid.exit))
        return cls(grid.time.compress(has_event), Segments(bounds), entry, number.take(grid.exit), event)

    def take(self, rows: Ints) -> Self:
        """The same risk sets with the rows in another order."""
        entry = None if self.entry is None else self.entry.take(rows)
        return replace(self, entry=entry, exit=self.exit.take(rows), event=self.event.take(rows))

    @cached_property
    def event_slot(self) -> Ints:
        """The number of each row's event time, and 0 for a censored row."""
        return self.exit * self.event

    def event_totals(self, values: Floats) -> Floats:
        """At each event time, the sum of ``values`` (n,) or (n, p) over the rows that fail then."""
        return self._by_time(values, failing=True)[1:]

    @cached_property
    def _runs(self) -> Ints | None:
        """Where each run of rows with one exit and status begins, if the runs are long."""
        if len(self.exit) < SPARSE_FROM or len(self.exit) < 16 * len(self.time):
            return None
        ends = (self.exit[1:] != self.exit[:-1]) | (self.event[1:] != self.event[:-1])
        return np.append(0, np.flatnonzero(ends) + 1) if 8 * np.count_nonzero(ends) < len(ends) else None

    def _by_time(self, values: Floats, failing: bool = False) -> Floats:
        """The sums of ``values`` over the rows that leave, or that fail, at each time, after a first for no time."""
        if values.ndim > 1 or (runs := self._runs) is None:
            return group_sums(self.event_slot if failing else self.exit, values, len(self.time) + 1)
        slot = self.exit.take(runs) * (self.event.take(runs) if failing else 1)
        return group_sums(slot, np.add.reduceat(values, runs), len(self.time) + 1)

    def at_event(self, values: Floats) -> ByRows:
        """For each row, ``values`` (T,) or (T, p) at its event time, and 0 for a censored row."""
        return lambda rows: scale_rows(values.take(self.exit[rows] - 1, 0), self.event[rows].astype(float))

    def totals(self, values: Floats) -> Floats:
        """At each event time, the sum of ``values`` (n,) or (n, p) over the rows at risk."""

        def add_up(part: Floats) -> Floats:
            change = self._by_time(part)
            if self.entry is not None:
                change -= group_sums(self.entry, part, len(self.time) + 1)
            return self.segments.accumulate(change[1:], reverse=True)

        return add_up(values) if self.entry is None else without_cancellation(add_up, values)

    def accrued(self, values: Floats) -> ByRows:
        """For each row, the sum of ``values`` (T,) or (T, p) over the event times at which it is at risk."""
        entry = self.entry
        if entry is None:
            whole = self._running(values)
            return lambda rows: whole.take(self.exit[rows], axis=0)
        running = [self._running(part) for part in exact_slices(values)]

        def of_rows(rows: Rows) -> Floats:
            last, first = self.exit[rows], entry[rows]
            return reduce(np.add, (part.take(last, axis=0) - part.take(first, axis=0) for part in running))

        return of_rows

    def stratum(self) -> Ints:
        """The stratum of each row that is ever at risk."""
        return self.segments.codes.take(self.exit - 1)

    def _running(self, values: Floats) -> Floats:
        """Running sums that event times numbered from 1 can index, with 0 for none."""
        running = np.zeros((len(values) + 1, *values.shape[1:]))
        self.segments.accumulate(values, out=running[1:])
        return running

    def first_time(self) -> Ints:
        """For each row, the position in ``time`` at which it is first at risk; it stays so before ``exit``."""
        origins = np.append(0, self.segments.bounds[:-1]).repeat(np.append(1, self.segments.sizes))
        origin = origins.take(self.exit)
        return origin if self.entry is None else np.maximum(origin, self.entry)

    def sweep(self, tied: Bools | None) -> Callable[[Floats, Floats, Floats], Iterator[TimeSums]]:
        """What gives the `TimeSums` of (x, risk, total risk). Events at the ``tied`` times are also summed apart."""
        sweep = Sweep(self.segments, self.entry, self.exit, self.event, tied)
        if len(self.exit) >= SPARSE_FROM:
            _ = sweep.files
        return partial(self._time_sums, sweep)

    def _time_sums(self, sweep: Sweep, exog: Floats, risk: Floats, total: Floats) -> Iterator[TimeSums]:
        if sweep.suits(exog, risk, total):
            yield from sweep.sums(exog, risk)
        else:
            weighted = exog[:] * risk[:, None]
            failed = None if sweep.tied is None else self.event_totals(weighted)
            yield TimeSums(slice(None), self.totals(weighted), failed)
