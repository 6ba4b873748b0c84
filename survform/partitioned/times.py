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
    """The counts at the distinct start and stop times of each stratum, and the risk sets with a row for each time.

    Besides the sums of a risk table, ``counts`` has the rows that begin ("starts"), end ("stops") and fail
    ("failures"), and the "weight" of the last. ``merged`` is its times without round-off.
    """

    counts: TimeCounts
    merged: Floats
    sets: RiskSets

    @classmethod
    def of(cls, frames: Parts, width: int) -> Self:
        """Gather the times of right-censored or start-stop rows, for a fit that sums ``width`` numbers at each."""
        counts = frames.reduce(
            lambda rows: _checked(width, _count(rows)), lambda a, b: _checked(width, a + b)
        )
        merged = merge_round_off(counts.time)
        return cls(counts, merged, RiskSets.of(None, merged, counts["failures"] > 0, counts.segments.codes))

    @property
    def last_stretch(self) -> LastStretch:
        """What ``extend="hazard"`` continues."""
        counts = count_by_time((self.merged, self.counts.segments.codes, self.counts.sums))
        table, ends, bounds = counts.risk_table(), np.flatnonzero(counts["stops"]), counts.segments.bounds
        # A stratum of start-stop rows opens with a time at which no row stops.
        origin = np.where(counts["stops"][bounds[:-1]], 0, table.time[bounds[:-1]])
        segments = Segments(ends.searchsorted(bounds))
        return LastStretch.of(table.time[ends], segments, table.n_risk[ends], table.n_event[ends], origin)

    def recurrences(self) -> str | None:
        """If the rows look like recurrent events, a sentence that says so."""
        if "starts" not in self.counts.sums:
            return None
        pooled = count_by_time((self.merged, None, self.counts.sums))
        time, entering, failing = pooled.time, pooled["starts"].astype(int), pooled["failures"].astype(int)
        return recurrences_among(
            time[entering > 0], entering[entering > 0], time[failing > 0], failing[failing > 0]
        )

    def risk_sets(self, frame: ModelFrame) -> RiskSets:
        """A partition's rows among the event times of the whole data."""
        response, strata = frame.response, 0 if frame.strata is None else frame.strata

        def place(times: Floats) -> Ints:
            return self.counts.segments.search(self.counts.time, times, strata, "left")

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
    ends = {"stops": rows, "failures": y.event * rows, "weight": y.event * frame.sampling.row_weights}
    parts: list[Amounts] = [(y.time, frame.strata, {"exits": counts, "events": counts * y.event, **ends})]
    if y.start is not None:
        parts.append((y.start, frame.strata, {"starts": rows, "entries": counts}))
    return count_by_time(*parts)


def _checked(width: int, table: TimeCounts) -> TimeCounts:
    if len(table.time) * width > MOST_SUMS:
        raise TooLargeError(
            f"The Dask frame has over {len(table.time):,} distinct times (counted by stratum), and this fit takes at "
            f"most {MOST_SUMS // width:,}, since every partition reports {width} sums at each. Round the times, "
            "as in Surv(ceiling(time), event), use fewer strata, or fit in memory."
        )
    return table
