"""Names for the kinds of array that the package passes around, and a lock for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def locked(array: NDArray[Any]) -> NDArray[Any]:
    """The same array, made read-only. To leave another owner's array writable, pass a view of it."""
    array.setflags(write=False)
    return array


def counter_type(most: int) -> Any:
    """A narrow type for places or counts up to ``most``, with room to add a few of them."""
    return np.int32 if most < 2**27 else np.int64
