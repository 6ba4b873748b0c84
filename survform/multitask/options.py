"""The options of a linear MTLR fit, checked once."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..errors import DataError
from ..numerics.arrays import Floats
from .intervals import checked_nintervals, checked_time_points

#: The values of C1 that ``C1="cv"`` tries, which are those of R's ``mtlr_cv``.
CANDIDATES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01, 0.001)


@dataclass(frozen=True)
class Options:
    """As `mtlr` takes them. ``candidates`` holds C1, or the values to choose it from, largest first."""

    candidates: tuple[float, ...]
    time_points: Floats | None
    nintervals: int | None
    normalize: bool
    smooth: float
    partial_credit: bool


def read_options(
    C1: Any, time_points: Any, nintervals: Any, normalize: Any, smooth: Any, partial_credit: Any
) -> Options:
    """Check the options and copy them."""
    for name, value in (("normalize", normalize), ("partial_credit", partial_credit)):
        if not isinstance(value, bool | np.bool_):
            raise DataError(f"{name}={value!r} cannot be used. Give True or False.")
    if not _is_penalty(smooth):
        raise DataError(f"smooth={smooth!r} cannot be used. Give a finite number from 0.")
    return Options(
        _candidates(C1),
        None if time_points is None else checked_time_points(time_points),
        None if nintervals is None else checked_nintervals(nintervals),
        bool(normalize),
        float(smooth),
        bool(partial_credit),
    )


def _candidates(C1: Any) -> tuple[float, ...]:
    if isinstance(C1, str) and C1 == "cv":
        return CANDIDATES
    values = list(C1) if isinstance(C1, list | tuple) or np.ndim(C1) == 1 else [C1]
    if not values or not all(map(_is_penalty, values)):
        raise DataError(
            f'C1={C1!r} cannot be used. Give a finite number from 0, a list of them to choose from, or "cv".'
        )
    return tuple(sorted(set(map(float, values)), reverse=True))


def _is_penalty(value: Any) -> bool:
    return not isinstance(value, bool) and isinstance(value, Real) and 0 <= float(value) < math.inf
