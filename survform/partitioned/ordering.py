"""Rows in order of stratum and time across the partitions, so that what these exchange is small.

Some times are knots, which cut the axis into intervals with about equal numbers of rows. The rows that stop inside
an interval are shuffled into one partition, which alone knows that interval's event times. Any other row is at
risk throughout the interval or not at all, so to them it is like a single time. (A row that enters inside it and
outlasts it leaves a censored copy there.) The intervals and the knots are the *steps* of a short axis that all
partitions share. A heavy tie becomes a knot, and its rows may lie anywhere.

If the event times are few, each is a knot, there are no intervals, and no row moves.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..formula import ModelFrame
from ..numerics.arrays.grouped import order
from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.risk_sets import RiskSets
from .dataset import Dataset, cluster_keys
from .parts import Parts
from .tables import Table, between, joined, row_hashes, shuffled, take
from .times import RoundOff, TimeAxis

#: The most event times that can all be knots, and the most sums that a partition would then report.
MOST_KNOTS, MOST_SUMS = 2**14, 2**18
#: The rows of an interval, and the numbers in them.
RANGE_ROWS, RANGE_SIZE = 2**18, 2**22
_HELD = ("exog", "offset", "weights", "strata", "unit")

#: The columns (n, p) that a partition's rows carry, and their offset if they have one.
Carried = Callable[[ModelFrame], tuple[Floats, Floats | None]]


@dataclass(frozen=True)
class OrderedRows:
    """A partition's rows. Each is at risk at some of the ``shared`` steps and at some ``own`` event times."""

    exog: Floats
    offset: Floats | None
    weights: Floats | None
    strata: Ints | None
    #: What joins the rows of a cluster, or else a row and its copy.
    unit: Ints | None
    #: Its events are those at knots.
    shared: RiskSets
    #: The event times inside the partition's interval, if there are any. Those of the stratum that runs on to the
    #: next knot are the ``tail``, for which the shared step at the position ``step`` stands.
    own: RiskSets | None = None
    tail: slice | None = None
    step: int = 0
    #: What a model works out from the times at its first pass, and keeps for the later ones.
    prepared: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Knots:
    """The knots of each stratum. ``cuts`` lists them, each once for every border between partitions that it is."""

    time: Floats
    segments: Segments
    cuts: Ints | None

    @property
    def stride(self) -> int:
        """The steps for each knot: itself, after the interval before it if there are intervals."""
        return 1 if self.cuts is None else 2

    def locate(self, times: Floats, strata: Ints | None) -> tuple[Ints, Bools]:
        """The number of knots up to each time, and whether it is one."""
        codes = 0 if strata is None else strata
        reached = self.segments.search(self.time, times, codes, "right")
        return reached, (self.time.take(reached - 1) == times) & (reached > self.segments.bounds[codes])


