"""Counts by distinct time, which add up over blocks and partitions of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays.grouped import group_sums
from ..arrays.segments import Segments
from ..arrays.types import Bools, Floats, Ints
from .kaplan_meier import RiskTable, time_grid

#: Times, their groups (None for one group), and named amounts to count at them.
Amounts = tuple[Floats, Ints | None, Mapping[str, Floats | Bools]]


@dataclass(frozen=True)
class TimeCounts:
    """Named ``sums`` at the distinct times of each group. ``a + b`` counts the rows of both."""

    time: Floats
    segments: Segments
    sums: dict[str, Floats]

    def __getitem__(self, name: str) -> Floats:
        return self.sums[name]

    def __add__(self, other: Self) -> Self:
        both = count_by_time(*((part.time, part.segments.codes, part.sums) for part in (self, other)))
        return replace(self, **vars(both))

    def risk_table(self) -> RiskTable:
        """The table of the sums named "events", "exits" (for any reason) and, under left truncation, "entries"."""
        events, exits = self["events"], self["exits"]
        n_risk = self.segments.accumulate(exits - self.sums.get("entries", 0), reverse=True)
        return RiskTable(self.time, self.segments, np.maximum(n_risk, events), events, lambda: exits - events)


def count_by_time(*parts: Amounts) -> TimeCounts:
    """Sum the amounts of each name by group and time."""
    times, groups, amounts = zip(*parts, strict=True)
    codes = None if groups[0] is None else np.concatenate(groups)
    grid = time_grid(np.concatenate(times), groups=codes if codes is not None and codes.any() else None)
    sums: dict[str, Floats] = {}
    for places, named in zip(np.split(grid.exit, np.cumsum([*map(len, times)])), amounts, strict=False):
        for name, values in named.items():
            total = group_sums(places, values, len(grid.time))
            sums[name] = sums[name] + total if name in sums else total
    return TimeCounts(grid.time, grid.segments, sums)
