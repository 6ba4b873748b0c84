"""The options of a linear MTLR fit, checked once."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..checks import flag
from ..errors import DataError, check_choice
from ..numerics.arrays.types import Floats
from .discrete.intervals import checked_grid


@dataclass(frozen=True)
class MTLROptions:
    """As `mtlr` takes them. ``C1`` is "auto", "cv", or one or more values, largest first."""

    C1: str | tuple[float, ...]
    time_points: Floats | None
    nintervals: int | None
    normalize: bool
    smooth: float
    partial_credit: bool
    preset: str | None

    @property
    def cross_validated(self) -> bool:
        """Whether C1 is to be chosen by cross-validation."""
        return self.C1 == "cv" if isinstance(self.C1, str) else len(self.C1) > 1

    def candidates(self, subjects: float) -> tuple[float, ...]:
        """The values of C1 to choose from, largest first; none if it is to be taken from the evidence.

        Those of R's ``mtlr_cv`` stop at 0.001, which is still a heavy penalty on a large sample.
        """
        if self.C1 != "cv":
            return () if isinstance(self.C1, str) else self.C1
        least = -3 if self.preset == "r" else min(-3, math.floor(math.log10(10 / subjects)))
        return tuple(10.0**power for power in range(3, least - 1, -1))


def read_options(
    C1: Any, time_points: Any, nintervals: Any, normalize: Any, smooth: Any, partial_credit: Any, preset: Any
) -> MTLROptions:
    """Check the options, and fill in those that are left to the preset."""
    check_choice("preset", preset, (None, "r"))
    C1 = {None: "auto", "r": 1.0}[preset] if C1 is None else C1
    partial_credit = flag("partial_credit", preset is None if partial_credit is None else partial_credit)
    if not _is_penalty(smooth):
        raise DataError(f"smooth={smooth!r} cannot be used. Give a finite number from 0.")
    grid, normalize = checked_grid(time_points, nintervals), flag("normalize", normalize)
    return MTLROptions(_penalties(C1), *grid, normalize, float(smooth), partial_credit, preset)


def _penalties(C1: Any) -> str | tuple[float, ...]:
    if isinstance(C1, str) and C1 in ("auto", "cv"):
        return C1
    values = list(C1) if isinstance(C1, list | tuple) or np.ndim(C1) == 1 else [C1]
    if not values or not all(map(_is_penalty, values)):
        raise DataError(
            f'C1={C1!r} cannot be used. Give "auto", "cv", a finite number from 0, or a list of numbers.'
        )
    return tuple(sorted(set(map(float, values)), reverse=True))


def _is_penalty(value: Any) -> bool:
    return not isinstance(value, bool) and isinstance(value, Real) and 0 <= float(value) < math.inf
