"""The order of floats, by a sort of values, which NumPy vectorises far better than a sort of positions."""

import numpy as np

from .types import Bools, Floats, Ints


def sort_floats(values: Floats) -> tuple[Ints, Bools]:
    """An order that sorts ``values`` (float64, no NaN), and where in it each new value begins.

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
