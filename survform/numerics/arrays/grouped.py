"""Orders, ranks, sums by group and exact running sums, without a loop over the groups."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .types import Bools, Floats, Ints

#: From this many numbers on, a sparse product repays the cost of setting it up.
SPARSE_FROM = 2**14
#: From these lengths on, `order` and `ranks` leave NumPy's plain sort of positions for their quicker ways.
PACKED_FROM, LONG_FROM = 512, 2048
_EPSILON = float(np.finfo(float).eps)


def order(codes: Ints) -> Ints:
    """The stable order of non-negative integer codes, like ``argsort`` and several times as fast.

    >>> order(np.array([2, 0, 2, 1]))
    array([1, 3, 0, 2])
    """
    bits = len(codes).bit_length()
    if len(codes) < PACKED_FROM or int(codes.max()).bit_length() + bits > 63:
        return codes.argsort(kind="stable")
    if (codes[1:] >= codes[:-1]).all():
        return np.arange(len(codes))
    # Sorting values is vectorised and sorting positions is not, so the position rides in the low bits.
    packed = np.left_shift(codes, bits, dtype=np.int64)
    packed |= np.arange(len(codes))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def sort_floats(values: Floats) -> tuple[Ints, Bools]:
    """An order that sorts ``values`` (float64, no NaN), and where in it each new value begins. See `order`.

    >>> sort_floats(np.array([2.5, -1.0, 2.5]))
    (array([1, 0, 2]), array([ True,  True, False]))
    """
    low_bits = (1 << len(values).bit_length()) - 1
    # Adding zero turns −0 into 0. Read as integers, floats keep their order once the negative are mirrored.
    keys = (values + 0.0).view(np.int64)
    spare = keys >> 63
    spare &= np.iinfo(np.int64).max
    keys ^= spare
    keys &= ~low_bits
    keys |= np.arange(len(values))
    keys.sort()
    begins = np.ones(len(values) + 1, bool)
    differing = np.bitwise_xor(keys[1:], keys[:-1], out=spare[1:])
    np.greater(differing.view(np.uint64), low_bits, out=begins[1:-1])
    keys &= low_bits
    # The position displaced the last digits, so neighbours that agree in the others are looked at again.
    close = np.flatnonzero(~(begins[1:] & begins[:-1]))
    ordered = values.take(keys.take(close))
    if (ordered[1:] < ordered[:-1]).any():
        right = ordered.argsort(kind="stable")
        keys[close], ordered = keys.take(close.take(right)), ordered.take(right)
    begins[close[1:]] = ordered[1:] != ordered[:-1]
    return keys, begins[:-1]


def ranks(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct finite ``values`` in order, and each value's position among them.

    >>> ranks(np.array([2.5, 0.5, 2.5]))
    (array([0.5, 2.5]), array([1, 0, 1]))
    """
    if len(values) > LONG_FROM:
        low, high = values.min(), values.max()
        if high - low < 4 * len(values) and (values[:64] % 1 == 0).all() and max(-low, high) < 2**53:
            whole = values.astype(np.intp)
            if (whole == values).all():
                whole -= int(low)
                present = np.zeros(int(high - low) + 1, dtype=bool)
                present[whole] = True
                return (np.flatnonzero(present) + low).astype(values.dtype), (present.cumsum() - 1)[whole]
    if len(values) > LONG_FROM and values.dtype == np.float64:
        by_value, is_new = sort_floats(values)
    else:
        are_codes = values.dtype.kind == "i" and values.min(initial=0) >= 0
        by_value = order(values) if are_codes else values.argsort()
        ordered, is_new = values.take(by_value), np.ones(len(values), dtype=bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    codes = np.empty(len(values), dtype=np.intp)
    codes[by_value] = is_new.cumsum() - 1
    return values.take(by_value.compress(is_new)), codes


def one_of_each(codes: Ints) -> Ints:
    """For each of the codes 0, 1, …, all of which occur, a position that has it."""
    positions = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    positions[codes] = np.arange(len(codes))
    return positions


def group_sums(codes: Ints, values: Floats, n_groups: int = 0) -> Floats:
    """Sums of ``values`` (n,) or (n, p) by group, for at least ``n_groups`` groups.

    >>> group_sums(np.array([1, 0, 1]), np.array([[1.0, 2], [3, 4], [5, 6]]))
    array([[3., 4.],
           [6., 8.]])
    """
    if values.ndim == 1:
        return np.bincount(codes, values, n_groups).astype(float, copy=False)
    n, width = values.shape
    if 0 < values.size < SPARSE_FROM:
        cells = (codes * width)[:, None] + np.arange(width)
        sums = np.bincount(cells.ravel(), values.ravel(), n_groups * width)
        return sums.astype(float, copy=False).reshape(-1, width)
    from scipy.sparse import csc_array

    shape = (max(n_groups, int(codes.max(initial=-1)) + 1), n)
    return csc_array((np.ones(n), codes, np.arange(n + 1)), shape=shape) @ values


def exact_slices(values: Floats) -> Iterator[Floats]:
    """Arrays that add up to ``values``, each of which can be added and subtracted without harm.

    A running sum from which large terms have been taken out again holds only their round-off. So the values
    are cut into slices of binary digits, each on a grid so coarse that all its sums are exact, until what
    remains is too small to matter (Rump's error-free extraction). Ordinary data make one slice, or two.
    """
    sizes = np.abs(values)
    mass, smallest = sizes.sum(), sizes.min(initial=np.inf)
    if smallest == 0:
        smallest = sizes.min(initial=np.inf, where=sizes > 0)
    del sizes
    while mass < 1e300 and mass * _EPSILON > 1e-10 * smallest:
        anchor = np.ldexp(4.0, np.frexp(mass)[1])
        head = values + anchor
        head -= anchor
        yield head
        values = values - head
        del head
        mass = np.abs(values).sum()
    yield values


def without_cancellation(add_up: Callable[[Floats], Floats], values: Floats) -> Floats:
    """``add_up(values)`` with an error far below the smallest value, for a map that adds and subtracts.

    >>> without_cancellation(lambda v: v.cumsum() - v[0], np.array([1e30, 1.0, 2.0]))
    array([0., 1., 3.])
    """
    return reduce(np.add, map(add_up, exact_slices(values)))


def padded_cumsum(values: Floats) -> Floats:
    """Running sums down the rows after a row of zeros, so that entry k sums the first k rows."""
    running = np.zeros((len(values) + 1, *values.shape[1:]))
    np.add.accumulate(values, axis=0, out=running[1:])
    return running


def spans(first: Ints, end: Ints) -> tuple[Ints, Ints]:
    """The ranges ``first[i]:end[i]`` end to end: for each entry, its i and its position.

    >>> spans(np.array([5, 0, 2]), np.array([7, 0, 3]))
    (array([0, 0, 2]), array([5, 6, 2]))
    """
    sizes = end - first
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (end - sizes.cumsum()).take(owner)
