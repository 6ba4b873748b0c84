"""Ordering (start, stop] intervals, and cutting them into pieces."""

from dataclasses import dataclass

import numpy as np

from ..risk.ties import merge_round_off
from .blocks import check_memory
from .grouped import order, ranks, spans
from .types import Bools, Floats, Ints


def by_subject_and_time(subject: Ints, time: Floats) -> Ints:
    """The stable order by subject code, then time."""
    distinct, rank = ranks(time)
    return order(subject.astype(np.int64) * len(distinct) + rank)


def previous_rows(subject: Ints, time: Floats) -> Ints:
    """The position of the subject's row before each row, or -1."""
    ordered, previous = by_subject_and_time(subject, time), np.full(len(time), -1)
    follows = np.flatnonzero(np.diff(subject[ordered]) == 0)
    previous[ordered[follows + 1]] = ordered[follows]
    return previous


def continued_rows(previous: Ints, start: Floats, stop: Floats, groups: Ints | None = None) -> Bools:
    """Which rows their subject's next row takes up at once, in the same group, so that they are not censored."""
    joins = (previous >= 0) & (stop[previous] == start) & (groups is None or groups[previous] == groups)
    return np.bincount(previous[joins], minlength=len(stop)) > 0


def merge_across(*arrays: Floats) -> list[Floats]:
    """The arrays with round-off ties merged among all their finite times, so that 0.1 + 0.2 is 0.3."""
    times = np.concatenate(arrays)
    known = slice(None) if (finite := np.isfinite(times)).all() else finite
    times[known] = merge_round_off(times[known])
    return np.split(times, np.cumsum([len(array) for array in arrays[:-1]]))


@dataclass(frozen=True)
class Pieces:
    """Pieces of intervals, row by row and in order of time.

    Each comes from a ``row``. The ``last`` ends where its row did, and so keeps the row's event. ``cut`` is the
    position of the cut that ends a piece; for a last piece, one past the row's cuts.
    """

    row: Ints
    start: Floats
    stop: Floats
    last: Bools
    cut: Ints


def split(start: Floats, stop: Floats, cuts: Floats, width: int = 0) -> Pieces:
    """Cut every interval at those of the rising ``cuts`` that lie strictly inside it.

    A row with a missing end stays whole. ``width`` is how many bytes the caller will add to each piece.

    >>> pieces = split(np.array([0.0, 4]), np.array([5.0, 6]), np.array([2.0, 4]))
    >>> pieces.row, pieces.start, pieces.stop
    (array([0, 0, 0, 1]), array([0., 2., 4., 4.]), array([2., 4., 5., 6.]))
    """
    first = np.searchsorted(cuts, start, "right")
    counts = np.where(start < stop, np.searchsorted(cuts, stop) - first, 0)
    return split_each(start, stop, cuts, first, counts, width)


def split_each(
    start: Floats, stop: Floats, cuts: Floats, first: Ints, counts: Ints, width: int = 0
) -> Pieces:
    """Cut row ``i`` at its own ``cuts[first[i] : first[i] + counts[i]]``."""
    sizes = counts + 1
    total = int(sizes.sum())
    check_memory(total * (48 + width), f"Splitting into {total:,} rows", "Use fewer cut times or columns.")
    ends = sizes.cumsum()
    row, cut = spans(first, first + sizes)
    last = np.zeros(total, dtype=bool)
    last[ends - 1] = True
    new_stop = np.append(cuts, np.nan).take(cut)
    new_stop[ends - 1] = stop
    new_start = np.roll(new_stop, 1)
    new_start[ends - sizes] = start
    return Pieces(row, new_start, new_stop, last, cut)
