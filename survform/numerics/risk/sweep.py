"""Sums of a tall matrix over the risk sets, by blocks of event times."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..arrays.blocks import costed_blocks, each_block
from ..arrays.grouped import SPARSE_FROM, group_sums, order
from ..arrays.linear import add_to_rows
from ..arrays.segments import Segments
from ..arrays.stacked import StackedRows
from ..arrays.types import Bools, Floats, Ints
from .kaplan_meier import ratio


class TimeSums(NamedTuple):
    """Σ risk · x at some ``times``: over the rows at risk, and over the failing rows if any of the times is tied."""

    times: slice
    sums: Floats
    failed: Floats | None


@dataclass(frozen=True)
class Sweep:
    """The `TimeSums` over the risk sets that have these fields; see `RiskSets.sweep`.

    A large matrix is read in place by sparse products, so neither the weighted rows nor all the sums are held.
    """

    segments: Segments
    entry: Ints | None
    exit: Ints
    event: Bools
    tied: Bools | None

    def suits(self, exog: Floats, risk: Floats, total: Floats) -> bool:
        """Whether the matrix is large, and running sums keep ten digits on average when entries are subtracted."""
        if exog.size < SPARSE_FROM or self.entry is None:
            return exog.size >= SPARSE_FROM
        passed = self.segments.accumulate(group_sums(self.exit, risk, len(total) + 1)[1:], reverse=True)
        return bool(np.abs(ratio(passed, total)).mean() < 1e5)

    def sums(self, exog: Floats, risk: Floats) -> Iterator[TimeSums]:
        """The sums by blocks, from the last time back to the first."""
        failing, leaving, entering = files = self.files

        def within_block(times: slice) -> TimeSums:
            change, failed = leaving.sums(times, exog, risk), None
            if failing is not None and failing.bounds[times.stop] > failing.bounds[times.start]:
                failed = failing.sums(times, exog, risk)
                change += failed
            if entering is not None:
                change -= entering.sums(times, exog, risk)
            return TimeSums(
                times, self.segments.within(times).accumulate(change, reverse=True, out=change), failed
            )

        # A block's sums fit the cache, and a block with few times and many rows is still one thread's share.
        cost = sum(file.bounds for file in files if file) // 8 + np.arange(len(leaving.bounds))
        blocks, carry = costed_blocks(cost, exog.shape[1])[::-1], np.zeros(exog.shape[1])
        del cost
        for block in each_block(within_block, blocks, batch=1):
            # The stratum that runs on into the later block takes the sum that it had reached there.
            begins = self.segments.start_of(block.times.stop)
            add_to_rows(block.sums[max(begins - block.times.start, 0) :], carry)
            carry = block.sums[0].copy()
            yield block

    @cached_property
    def files(self) -> tuple["_File | None", "_File", "_File | None"]:
        """The rows that fail at each tied time, the others that leave after each time, and those that enter."""
        size = int(self.segments.bounds[-1])
        entering = None if self.entry is None else _File.of(self.entry, size)
        if self.tied is None:
            return None, _File.of(self.exit, size), entering
        apart = self.event & np.append(False, self.tied).take(self.exit)
        return _File.of(self.exit, size, apart), _File.of(self.exit, size, ~apart), entering


@dataclass(frozen=True)
class _File:
    """Rows filed by event time: those of time k are ``rows[bounds[k]:bounds[k + 1]]``."""

    rows: Ints
    bounds: Ints

    @classmethod
    def of(cls, slot: Ints, n_times: int, chosen: Bools | bool = True) -> Self:
        chosen = (slot > 0) & chosen
        rows, slot = np.flatnonzero(chosen).astype(np.int32), slot[chosen]
        bounds = np.bincount(slot, minlength=n_times + 1).cumsum(dtype=np.int32)
        return cls(rows.take(order(slot)) if (slot[1:] < slot[:-1]).any() else rows, bounds)

    def sums(self, times: slice, exog: Floats | StackedRows, risk: Floats) -> Floats:
        from scipy.sparse import csr_array

        bounds = self.bounds[times.start : times.stop + 1]
        rows = self.rows[bounds[0] : bounds[-1]]
        weights = csr_array((risk.take(rows), rows, bounds - bounds[0]), (len(bounds) - 1, len(exog)))
        return weights @ exog if isinstance(exog, np.ndarray) else exog.summed(weights)
