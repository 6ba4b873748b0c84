"""Labelled arrays from R and from survform, and how they differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import listed


@dataclass(frozen=True)
class Quantity:
    """Numbers (NaN where missing) or text (None where missing), with labels or None for each axis."""

    values: NDArray[Any]
    labels: tuple[list[str] | None, ...]

    @classmethod
    def of(cls, value: Any) -> "Quantity":
        """A pandas object, array, list or scalar. As in R, a scalar is a vector of one."""
        values = np.atleast_1d(np.asarray(value))
        missing = pd.isna(values)
        if values.dtype.kind in "OUT" and any(isinstance(item, str) for item in values.flat):
            values = np.where(missing, np.array(None), values.astype(str).astype(object))
        else:
            values = np.where(missing, np.nan, values).astype(float)
        if isinstance(value, pd.Series | pd.DataFrame):
            return cls(values, tuple([str(label) for label in axis] for axis in value.axes))
        return cls(values, (None,) * values.ndim)


@dataclass(frozen=True)
class Difference:
    """How a quantity differs from R's.

    ``problem`` says what is wrong, and is None when the two agree. ``gaps`` holds each value's difference,
    flattened, which passes up to ``limit``; it is None when the values cannot be paired.
    """

    problem: str | None
    gaps: NDArray[Any] | None = None
    limit: float = 0.0

    @property
    def largest(self) -> float:
        """The greatest of the differences."""
        return np.inf if self.gaps is None else float(self.gaps.max(initial=0))


def compare(ours: Quantity, theirs: Quantity, relative: float, absolute: Any) -> Difference:
    """Compare shapes, labels (where both have them), missing and infinite places, and values.

    Numbers agree when ``|ours - R| <= relative * |R| + absolute``. The difference is reported relative to
    ``|R| + absolute / relative``, so that it passes up to ``relative``; it is absolute if that is zero.
    With a relative tolerance, ``absolute`` may hold a number for each value.
    """
    if problem := _structural_problem(ours, theirs):
        return Difference(problem)
    a, b = ours.values.ravel(), theirs.values.ravel()
    gaps, limit = np.full(a.size, np.inf), relative or absolute
    if object not in (a.dtype, b.dtype):
        with np.errstate(all="ignore"):
            gaps = np.abs(a - b) / (np.abs(b) + np.ravel(absolute) / relative if relative else 1.0)
    gaps = np.where((a == b) | (pd.isna(a) & pd.isna(b)), 0.0, np.where(np.isnan(gaps), np.inf, gaps))
    if (gaps <= limit).all():
        return Difference(None, gaps, limit)
    worst = gaps.argmax()
    place = [int(index) for index in np.unravel_index(worst, ours.values.shape)]
    problem = (
        f"{(gaps > limit).sum()} of {a.size} values differ; the worst, at {place}, is {a[worst]} "
        f"against R's {b[worst]} ({gaps[worst]:.1e}, limit {limit:.0e})"
    )
    return Difference(problem, gaps, limit)


def _structural_problem(ours: Quantity, theirs: Quantity) -> str | None:
    if ours.values.shape != theirs.values.shape:
        return f"the shape is {ours.values.shape} against R's {theirs.values.shape}"
    for axis, (mine, other) in enumerate(zip(ours.labels, theirs.labels, strict=True)):
        if mine is not None and other is not None and mine != other:
            return f"the labels of axis {axis} are {listed(mine)} against R's {listed(other)}"
    return None
