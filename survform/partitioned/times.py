"""The counts at the distinct times of all partitions. They stay on the client."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..errors import DataError, listed
from ..formula import ModelFrame
from ..formula.frame.subjects import recurrences_among
from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.ties import merge_round_off
from ..numerics.risk.time_counts import Amounts, TimeCounts, count_by_time
from ..results.prediction.extension import LastStretch
from .parts import Parts

#: The partitions whose counts the client holds at once.
_BATCH = 128
#: The sums of a risk table, and the counts that they are without weights.
_TABLE = {"exits": "stops", "events": "failures", "entries": "starts"}


class RoundOff(NamedTuple):
    """The times that differ from a smaller one only by round-off, and what each becomes."""

    old: Floats
    new: Floats

    def times(self, frame: ModelFrame) -> tuple[Floats | None, Floats]:
        """A partition's start and stop times, merged as over the whole data."""
        y = frame.response
        start, stop = None if y.start is None else self.merged(y.start), self.merged(y.time)
        if start is not None and (empty := start == stop).any():
            raise DataError(
                f"The row(s) {listed(frame.index[empty], 5)} start and stop at one time, but for round-off. "
                "Leave them out."
            )
        return start, stop

    def merged(self, times: Floats) -> Floats:
        if not len(self.old):
            return times
        place = pd.Index(self.old).get_indexer(pd.Index(times))
        return np.where(place < 0, times, self.new.take(place))


@dataclass(frozen=True)
class TimeAxis:
    """The rows that begin ("starts"), end ("stops") and fail ("failures") at the distinct times of each stratum.

    With frequency weights, ``counts`` also has the sums of a risk table.
    """

    counts: TimeCounts
    round_off: RoundOff

    @classmethod
    def of(cls, frames: Parts) -> Self:
        """Gather the times of right-censored or start-stop rows."""
        counts = gather_counts(frames, _count)
        merged = merge_round_off(counts.time)
        moved = np.flatnonzero(merged != counts.time)
        old, first = np.unique(counts.time[moved], return_index=True)
        if len(moved):
            # Merging keeps the order, so the times that it has made equal are neighbours.
            opens = counts.segments.shifted(merged, np.nan) != merged
            kept = np.flatnonzero(opens)
            sums = {name: np.add.reduceat(values, kept) for name, values in counts.sums.items()}
            counts = TimeCounts(merged[kept], Segments(kept.searchsorted(counts.segments.bounds)), sums)
        return cls(counts, RoundOff(old, merged[moved[first]]))

    @cached_property
    def has_event(self) -> Bools:
        """Which are the event times."""
        return self.counts["failures"] > 0

    def only(self, places: Ints) -> tuple[Floats, Segments]:
        """The times at some rising places, and their strata."""
        return self.counts.time.take(places), Segments(places.searchsorted(self.counts.segments.bounds))

    def last_stretch(self) -> LastStretch:
        """What ``extend="hazard"`` continues."""
        counts, first = self.counts, self.counts.segments.bounds[:-1]
        rows = {name: counts[unweighted] for name, unweighted in _TABLE.items() if unweighted in counts.sums}
        table = TimeCounts(counts.time, counts.segments, rows | counts.sums).risk_table()
        if "starts" not in counts.sums:
            return LastStretch.of(table.time, table.segments, table.n_risk, table.n_event)
        # A stratum of start-stop rows opens with a time at which no row stops.
        ends = np.flatnonzero(counts["stops"])
        return LastStretch.of(*self.only(ends), table.n_risk[ends], table.n_event[ends], table.time[first])

    def recurrences(self) -> str | None:
        """If the rows look like recurrent events, a sentence that says so."""
        if "starts" not in self.counts.sums:
            return None
        pooled = self.counts
        if len(pooled.segments) > 1:
            pooled = count_by_time((pooled.time, None, pooled.sums))
        time, entering, failing = pooled.time, pooled["starts"].astype(int), pooled["failures"].astype(int)
        return recurrences_among(
            time[entering > 0], entering[entering > 0], time[failing > 0], failing[failing > 0]
        )


def gather_counts(parts: Parts, count: Callable[[Any], TimeCounts]) -> TimeCounts:
    """The sum of each partition's ``count``. The client adds them, as they may be too many for a worker."""

    def compact(part: Any) -> Amounts:
        time, groups, sums = _amounts(count(part))
        return time, groups, {name: _narrowed(values) for name, values in sums.items()}

    tasks = parts.map(compact).delayed
    found: list[Amounts] = []
    for first in range(0, len(parts), _BATCH):
        found += Parts(tasks[first : first + _BATCH]).collect()
        total = count_by_time(_end_to_end(found))
        found = [_amounts(total)]
    return total


def _narrowed(values: Any) -> Any:
    """Counts as single bytes if that loses nothing, as with untied times."""
    small = np.minimum(values, 255).astype(np.uint8)
    return small if (small == values).all() else values


def _amounts(counts: TimeCounts) -> Amounts:
    return counts.time, counts.segments.codes if len(counts.segments) > 1 else None, counts.sums


def _end_to_end(found: list[Amounts]) -> Amounts:
    times, groups, sums = zip(*found, strict=True)

    def filled(parts: Any) -> Any:
        pairs = zip(parts, times, strict=True)
        return np.concatenate(
            [np.zeros(len(time), np.uint8) if part is None else part for part, time in pairs]
        )

    names = dict.fromkeys(name for each in sums for name in each)
    codes = None if all(each is None for each in groups) else filled(groups)
    return np.concatenate(times), codes, {name: filled([each.get(name) for each in sums]) for name in names}


def _count(frame: ModelFrame) -> TimeCounts:
    y, sampling = frame.response, frame.sampling
    rows: Floats = np.ones(len(y))
    ends, starts = {"stops": rows, "failures": y.event * rows}, {"starts": rows}
    if sampling.weights is not None:
        ends |= {"exits": sampling.counts, "events": sampling.counts * y.event}
        starts |= {"entries": sampling.counts}
    parts: list[Amounts] = [(y.time, frame.strata, ends)]
    return count_by_time(*parts, *([] if y.start is None else [(y.start, frame.strata, starts)]))
