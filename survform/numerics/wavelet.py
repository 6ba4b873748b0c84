"""Counts of small values in ranges of a sequence, for many ranges at once: a wavelet matrix.

The sequence is sorted stably by one digit of its values after another, from the most significant.
A position followed through those sorts, along the digits of a limit, passes each value below the limit
at exactly one level. Each level costs O(n) and there are O(log n) of them.
"""

import numpy as np

from .arrays import Floats, Ints

_WORD = 6  # 2**6 positions share a 64-bit word
_BIT = np.uint64(1) << np.arange(64, dtype=np.uint64)
_CHUNK = 16384  # queries whose temporaries fit in the processor's cache


def potential(values: Ints, weights: Floats | None, positions: Ints, limits: Ints) -> Floats | Ints:
    """F(position, limit), such that F(b, limit) − F(a, limit) is the weight of ``values[a:b] < limit``.

    Values and limits are not negative, and positions run from 0 to ``len(values)``.

    >>> found = potential(np.array([3, 0, 2, 1]), None, np.array([1, 4]), np.array([2, 2]))
    >>> int(found[1] - found[0])
    2
    """
    bits = max(int(values.max(initial=1)), int(limits.max(initial=1))).bit_length()
    values = values.astype(np.min_scalar_type(2**bits - 1), copy=False)
    if weights is None:
        return _count(values, positions.astype(np.intp), limits, bits)
    return _weigh(values, weights, positions, limits.astype(values.dtype), bits)


def _count(values: Ints, positions: Ints, limits: Ints, bits: int) -> Ints:
    levels = -(-bits // _WORD)
    width = -(-bits // levels)
    last = (1 << width) - 1
    total = np.zeros(len(positions), np.intp)
    for shift in range(width * (levels - 1), -1, -width):
        digits = (values >> shift).astype(np.uint8) & last
        marks, before = _index(digits, last + 1)
        words = marks.shape[1]
        first = before[:-1, -1] + np.bitwise_count(marks[:-1, -1])
        marks, before = marks.ravel(), before.ravel()
        for at in range(0, len(positions), _CHUNK):
            part = slice(at, at + _CHUNK)
            digit = (limits[part] >> shift & last).astype(np.intp)
            cell = digit * words + (positions[part] >> _WORD)
            earlier = (1 << (positions[part] & 63).view(np.uint64)) - 1
            below = before.take(cell) + np.bitwise_count(marks.take(cell) & earlier)
            total[part] += below
            if shift:
                cell += words
                through = before.take(cell) + np.bitwise_count(marks.take(cell) & earlier)
                positions[part] = first.take(digit) + through - below
        if shift:
            values = values.take(np.argsort(digits, kind="stable"))
    return total


def _index(digits: Ints, radix: int) -> tuple[Ints, Ints]:
    """For each digit and word: the bits of the positions with a smaller digit, and their count so far."""
    words = (len(digits) >> _WORD) + 1
    marks = np.zeros((radix + 1, words), np.uint64)
    word, bit = np.arange(min(_CHUNK, len(digits))) >> _WORD, np.tile(_BIT, min(_CHUNK >> _WORD, words))
    for at in range(0, len(digits), _CHUNK):
        part = digits[at : at + _CHUNK].astype(np.intp)
        cell = part * words + word[: len(part)]
        np.add.at(marks.ravel()[words + (at >> _WORD) :], cell, bit[: len(part)])
    for digit in range(2, radix + 1):
        marks[digit] += marks[digit - 1]
    before = np.zeros(marks.shape, np.int32 if len(digits) < 2**31 else np.int64)
    np.cumsum(np.bitwise_count(marks[:, :-1]), axis=1, dtype=before.dtype, out=before[:, 1:])
    return marks, before


def _weigh(values: Ints, weights: Floats, positions: Ints, limits: Ints, bits: int) -> Floats:
    """Weights cannot be packed into bits, so this takes one binary digit at a time."""
    total = np.zeros(len(positions))
    positions = positions.astype(np.intp)
    zeros_before = np.zeros(len(values) + 1, np.intp)
    running = np.zeros(len(values) + 1)
    for shift in range(bits - 1, -1, -1):
        zero = values & (1 << shift) == 0
        np.cumsum(zero, out=zeros_before[1:])
        n_zeros = int(zeros_before[-1])
        moved = np.argsort(~zero, kind="stable")
        values, weights = values.take(moved), weights.take(moved)
        np.cumsum(weights[:n_zeros], out=running[1 : n_zeros + 1])
        for at in range(0, len(positions), _CHUNK):
            part = slice(at, at + _CHUNK)
            one = (limits[part] >> shift & 1).astype(np.intp)
            passed = zeros_before.take(positions[part])
            total[part] += running.take(passed * one)
            positions[part] = passed + one * (positions[part] + n_zeros - 2 * passed)
    return total