@dataclass(frozen=True)
class Ordered:
    """The `OrderedRows` of every partition, with the knots' ``places`` on the time axis."""

    parts: Parts
    knots: Knots
    places: Ints
    #: Whether the rows have units.
    by_unit: bool

    @classmethod
    def of(cls, data: Dataset, axis: TimeAxis, carried: Carried, width: int) -> Self:
        """Order the rows, with their ``width`` columns."""
        places, counts = np.flatnonzero(axis.has_event), axis.counts
        if len(places) <= min(MOST_KNOTS, MOST_SUMS // (width + 1)):
            knots = Knots(*axis.only(places), None)
            tables = data.frames.map(partial(_table, axis.round_off, carried))
            return cls(data.keep(tables.map(partial(_placed, knots))), knots, places, data.n_clusters > 0)
        passed = np.cumsum(counts["stops"] + counts.sums.get("starts", 0))
        count = int(np.ceil(passed[-1] / min(RANGE_ROWS, max(RANGE_SIZE // (width + 1), RANGE_ROWS // 16))))
        borders = passed.searchsorted(np.arange(1, count) * passed[-1] / count)
        # The first event time is a knot too, so that some knot has events.
        places, cuts = np.unique(np.sort(np.append(borders, places[0])), return_inverse=True)
        knots = Knots(*axis.only(places), cuts)
        tables = shuffled(data.frames, count + 1, partial(_route, knots, axis.round_off, carried))
        by_unit = data.n_clusters > 0 or "starts" in counts.sums
        return cls(data.keep(tables.map(partial(_placed, knots))), knots, places, by_unit)


def _table(round_off: RoundOff, carried: Carried, frame: ModelFrame) -> Table:
    (start, stop), (exog, offset), sampling = round_off.times(frame), carried(frame), frame.sampling
    rows = {"start": start, "stop": stop, "event": frame.response.event, "strata": frame.strata}
    unit = None if sampling.cluster is None else cluster_keys(frame)
    values = {"exog": exog, "offset": offset, "weights": sampling.weights, "unit": unit}
    return {name: column for name, column in (rows | values).items() if column is not None}


def _route(
    knots: Knots, round_off: RoundOff, carried: Carried, frame: ModelFrame, source: int
) -> tuple[Table, Ints]:
    assert knots.cuts is not None
    table = _table(round_off, carried, frame)
    cuts_below = knots.cuts.searchsorted(np.arange(len(knots.time) + 1))
    reached, on_knot = knots.locate(table["stop"], frame.strata)
    to = between(cuts_below.take(reached - on_knot), cuts_below.take(reached), source)
    if "start" not in table:
        return table, to
    if "unit" not in table:
        table["unit"] = _row_keys(table, source)
    begun, on_knot = knots.locate(table["start"], frame.strata)
    rows = np.flatnonzero(~on_knot & (begun < reached))
    copies = take(table, rows) | {"stop": knots.time[begun[rows]], "event": np.zeros(len(rows), bool)}
    both = joined([table, copies]) | {"copy": np.arange(len(to) + len(rows)) >= len(to)}
    return both, np.append(to, cuts_below[begun[rows]])


def _row_keys(table: Table, source: int) -> Ints:
    """A number for each row that does not depend on the rows' order. Equal rows are counted off."""
    size = len(table["stop"])
    columns = [*table["exog"].T, *(each for each in table.values() if each.ndim == 1)]
    hashes = row_hashes((column.astype(float, copy=False) for column in columns), size)
    keys = np.empty(size, np.int64)
    keys[hashes.argsort()] = (source << 36) + np.arange(size)
    return keys


def _placed(knots: Knots, table: Table) -> OrderedRows:
    start, stop, event, strata = table.get("start"), table["stop"], table["event"], table.get("strata")
    copy, stride = table.get("copy", np.zeros(len(stop), bool)), knots.stride
    origin = stride * knots.segments.bounds[0 if strata is None else strata]
    reached, on_knot = knots.locate(stop, strata)
    exit, entry = stride * reached * ((stride * reached > origin) & ~copy), None
    if start is not None:
        begun, begins_on_knot = knots.locate(start, strata)
        entry = np.minimum(stride * begun + (stride - 1) * ~begins_on_knot, exit)
        entry *= entry > origin
    steps = Segments(stride * knots.segments.bounds)
    shared = RiskSets(knots.time.repeat(stride), steps, entry, exit, event & on_knot)
    own = _own_sets(table, np.flatnonzero(~on_knot | copy)) if (event & ~on_knot).any() else None
    # In time order every pass reads memory in sequence.
    rows = order(2 * (exit if own is None else own.exit) + event)
    held: dict[str, Any] = {name: table[name].take(rows, axis=0) if name in table else None for name in _HELD}
    placed = OrderedRows(shared=shared.take(rows), own=own and own.take(rows), **held)
    if own is None:
        return placed
    last = int((own.exit * own.event).argmax())
    if reached[last] == knots.segments.bounds[1 if strata is None else strata[last] + 1]:
        return placed
    first = own.segments.bounds[own.segments.codes[-1]]
    return replace(placed, tail=slice(int(first), len(own.time)), step=2 * int(reached[last]))


def _own_sets(table: Table, inside: Ints) -> RiskSets:
    """The risk sets of the rows ``inside`` the interval, in which the partition's other rows have no part."""
    rows = take({name: table[name] for name in ("start", "stop", "event", "strata") if name in table}, inside)
    strata = rows["strata"] - rows["strata"].min() if "strata" in rows else None
    sets = RiskSets.of(rows.get("start"), rows["stop"], rows["event"], strata)

    def spread(values: Any) -> Any:
        result = np.zeros(len(table["stop"]), values.dtype)
        result[inside] = values
        return result

    entry = None if sets.entry is None else spread(sets.entry)
    return RiskSets(sets.time, sets.segments, entry, spread(sets.exit), spread(sets.event))
