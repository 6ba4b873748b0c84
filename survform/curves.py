"""What a family must know of its survival curves for the shared predictions to follow."""

from typing import Protocol

from .numerics.arrays.types import Floats


class Curves(Protocol):
    """The survival curves of a block of n rows.

    Times and levels come as (1, k) when all rows share them and as (n, k) otherwise. Past ``end`` a curve
    keeps its last value; the caller decides whether to show it.
    """

    @property
    def end(self) -> Floats | float:
        """The last time at which the curves are known, one for all or (n, 1); infinite for a formula."""

    def cumhaz(self, times: Floats) -> Floats:
        """H(t) = −log S(t), as a new (n, k) array."""

    def time_at(self, cumhaz: Floats) -> Floats:
        """When H first reaches each level, (n, k): the midpoint of a flat stretch at it, NaN if never."""

    def area(self, start: Floats, stop: float) -> Floats:
        """The integral of S(t) / S(start) from ``start`` (n,) to ``stop``, (n,); no start is past ``stop``.

        A start of −inf means no condition: the result is then the restricted mean, E min(T, stop).
        """
