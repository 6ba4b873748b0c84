"""How many of the first values of a sequence lie below a limit, for many such questions at once.

Each stretch of the sequence is a wavelet matrix: it is sorted stably by one digit of its values after
another, from the most significant. A position followed through those sorts, along the digits of a limit,
passes each value below the limit at exactly one level. There are O(log n) levels of O(n) work.
"""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ..arrays.blocks import map_blocks, single_thread
from ..arrays.grouped import padded_cumsum
from ..arrays.types import Bools, Floats, Ints, counter_type

# A stretch of this many values, and a batch of this many questions, fit in the processor's cache.
_STRETCH = 2**16
_BATCH = 2**16


def weight_below(
    values: Ints, weights: Floats | None, questions: Sequence[tuple[Ints, Ints]]
) -> tuple[list[Any], Any]:
    """For each (position, limit), the weight of the ``values[:position]`` that are below the limit.

    Values and limits are not negative, and each set of questions has its positions in order.
    Also returns the answer for the whole sequence at every limit. Without weights, rows are counted.

    >>> weight_below(np.array([3, 0, 2, 1]), None, [(np.array([2, 4]), np.array([2, 2]))])
    ([array([1, 2], dtype=int32)], array([0, 1, 2, 3], dtype=int32))
    """
    size = max(int(array.max(initial=1)) for array in (values, *(limits for _, limits in questions))) + 1
    values = values.astype(np.min_scalar_type(size), copy=False)
    # Each stretch pays for every possible limit, so it must be long beside their number.
    length = max(_STRETCH, 4 * size)
    stretches = [slice(first, first + length) for first in range(0, len(values) + 1, length)]
    earlier = np.zeros(
        (len(stretches) + 1, size + 1), counter_type(len(values)) if weights is None else np.float64
    )
    for number, rows in enumerate(stretches):
        np.cumsum(
            np.bincount(values[rows], None if weights is None else weights[rows], size),
            out=earlier[number + 1, 1:],
        )
        earlier[number + 1] += earlier[number]
    answers = [np.zeros(len(positions), earlier.dtype) for positions, _ in questions]

    def answer(number: int) -> None:
        rows = stretches[number]
        batches = [
            ((positions[part] - rows.start).astype(counter_type(length)), limits[part], found[part])
            for (positions, limits), found in zip(questions, answers, strict=True)
            for part in _batches(*positions.searchsorted(np.array([rows.start, rows.stop], positions.dtype)))
        ]
        # Position 0 is followed too, to every limit, and what it passes is taken off.
        origins: Ints = np.zeros(1, np.intp)
        surplus = np.zeros(1, earlier.dtype)
        for level in _levels(
            values[rows], None if weights is None else weights[rows], (size - 1).bit_length()
        ):
            map_blocks(partial(_follow, level), batches)
            origins, surplus = _follow_origins(level, origins, surplus, size)
            del level
        offsets = earlier[number, :size] - surplus
        for _, limits, found in batches:
            found += offsets.take(limits)

    # The steps are short, so threads repay their hand-overs only on a long sequence.
    with single_thread() if len(values) < 4 * _STRETCH else nullcontext():
        map_blocks(answer, range(len(stretches)))
    return answers, earlier[-1, :size]


def _batches(first: int, end: int) -> list[slice]:
    return [slice(at, min(at + _BATCH, end)) for at in range(first, end, _BATCH)]


def _follow(level: "_Counts | _Weights", batch: tuple[Ints, Ints, Any]) -> None:
    """Move a batch of positions through a level, and add what they pass to their answers."""
    positions, limits, found = batch
    passed, moved = level.step(
        positions.astype(np.intp), (limits >> level.shift & level.radix - 1).astype(np.intp)
    )
    found += passed
    if level.shift:
        positions[:] = moved


