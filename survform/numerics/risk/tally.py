"""Rows that differ only in their time and a small label, put in order by one sort of values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.grouped import order, ranks
from ..arrays.segments import Segments
from ..arrays.types import Bools, Floats, Ints
from .ties import tied_to_next


@dataclass(frozen=True)
class Tally:
    """Cells of like rows, in order of group and time. Times that agree to round-off are one time.

    ``time`` has each group's distinct times, end to end. A cell has a ``kind``, is or is not the ``first`` at its
    time, and ``repeats`` so many rows; that is None if each cell is one row.
    """

    time: Floats
    segments: Segments
    kind: Ints
    repeats: Floats | None
    first: Bools

    @cached_property
    def place(self) -> Ints:
        """The position of each cell's time."""
        place = self.first.astype(np.intp)
        place[0] = 0
        return place.cumsum(out=place)

    @cached_property
    def _others(self) -> tuple[Ints, Ints]:
        """The cells that are not the first at their time, and its position."""
        cells = np.flatnonzero(~self.first)
        return cells, cells - np.arange(1, len(cells) + 1)

    def count(self, chosen: Bools) -> Floats:
        """The number of rows in the ``chosen`` cells at each time."""
        rows = chosen if self.repeats is None else chosen * self.repeats
        cells, places = self._others
        counts = _kept(rows, self.first).astype(float, copy=False)
        np.add.at(counts, places, rows.take(cells).astype(float))
        return counts

    def at_risk(self) -> Floats:
        """The number of rows that last until each time."""
        if self.repeats is None:
            left = _kept(np.arange(len(self.kind), 0.0, -1), self.first)
        else:
            left = self.repeats[::-1].cumsum()[::-1].compress(self.first)
        if len(self.segments) > 1:
            left -= np.append(left, 0).take(self.segments.bounds[1:]).repeat(self.segments.sizes)
        return left


def tally(time: Floats, kind: Ints | Bools, groups: Ints | None = None) -> Tally:
    """Sort rows by group and time. ``kind`` and ``groups`` are codes from 0.

    >>> cells = tally(np.array([0.3, 2.0, 0.1 + 0.2]), np.array([1, 0, 1]))
    >>> cells.time, cells.count(cells.kind == 1), cells.at_risk()
    (array([0.3, 2. ]), array([2., 0.]), array([3., 1.]))
    """
    width = int(kind.max()).bit_length()
    labels = kind if groups is None else np.left_shift(groups, width, dtype=np.int64) | kind
    time, label, repeats = _sorted_cells(np.asarray(time, dtype=float), labels)
    first = np.ones(len(time), dtype=bool)
    tied = tied_to_next(time) + 1
    first[tied] = False
    if groups is None:
        time = _kept(time, first)
        return Tally(time, Segments(np.array([0, len(time)])), label, repeats, first)
    opens_run = first[tied - 1]
    time[tied] = time[tied[opens_run] - 1].take(opens_run.cumsum() - 1)
    group = label >> width
    # NumPy sorts codes of up to 16 bits by counting.
    by_group = group.argsort(kind="stable") if group.itemsize <= 2 else order(group)
    time, label, group = time.take(by_group), label.take(by_group), group.take(by_group)
    first[1:] = (time[1:] != time[:-1]) | (group[1:] != group[:-1])
    bounds = _kept(group, first).searchsorted(np.arange(group[-1] + 2, dtype=group.dtype))
    repeats = None if repeats is None else repeats.take(by_group)
    return Tally(_kept(time, first), Segments(bounds), label & (1 << width) - 1, repeats, first)


def _kept(values: NDArray[Any], mask: Bools) -> NDArray[Any]:
    """``values[mask]``, which is quick only for a mask that is nearly all true."""
    dropped = len(mask) - np.count_nonzero(mask)
    return values.compress(mask) if 32 * dropped > len(mask) else values[mask] if dropped else values


def _sorted_cells(time: Floats, label: Ints | Bools) -> tuple[Floats, Ints, Floats | None]:
    """The times and labels in order, with their repeats if there are many."""
    width = int(label.max()).bit_length()
    keys, decode = _keys(time, width)
    keys <<= width
    keys |= label
    keys, repeats = _in_order(keys)
    labels = keys.astype(np.min_scalar_type(-(2 << width)))
    labels &= (1 << width) - 1
    keys >>= width
    return decode(keys), labels, repeats


def _in_order(keys: Ints) -> tuple[Ints, Floats | None]:
    """The keys, sorted in place; or, if most are repeats, the distinct ones and their counts."""
    if 2 * int(keys.max()) < len(keys):
        counts = np.bincount(keys)
        keys = np.flatnonzero(counts > 0)
        return keys, counts.take(keys).astype(float)
    keys.sort()
    is_last = np.append(keys[1:] != keys[:-1], True)
    if 2 * np.count_nonzero(is_last) >= len(keys):
        return keys, None
    last = np.flatnonzero(is_last)
    return keys.take(last), np.diff(last, prepend=-1).astype(float)


def _keys(time: Floats, spare: int) -> tuple[Ints, Callable[[Ints], Floats]]:
    """Integers in the order of the times, with ``spare`` bits unused, and the way back from sorted ones.

    Whole numbers stand for themselves. Other floats from 0 up sort as their bits do, and counted from just
    below the least positive time, those of real data leave several bits. What is left is ranked.
    """
    low, high = time.min(), time.max()
    if low >= 0 and high < 2.0 ** (31 - spare) - 1 and not (time[:64] % 1).any():
        whole = time.astype(np.int32)
        if (whole == time).all():
            return whole, lambda keys: keys.astype(float)
    least = low or time.min(where=time > 0, initial=high)
    base = int(least.view(np.int64)) - 1
    if least <= 0 or (int(high.view(np.int64)) - base).bit_length() + spare > 63:
        distinct, rank = ranks(time)
        return rank, distinct.take

    def decode(keys: Ints) -> Floats:
        keys[keys.searchsorted(1) :] += base
        return keys.view(float)

    return (time if low else np.maximum(time, np.nextafter(least, 0))).view(np.int64) - base, decode
