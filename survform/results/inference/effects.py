"""The effect of one numeric covariate along its range, through every term that reads it."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...checks import number, number_list
from ...data import read_column
from ...errors import DataError, UnsupportedError, listed
from ...formula import Design, as_frame
from ...numerics.arrays.linear import row_variances
from ...numerics.arrays.types import Floats
from ...numerics.inference.covariance import finite_part
from ...numerics.inference.tails import student_quantile
from .hypotheses import Wald

_POINTS = 200


def effect_along(
    design: Design,
    wald: Wald,
    variable: str,
    data: Any,
    values: Any,
    reference: float | None,
    at: Mapping[str, Any] | None,
    alpha: float,
) -> pd.DataFrame:
    """The change in xβ from the reference value, with its limits. See `CoefficientResults.effect`."""
    frame = as_frame(data)
    partners = {name for names in design.term_columns.values() if variable in names for name in names}
    if not partners:
        read = dict.fromkeys(name for names in design.term_columns.values() for name in names)
        raise DataError(f"No term reads the column {variable!r}. The terms read {listed(read, 20)}.")
    if any(variable in design.term_columns[term] for term in design.time_terms):
        raise UnsupportedError(
            f"The effect of {variable!r} changes over time, by tt(), so it is no one curve."
        )
    if unknown := [name for name in at or {} if name not in design.variables or name == variable]:
        raise DataError(
            f"at names {listed(unknown)}, but takes the model's other columns: {listed(design.variables)}."
        )
    frame = frame[design.transform(frame).complete]
    if frame.empty or frame[variable].dtype.kind not in "iuf":
        raise DataError(
            f"An effect curve needs complete rows with numbers in {variable!r}, but the data have {len(frame):,} "
            f"of type {frame[variable].dtype}. For a factor use table() or plot()."
        )
    column = pd.Series(read_column(frame[variable], variable).numbers())
    values = np.linspace(column.min(), column.max(), _POINTS) if values is None else values
    grid = number_list("values", values).astype(float)
    origin = float(column.median()) if reference is None else number("reference", reference)
    held = {name: _typical(frame[name], len(grid) + 1) for name in partners} | dict(at or {})
    rows = frame.iloc[np.zeros(len(grid) + 1, dtype=int)].reset_index(drop=True)
    several = {name: list(value) for name, value in (at or {}).items() if pd.api.types.is_list_like(value)}
    if empty := [name for name in several if not several[name]]:
        raise DataError(f"at gives no value for {listed(empty)}. Give one, or a list of them.")
    held[variable] = np.append(grid, origin)
    limits = [
        _change(design, wald, variable, rows.assign(**held | dict(zip(several, chosen, strict=True))), alpha)
        for chosen in product(*several.values())
    ]
    index = pd.Index(grid, name=variable)
    if several:
        index = pd.MultiIndex.from_product([*several.values(), grid], names=[*several, variable])
    curve = pd.DataFrame(np.vstack(limits), index, ["estimate", "lower", "upper"])
    curve.attrs["reference"] = origin
    return curve


def _change(design: Design, wald: Wald, variable: str, rows: pd.DataFrame, alpha: float) -> Floats:
    """Each row's xβ less the last row's, and its limits, as three columns."""
    coded = design.transform(rows)
    change = coded.exog[:-1] - coded.exog[-1]
    used = np.flatnonzero(change.any(axis=0) & ~np.isnan(wald.params[: change.shape[1]]))
    change = change[:, used]
    if (np.abs(change[:, wald.infinite[used]]) > 0).any():
        raise DataError(
            f"The effect of {variable!r} has no finite estimate. Simplify its terms, and fit again."
        )
    estimate = change @ wald.params[used]
    if coded.offset is not None:
        estimate += coded.offset[:-1] - coded.offset[-1]
    covariance = finite_part(wald.covariance[np.ix_(used, used)])
    margin = student_quantile(alpha, wald.least_df(used)) * np.sqrt(row_variances(change, covariance))
    return np.column_stack([estimate, estimate - margin, estimate + margin])


def _typical(column: pd.Series, size: int) -> Any:
    """Copies of a value that the column holds: its median if it is numeric, and otherwise its commonest."""
    known = column.dropna()
    value = known.sort_values().iloc[[(len(known) - 1) // 2]] if column.dtype.kind in "iuf" else known.mode()
    return value.array.take(np.zeros(size, dtype=int))