def _follow_origins(level: "_Counts | _Weights", origins: Ints, passed: Any, size: int) -> tuple[Ints, Any]:
    """`_follow` for position 0 and every limit below ``size``, once for all that share their digits so far."""
    count = ((size - 1) >> level.shift) + 1
    totals, moved = np.empty(count, passed.dtype), np.empty(count if level.shift else 0, np.intp)
    for part in _batches(0, count):
        prefix = np.arange(part.start, part.stop)
        parent = prefix >> (level.radix.bit_length() - 1)
        more, onward = level.step(origins.take(parent), prefix & level.radix - 1)
        totals[part] = passed.take(parent) + more
        if level.shift:
            moved[part] = onward
    return moved, totals


class _Counts:
    """A level of up to 64 digits. Positions are bits, 64 to a word, and are counted by ``bitwise_count``."""

    def __init__(self, digits: Ints, shift: int, bits: int) -> None:
        self.shift, self.radix, self.words = shift, 1 << bits, len(digits) // 64 + 1
        padded = np.full(64 * self.words, self.radix - 1, np.uint8)
        padded[: len(digits)] = digits
        # Row d marks the positions whose digit is below d. Each bit of the digit doubles the rows.
        marks = np.zeros((self.radix + 1, self.words), np.uint64)
        for bit in range(bits):
            clear = ~np.packbits(padded & (1 << bit), bitorder="little").view("<u8")
            np.bitwise_or(marks[: 1 << bit], clear, out=marks[1 << bit : 2 << bit])
            marks[: 1 << bit] &= clear
        marks[-1] = ~marks[0]
        before = np.zeros(marks.shape, counter_type(len(digits)))
        before[:, 1:] = np.bitwise_count(marks[:, :-1])
        np.cumsum(before, axis=1, out=before)
        self.first = before[:-1, -1].astype(np.intp) + np.bitwise_count(marks[:-1, -1])
        self.marks, self.before = marks.ravel(), before.ravel()

    def step(self, position: Ints, digit: Ints) -> tuple[Ints, Ints]:
        """The smaller digits before each position, and its place once the level is sorted."""
        cell = digit * self.words + (position >> 6)
        earlier = (1 << (position & 63).view(np.uint64)) - 1
        below = self.before.take(cell) + np.bitwise_count(self.marks.take(cell) & earlier)
        if not self.shift:
            return below, position
        cell += self.words
        through = self.before.take(cell) + np.bitwise_count(self.marks.take(cell) & earlier)
        return below, self.first.take(digit) + (through - below)


class _Weights:
    """A level of one binary digit, since weights cannot be packed into bits."""

    radix = 2

    def __init__(self, zero: Bools, shift: int, sorted_weights: Floats) -> None:
        self.shift = shift
        self.zeros = np.zeros(len(zero) + 1, counter_type(len(zero)))
        np.cumsum(zero, dtype=self.zeros.dtype, out=self.zeros[1:])
        self.running = padded_cumsum(sorted_weights[: self.zeros[-1]])

    def step(self, position: Ints, digit: Ints) -> tuple[Floats, Ints]:
        """The weight of the smaller digits before each position, and its place once the level is sorted."""
        zeros = self.zeros.take(position).astype(np.intp)
        return self.running.take(zeros * digit), zeros + digit * (position - 2 * zeros + self.zeros[-1])


def _levels(values: Ints, weights: Floats | None, bits: int) -> Iterator[_Counts | _Weights]:
    """The levels, each built when the last is done with."""
    if weights is None:
        for remaining in range(-(-bits // 6), 0, -1):
            width = bits // remaining
            bits -= width
            digits = (values >> bits).astype(np.uint8) & (1 << width) - 1
            yield _Counts(digits, bits, width)
            if bits:
                lower = (values & (1 << bits) - 1).astype(np.min_scalar_type((1 << bits) - 1), copy=False)
                values = lower.take(digits.argsort(kind="stable"))
        return
    for shift in range(bits - 1, -1, -1):
        zero = values & (1 << shift) == 0
        order = np.concatenate([np.flatnonzero(zero), np.flatnonzero(~zero)])
        values, weights = values.take(order), weights.take(order)
        yield _Weights(zero, shift, weights)
