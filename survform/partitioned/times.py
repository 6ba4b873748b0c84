"""One axis of times for all partitions, on which each can build its share of the risk sets."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from ..errors import DataError, TooLargeError, listed
from ..formula import ModelFrame
from ..formula.frame.subjects import recurrences_among
from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Floats, Ints
from ..numerics.risk.risk_sets import RiskSets
from ..numerics.risk.ties import merge_round_off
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
        table = frames.reduce(partial(_tabulate, width), partial(_merge, width))
        stratum, time = (table[name].to_numpy() for name in ("stratum", "time"))
        starts, stops, events, weight = (
            table[["starts", "stops", "events", "weight"]].to_numpy(float).T.copy()
        )
        merged = merge_round_off(time)
        segments = Segments(np.append(0, np.bincount(stratum).cumsum()))
        sets = RiskSets.of(None, merged, events > 0, stratum)
        return cls(time, merged, segments, starts, stops, events, weight, sets, _last_stretch(table, merged))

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


def _tabulate(width: int, frame: ModelFrame) -> pd.DataFrame:
    response, stratum = frame.response, 0 if frame.strata is None else frame.strata
    counts = frame.sampling.counts
    weight = response.event * (1.0 if frame.sampling.weights is None else frame.sampling.weights)
    columns = {
        "stratum": stratum,
        "time": response.time,
        "starts": 0,
        "stops": 1,
        "events": response.event * 1,
        "weight": weight,
        "leaving": counts,
        "failing": counts * response.event,
    }
    tables = [pd.DataFrame(columns)]
    if response.start is not None:
        nothing = dict.fromkeys(["stops", "events", "weight", "failing"], 0)
        tables.append(
            pd.DataFrame(columns | nothing | {"time": response.start, "starts": 1, "leaving": -counts})
        )
    return _merge(width, *tables)


def _last_stretch(table: pd.DataFrame, merged: Floats) -> LastStretch:
    table = table.assign(time=merged).groupby(["stratum", "time"], as_index=False).sum()
    table["at_risk"] = table[::-1].groupby("stratum")["leaving"].cumsum()
    # A stratum of start-stop rows opens with a time at which no row stops.
    opening, ends = table.groupby("stratum").first(), table[table["stops"] > 0]
    time, at_risk, failing = ends[["time", "at_risk", "failing"]].to_numpy(float).T
    segments = Segments(np.append(0, np.bincount(ends["stratum"]).cumsum()))
    return LastStretch.of(time, segments, at_risk, failing, np.where(opening["stops"], 0, opening["time"]))


def _merge(width: int, *tables: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat(tables).groupby(["stratum", "time"], as_index=False).sum()
    if len(table) * width > MOST_SUMS:
        raise TooLargeError(
            f"The Dask frame has over {len(table):,} distinct times (counted by stratum), and this fit takes at "
            f"most {MOST_SUMS // width:,}, since every partition reports {width} sums at each. Round the times, "
            "as in Surv(ceiling(time), event), use fewer strata, or fit in memory."
        )
    return table
