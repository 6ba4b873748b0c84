"""The risk sets at the event times, as two linear maps: from rows to times, and back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from .arrays import Bools, Floats, Ints
from .blocks import costed_blocks, each_block
from .grouped import SPARSE_FROM, exact_slices, group_sums, order, ranks, without_cancellation
from .kaplan_meier import ratio
from .segments import Segments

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
        n = len(stop)
        moments, place = ranks(stop if start is None else np.concatenate([stop, start]))
        if strata is not None:
            codes = strata if start is None else np.concatenate([strata, strata])
            cells, place = ranks(codes.astype(np.int64) * len(moments) + place)
            owner, moment = np.divmod(cells, len(moments))
            moments = moments.take(moment)
        has_event = np.zeros(len(moments), dtype=bool)
        has_event[place[:n].compress(event)] = True
        number = has_event.cumsum()
        if strata is None:
            bounds = np.array([0, number[-1]])
        else:
            bounds = np.bincount(owner.compress(has_event) + 1, minlength=owner[-1] + 2).cumsum()
            number *= number > bounds.take(owner)
        reached = number.take(place)
        entry = None if start is None or not reached[n:].any() else reached[n:]
        return cls(moments.compress(has_event), Segments(bounds), entry, reached[:n], event)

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
        return group_sums(self.event_slot, values, len(self.time) + 1)[1:]

    def at_event(self, values: Floats) -> ByRows:
        """For each row, ``values`` (T,) or (T, p) at its event time, and 0 for a censored row."""
        padded = _padded(values)
        return lambda rows: padded.take(self.event_slot[rows], axis=0)

    def totals(self, values: Floats) -> Floats:
        """At each event time, the sum of ``values`` (n,) or (n, p) over the rows at risk."""

        def add_up(part: Floats) -> Floats:
            change = group_sums(self.exit, part, len(self.time) + 1)
            if self.entry is not None:
                change -= group_sums(self.entry, part, len(self.time) + 1)
            return self.segments.accumulate(change[1:], reverse=True)

        return add_up(values) if self.entry is None else without_cancellation(add_up, values)

    def accrued(self, values: Floats) -> ByRows:
        """For each row, the sum of ``values`` (T,) or (T, p) over the event times at which it is at risk."""
        entry = self.entry
        if entry is None:
            whole = _padded(self.segments.accumulate(values))
            return lambda rows: whole.take(self.exit[rows], axis=0)
        running = [_padded(self.segments.accumulate(part)) for part in exact_slices(values)]

        def of_rows(rows: Rows) -> Floats:
            last, first = self.exit[rows], entry[rows]
            return reduce(np.add, (part.take(last, axis=0) - part.take(first, axis=0) for part in running))

        return of_rows

    def stratum(self) -> Ints:
        """The stratum of each row that is ever at risk."""
        return self.segments.codes.take(self.exit - 1)

    def first_time(self) -> Ints:
        """For each row, the position in ``time`` at which it is first at risk; it stays so before ``exit``."""
        origin = _padded(self.segments.bounds.take(self.segments.codes)).take(self.exit)
        return origin if self.entry is None else np.maximum(origin, self.entry)

    def sweep(
        self, exog: Floats, risk: Floats, total: Floats, events: bool
    ) -> Iterator[tuple[slice, Floats, Floats | None]]:
        """``totals`` of ``risk`` times ``exog``, and ``event_totals`` if ``events``, by blocks of times.

        ``total`` is ``totals(risk)``. A large matrix is read in place by sparse products, and neither the
        weighted rows nor all T sums are ever held at once.
        """
        if exog.size < SPARSE_FROM or not self._can_subtract(risk, total):
            weighted = exog * risk[:, None]
            yield slice(None), self.totals(weighted), self.event_totals(weighted) if events else None
            return
        failing, leaving, entering = self._tallies

        def block_sums(times: slice) -> tuple[Floats, Floats]:
            failed = failing.sums(times, exog, risk)
            change = leaving.sums(times, exog, risk)
            change += failed
            if entering is not None:
                change -= entering.sums(times, exog, risk)
            bounds = self.segments.bounds
            inner = bounds[bounds.searchsorted(times.start, "right") : bounds.searchsorted(times.stop)]
            local = Segments(np.concatenate([[times.start], inner, [times.stop]]) - times.start)
            return local.accumulate(change, reverse=True), failed

        carry, parts = np.zeros(exog.shape[1]), self._time_blocks(exog.shape[1])[::-1]
        for times, (sums, failed) in zip(parts, each_block(block_sums, parts), strict=True):
            # The stratum that runs on into the later block takes the sum that it had reached there.
            bounds = self.segments.bounds
            sums[max(bounds[bounds.searchsorted(times.stop, "right") - 1] - times.start, 0) :] += carry
            carry = sums[0].copy()
            yield times, sums, failed if events else None

    def _can_subtract(self, risk: Floats, total: Floats) -> bool:
        """Whether plain running sums keep ten digits, on average, when entries are subtracted from them."""
        if self.entry is None:
            return True
        passed = self.segments.accumulate(np.bincount(self.exit, risk, len(self.time) + 1)[1:], reverse=True)
        return bool(np.abs(ratio(passed, total)).mean() < 1e5)

    @cached_property
    def _tallies(self) -> tuple["_Tally", "_Tally", "_Tally | None"]:
        """The rows that fail at each time, those that leave after it censored, and those that enter after it."""
        size = len(self.time)
        slots = [self.event_slot, self.exit - self.event_slot] + [self.entry] * (self.entry is not None)
        failing, leaving, *entering = (_Tally.of(slot, size) for slot in slots if slot is not None)
        return failing, leaving, entering[0] if entering else None

    def _time_blocks(self, width: int) -> list[slice]:
        """Stretches of event times whose sums fit the cache, and that share out the rows between threads."""
        cost = sum(tally.bounds for tally in self._tallies if tally) // 8 + np.arange(len(self.time) + 1)
        return costed_blocks(cost, width)


@dataclass(frozen=True)
class _Tally:
    """Rows filed by event time: those of time k are ``rows[bounds[k]:bounds[k + 1]]``."""

    rows: Ints
    bounds: Ints

    @classmethod
    def of(cls, slot: Ints, n_times: int) -> Self:
        rows = np.flatnonzero(slot)
        slot = slot.take(rows)
        bounds = np.bincount(slot, minlength=n_times + 1).cumsum()
        return cls(rows.take(order(slot)).astype(np.int32), bounds.astype(np.int32))

    def sums(self, times: slice, exog: Floats, risk: Floats) -> Floats:
        from scipy.sparse import csr_array

        bounds = self.bounds[times.start : times.stop + 1]
        rows = self.rows[bounds[0] : bounds[-1]]
        return csr_array((risk.take(rows), rows, bounds - bounds[0]), (len(bounds) - 1, len(exog))) @ exog


def _padded(values: Any) -> Any:
    """A row of zeros first, so that event times numbered from 1 can index the result."""
    return np.concatenate([np.zeros((1, *values.shape[1:]), values.dtype), values])
