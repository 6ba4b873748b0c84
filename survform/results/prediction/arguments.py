"""The types of the arguments of predictions, and their checks."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from ...checks import as_array, number_list, read_times
from ...data import unit_length
from ...errors import DataError, listed
from ...formula import as_frame
from ...numerics.arrays.types import Floats

Time: TypeAlias = float | np.number[Any] | timedelta | np.timedelta64
Numbers: TypeAlias = Time | Iterable[Time]
Given: TypeAlias = Numbers | str | None
Extend: TypeAlias = bool | Literal["hazard"]
Interpolation: TypeAlias = Literal["km", "spline"] | None


def cause_label(cause: object) -> str:
    """The text of the status that ``cause`` stands for, so that 2, 2.0 and "2" are one."""
    return f"{cause:.15g}" if isinstance(cause, float) else str(cause)


def read_numbers(values: Any, name: str, unit: str | None = None) -> tuple[pd.Index, Floats]:
    """One or several finite numbers: as column labels, just as given, and as a (1, k) array.

    If the fit's times have a ``unit``, durations are turned into it.
    """
    array = np.atleast_1d(as_array(name, values))
    if unit and array.ndim == 1 and array.dtype.kind in "Om":
        labels = pd.Index(list(array))
        if labels.dtype.kind == "m":
            return labels, read_times(labels / unit_length(unit), name)[None, :]
    array = number_list(name, array)
    return pd.Index(array), array.astype(float)[None, :]


def read_given(given: Any, newdata: Any, index: pd.Index, unit: str | None) -> Floats:
    """The time that each row is known to have survived, (n, 1), from a number, an array or a column's name."""
    n_rows = len(index)
    if isinstance(given, pd.Series) and len(given) == n_rows and not given.index.equals(index):
        raise DataError(
            "given is a Series whose index is not that of the new data. Make it a column of the new data and "
            "pass its name, or pass its values to match them by position."
        )
    if isinstance(given, str):
        data = as_frame(newdata)
        if given not in data.columns:
            raise DataError(f"given={given!r} is not a column of the new data: {listed(data.columns)}.")
        given = data[given]
    column = pd.Series(given if np.ndim(given) == 1 else [given])
    if unit and column.dtype.kind == "m":
        column = column / unit_length(unit)
    if column.dtype.kind not in "iuf" or (np.ndim(given) and len(column) != n_rows):
        raise DataError(
            f"given must be a number, a column's name or {n_rows} numbers in the unit of the fit, "
            f"but holds {len(column)} of type {column.dtype}: {listed(column, 3)}."
        )
    return np.broadcast_to(column.to_numpy(float, na_value=np.nan)[:, None], (n_rows, 1))
