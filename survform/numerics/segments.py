"""Running sums and searches within the consecutive segments of one array."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .arrays import Floats, Ints

# From this length on, one NumPy call for a segment costs less than padding it into a shared block.
LONG = 512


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

    def accumulate(self, values: Floats, operation: np.ufunc = np.add, *, reverse: bool = False) -> Floats:
        """Accumulate down the rows, afresh in each segment, so that none loses digits to another."""
        result = np.empty_like(values)
        step = -1 if reverse else 1
        alone = self.sizes >= (LONG if len(self) > 16 else 1)
        for first, end in zip(self.bounds[:-1][alone].tolist(), self.bounds[1:][alone].tolist(), strict=True):
            operation.accumulate(values[first:end][::step], out=result[first:end][::step])
        if len(self) > 16:
            octave = np.where(alone, 0, np.frexp(self.sizes)[1])
            for level in np.unique(octave[octave > 0]):
                chosen = octave == level
                sizes = self.sizes[chosen][:, None]
                offsets = np.arange(sizes.max())
                origin = self.bounds[1:] - 1 if reverse else self.bounds[:-1]
                index = origin[chosen][:, None] + step * np.minimum(offsets, sizes - 1)
                inside = offsets < sizes
                result[index[inside]] = operation.accumulate(values[index], axis=1)[inside]
        return result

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
