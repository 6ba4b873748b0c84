"""Running sums and searches within the consecutive segments of one array."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from .grouped import order, spans
from .types import Floats, Ints

# From this length on, one NumPy call for a segment costs less than its share of a joint pass.
LONG = 256
FEW = 16
_RUN = 32


@dataclass(frozen=True)
class Segments:
    """Segment ``g`` of an array is ``bounds[g]:bounds[g + 1]``. A segment may be empty."""

    bounds: Ints

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def sizes(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    @cached_property
    def codes(self) -> Ints:
        """The segment of each position."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def start_of(self, position: int) -> int:
        """Where the segment of a position begins; the end of the array stands for itself."""
        return int(self.bounds[self.bounds.searchsorted(position, "right") - 1])

    def within(self, part: slice) -> "Segments":
        """The segments of a part of the array."""
        inner = self.bounds[
            self.bounds.searchsorted(part.start, "right") : self.bounds.searchsorted(part.stop)
        ]
        return Segments(np.concatenate([[part.start], inner, [part.stop]]) - part.start)

    def accumulate(
        self,
        values: Floats,
        operation: np.ufunc = np.add,
        *,
        reverse: bool = False,
        out: Floats | None = None,
    ) -> Floats:
        """Accumulate down the rows, afresh in each segment, so that none loses digits to another."""
        result, step = np.empty_like(values) if out is None else out, -1 if reverse else 1
        if len(self.bounds) == 2:
            _scan(operation, values[::step], result[::step])
            return result
        for first, end in self._long:
            _scan(operation, values[first:end][::step], result[first:end][::step])
        if len(self) > FEW:
            # The k-th positions of all short segments lie side by side, so one call advances them all.
            index, counts = self._backward if reverse else self._forward
            work, here = values.take(index, axis=0), 0
            for before, count in pairwise(counts):
                ahead = work[here + before : here + before + count]
                operation(work[here : here + count], ahead, out=ahead)
                here += before
            result[index] = work
        return result

    @cached_property
    def _long(self) -> list[list[int]]:
        alone = np.flatnonzero(self.sizes >= (LONG if len(self) > FEW else 1))
        return np.column_stack([self.bounds[alone], self.bounds[alone + 1]]).tolist()

    @cached_property
    def _forward(self) -> tuple[Ints, list[int]]:
        return self._side_by_side(self.bounds[:-1], 1)

    @cached_property
    def _backward(self) -> tuple[Ints, list[int]]:
        return self._side_by_side(self.bounds[1:] - 1, -1)

    def _side_by_side(self, origin: Ints, step: int) -> tuple[Ints, list[int]]:
        """The short segments' first positions, longest segment first, then their second ones; and how many."""
        sizes = np.where(self.sizes < LONG, self.sizes, 0)
        counts = len(sizes) - np.bincount(sizes).cumsum()[:-1]
        depth, rank = spans(np.zeros_like(counts), counts)
        return origin.take(order(LONG - sizes)).take(rank) + step * depth, counts.tolist()

    def shifted(self, values: Floats, first: Floats | float) -> Floats:
        """The value at the position before, and ``first`` (one, or one a segment) where a segment begins."""
        result = np.empty_like(values)
        result[1:] = values[:-1]
        filled = self.sizes > 0
        result[self.bounds[:-1][filled]] = first[filled] if isinstance(first, np.ndarray) else first
        return result

    def search(
        self, values: Floats, targets: Floats, codes: Ints | int, side: Literal["left", "right"]
    ) -> Ints:
        """``searchsorted`` of each target in its own sorted segment, as a position in ``values``."""
        if len(self) == 1:
            return np.searchsorted(values, targets, side) + np.zeros_like(codes)
        low, high, targets = np.broadcast_arrays(self.bounds[codes], self.bounds[codes + 1], targets)
        precedes = np.less if side == "left" else np.less_equal
        for _ in range(int(self.sizes.max()).bit_length()):
            middle = (low + high) // 2
            onward = precedes(values.take(middle, mode="clip"), targets) & (low < high)
            low, high = np.where(onward, middle + 1, low), np.where(onward, high, middle)
        return low


def _scan(operation: np.ufunc, values: Floats, out: Floats) -> None:
    """``operation.accumulate`` down the rows.

    NumPy walks down one column at a time. For a wide sum it is four times as fast to add whole rows:
    within short runs, each of which starts from the running sum of the runs before it. Each step of one long
    column waits for the last, so it goes in pairs; a value that adds nothing still changes no digit.
    """
    if values.ndim == 1 and len(values) > 2**13:
        out[0], pairs = values[0], operation(values[:-1:2], values[1::2], out=out[1::2])
        operation.accumulate(pairs, out=pairs)
        operation(pairs[: (len(values) - 1) // 2], values[2::2], out=out[2::2])
        return
    runs, wide = len(values) // _RUN, values.ndim == 2 and values.shape[1] > 3 and values.dtype == out.dtype
    if runs < 16 or not wide or operation is not np.add or not values.strides[1] == out.strides[1] == 8:
        operation.accumulate(values, out=out)
        return
    # A row is moved as one item, so that the k-th rows of all runs come to lie side by side.
    item, whole = f"V{8 * values.shape[1]}", _RUN * runs
    source, target = (part[:whole].view(item).reshape(runs, _RUN).T for part in (values, out))
    work = (moved := source.copy()).view(values.dtype).reshape(_RUN, runs, -1)
    for k in range(1, _RUN):
        work[k] += work[k - 1]
    work[:, 1:] += work[-1, :-1].cumsum(axis=0)
    target[...] = moved
    out[whole:] = values[whole:].cumsum(axis=0) + work[-1, -1]
