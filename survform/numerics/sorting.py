"""The order of floats, by a sort of values, which NumPy vectorises far better than a sort of positions."""

import numpy as np

from .arrays import Floats, Ints
from .grouped import spans


def sort_floats(values: Floats) -> tuple[Ints, Floats]:
    """An order that sorts ``values`` (float64, no NaN), and the sorted values.

    >>> sort_floats(np.array([2.5, -1.0, 0.5]))
    (array([1, 2, 0]), array([-1. ,  0.5,  2.5]))
    """
    low_bits = (1 << len(values).bit_length()) - 1
    # Read as integers, floats keep their order once the negative ones are mirrored.
    keys = values.view(np.int64) >> 63
    keys &= np.iinfo(np.int64).max
    keys ^= values.view(np.int64)
    keys &= ~low_bits
    keys |= np.arange(len(values))
    keys.sort()
    order = keys & low_bits
    ordered = values.take(order)
    # The position displaced the last digits, so values that differ only there are sorted again.
    shared = np.unique(keys[:-1][ordered[1:] < ordered[:-1]] & ~low_bits)
    first = np.searchsorted(keys, shared)
    places = spans(first, np.searchsorted(keys, shared | low_bits, "right"))[1]
    right = places.take(np.argsort(ordered.take(places)))
    order[places], ordered[places] = order.take(right), ordered.take(right)
    return order, ordered
