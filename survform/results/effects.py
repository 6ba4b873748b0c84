"""The effect of one numeric covariate along its range, through every term that reads it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import DataError, UnsupportedError, listed
from ..formula import as_frame
from ..numerics.arguments import number, number_list
from ..numerics.covariance import finite_part
from ..numerics.linear import row_variances
from ..numerics.tails import normal_quantile

if TYPE_CHECKING:
    from .coefficients import CoefficientResults

_POINTS = 200


def effect_along(
    fit: "CoefficientResults",
    variable: str,
    data: Any,
    values: Any,
    reference: float | None,
    at: Mapping[str, Any] | None,
    alpha: float,
) -> pd.DataFrame:
    """The change in xβ from the reference value, with its limits. See `CoefficientResults.effect`."""
    design, frame = fit.design, as_frame(data)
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
    column = frame[variable].astype(float)
    grid = (
        np.linspace(column.min(), column.max(), _POINTS)
        if values is None
        else number_list("values", values).astype(float)
    )
    origin = float(column.median()) if reference is None else number("reference", reference)
    held = {name: _typical(frame[name], len(grid) + 1) for name in partners} | dict(at or {})
    rows = frame.iloc[np.zeros(len(grid) + 1, dtype=int)].reset_index(drop=True)
    coded = design.transform(rows.assign(**held | {variable: np.append(grid, origin)}))
    change, width = coded.exog[:-1] - coded.exog[-1], coded.exog.shape[1]
    if (np.abs(change[:, fit.record.runaway[:width]]) > 0).any():
        raise DataError(
            f"The effect of {variable!r} has no finite estimate. Simplify its terms, and fit again."
        )
    estimate = change @ fit.coefficients[:width]
    if coded.offset is not None:
        estimate += coded.offset[:-1] - coded.offset[-1]
    covariance = finite_part(fit.record.covariance[:width, :width])
    margin = normal_quantile(alpha) * np.sqrt(row_variances(change, covariance))
    limits = {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin}
    curve = pd.DataFrame(limits, pd.Index(grid, name=variable))
    curve.attrs["reference"] = origin
    return curve


def _typical(column: pd.Series, size: int) -> Any:
    """Copies of a value that the column holds: its median if it is numeric, and otherwise its commonest."""
    known = column.dropna()
    value = known.sort_values().iloc[[(len(known) - 1) // 2]] if column.dtype.kind in "iuf" else known.mode()
    return value.array.take(np.zeros(size, dtype=int))
