"""Numbers that do not depend on the precision in which they were stored or summed."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .types import Floats

#: From here up, float64 cannot hold every whole number.
LONG = 2**53
_POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])


def is_narrow(values: NDArray[Any]) -> bool:
    """Whether these are float32 or float16."""
    return values.dtype.kind == "f" and values.itemsize < 8


def as_float64(values: NDArray[Any]) -> Floats:
    """The values as float64, without a copy where they already are. A float32 is the decimal that it stands for.

    That is the decimal which rounds to it, on the finest decimal grid that float32 resolves there. A value with
    no such decimal is kept as it is, so the order and the ties of the values never change.

    >>> as_float64(np.array([1.2, 0.7, 1 / 3], dtype=np.float32)).tolist()
    [1.2, 0.7, 0.3333333432674408]
    """
    wide = values.astype(float, copy=False)
    if not is_narrow(values):
        return wide
    decimals = (np.finfo(values.dtype).nmant + 1 - np.frexp(values)[1]) * math.log10(2)
    scale = _POWERS_OF_TEN.take(decimals.astype(np.intp), mode="clip")
    typed = np.rint(wide * scale) / scale
    return np.where(typed.astype(values.dtype) == values, typed, wide)


def rounded_like(values: Floats, other: NDArray[Any]) -> Floats:
    """Values in the precision of ``other``, which is how NumPy and pandas compare a float32 with a number."""
    if not is_narrow(other):
        return values
    with np.errstate(over="ignore"):
        return as_float64(values.astype(other.dtype))


def exact_sum(values: Floats, divisor: int = 1) -> float:
    """The sum over ``divisor``, rounded once. R gets this from long doubles, which not every platform has.

    >>> exact_sum(np.tile([0.1, 0.2, 0.3], 76), 228)
    0.2
    """
    size = float(np.abs(values).sum())
    if not size < 1e300:
        return float(values.sum() / divisor)
    # On the grid of a number above every partial sum, the leading parts add up with no rounding at all.
    shift = math.ldexp(2, math.frexp(size)[1])
    leading = (values + shift) - shift
    return float((Fraction(leading.sum()) + Fraction((values - leading).sum())) / divisor)
