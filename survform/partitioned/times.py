"""The `TimeCounts` and `RiskSets` of all partitions together, on which each places its own rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..errors import DataError, TooLargeError, listed
from ..formula import ModelFrame
from ..formula.frame.subjects import recurrences_among
from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Floats, Ints
from ..numerics.risk.risk_sets import RiskSets
from ..numerics.risk.ties import merge_round_off
from ..numerics.risk.time_counts import Amounts, TimeCounts, count_by_time
from ..results.prediction.extension import LastStretch
from .parts import Parts

#: The most distinct times, counted by stratum, times the numbers that a partition reports for each.
MOST_SUMS = 2**24


@dataclass(frozen=True)
class TimeAxis:
    """The distinct start and stop times of each stratum, end to end.

    ``merged`` is ``time`` without round-off. ``starts``, ``stops`` and ``events`` count the rows that begin, end
    and fail at each; ``weight`` is that of the events. ``sets`` has a row for each of these times.
    ``last_stretch`` is what ``extend="hazard"`` continues.
    """

    time: Floats
    merged: Floats
    segments: Segments
    starts: Floats
    stops: Floats
    events: Floats
    weight: Floats
    sets: RiskSets
    last_stretch: LastStretch

    @classmethod
    def of(cls, frames: Parts, width: int) -> Self:
        """Gather the times of right-censored or start-stop rows, for a fit that sums ``width`` numbers at each."""
        table = frames.reduce(
            lambda frame: _checked(width, _count(frame)), lambda a, b: _checked(width, a + b)
        )
        merged, strata = merge_round_off(table.time), table.segments.codes
        starts, stops, events, weight = (
            table.sums[name] for name in ("starts", "stops", "failures", "weight")
        )
        sets = RiskSets.of(None, merged, events > 0, strata)
        stretch = _last_stretch(count_by_time((merged, strata, table.sums)))
        return cls(table.time, merged, table.segments, starts, stops, events, weight, sets, stretch)

    def recurrences(self) -> str | None:
        """If the rows look like recurrent events, a sentence that says so."""
        if not self.starts.any():
            return None
        times, place = np.unique(self.merged, return_inverse=True)
        entering, failing = (np.bincount(place, rows).astype(np.intp) for rows in (self.starts, self.events))
        return recurrences_among(
            times[entering > 0], entering[entering > 0], times[failing > 0], failing[failing > 0]
        )

    def risk_sets(self, frame: ModelFrame) -> RiskSets:
        """A partition's rows among the event times of the whole data."""
        response, strata = frame.response, 0 if frame.strata is None else frame.strata

        def place(times: Floats) -> Ints:
            return self.segments.search(self.time, times, strata, "left")

        stop, entry = place(response.time), None
        if response.start is not None:
            start = place(response.start)
            if (empty := self.merged.take(start) == self.merged.take(stop)).any():
                raise DataError(
                    f"The row(s) {listed(frame.index[empty], 5)} start and stop at one time, but for round-off. "
                    "Leave them out."
                )
            entry = self.sets.exit.take(start)
        return replace(self.sets, entry=entry, exit=self.sets.exit.take(stop), event=response.event)


def _count(frame: ModelFrame) -> TimeCounts:
    y, counts, rows = frame.response, frame.sampling.counts, np.ones(len(frame.response))
    ends = {
        "starts": 0 * rows,
        "stops": rows,
        "failures": y.event,
        "weight": y.event * frame.sampling.row_weights,
    }
    parts: list[Amounts] = [(y.time, frame.strata, ends | {"exits": counts, "events": counts * y.event})]
    if y.start is not None:
        parts.append((y.start, frame.strata, {"starts": rows, "entries": counts}))
    return count_by_time(*parts)


def _last_stretch(counts: TimeCounts) -> LastStretch:
    table, ends, first = (
        counts.risk_table(),
        np.flatnonzero(counts.sums["stops"]),
        counts.segments.bounds[:-1],
    )
    # A stratum of start-stop rows opens with a time at which no row stops.
    origin = np.where(counts.sums["stops"][first], 0, table.time[first])
    segments = Segments(ends.searchsorted(table.segments.bounds))
    return LastStretch.of(table.time[ends], segments, table.n_risk[ends], table.n_event[ends], origin)


def _checked(width: int, table: TimeCounts) -> TimeCounts:
    if len(table.time) * width > MOST_SUMS:
        raise TooLargeError(
            f"The Dask frame has over {len(table.time):,} distinct times (counted by stratum), and this fit takes at "
            f"most {MOST_SUMS // width:,}, since every partition reports {width} sums at each. Round the times, "
            "as in Surv(ceiling(time), event), use fewer strata, or fit in memory."
        )
    return table
