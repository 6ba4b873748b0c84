"""Values and functions that the user passes in ``context``."""

from collections.abc import Callable, Set
from typing import Any

import numpy as np
import pandas as pd

from ...data import Column, read_column
from ...errors import DataError, FormulaError
from ..levels import labels, match
from ..syntax.tree import Node


def call_own(function: Callable[..., Any], node: Node, values: list[Column | None]) -> Column:
    """Call the user's function on private copies of its arguments."""
    given = list(zip(node.tags, map(_to_python, values, node.args), strict=True))
    try:
        result = function(
            *(value for tag, value in given if not tag), **{k: value for k, value in given if k}
        )
    except Exception as error:
        raise FormulaError(f"{node.text} raised {type(error).__name__}: {error}") from error
    return from_python(result, node.text)


def works_by_row(
    function: Callable[..., Any], node: Node, values: list[Column | None], result: Column, size: int
) -> bool:
    """Whether a call gives a few rows the same values without the others, as prediction needs."""
    by_row = [column for column in values if column is not None and len(column) == size]
    if not by_row or len(result) != size or size < 4:
        return True
    # Rows from the upper middle have another mean, spread, least and greatest value than the whole.
    head = by_row[0].values[:1000].reshape(min(size, 1000), -1)[:, 0]
    rows = np.argsort(head)[len(head) // 2 : len(head) - 1][:16]
    few = [column.take(rows) if column is not None and len(column) == size else column for column in values]
    try:
        again, expected = call_own(function, node, few), result.take(rows)
    except DataError:
        return False
    if again.values.shape != expected.values.shape:
        return False
    if again.is_coded or expected.is_coded:
        return expected.is_coded and np.array_equal(match(again, expected.levels), expected.values)
    return np.allclose(again.in_unit("days"), expected.in_unit("days"), rtol=1e-6, atol=1e-12, equal_nan=True)


def _to_python(column: Column | None, node: Node) -> Any:
    """An argument for the user's function: a plain value for a constant, and otherwise a private copy."""
    if column is None:
        return None
    if column.kind == "factor":
        values: Any = pd.Categorical.from_codes(column.values.copy(), column.levels, column.ordered)
    elif column.kind == "text":
        values = np.array([*labels(column.levels), None], dtype=object)[column.values]
    elif column.zone is not None:
        values = column.dates()
    else:
        values = np.array(column.numbers() if column.kind == "number" else column.values)
    if len(column) > 1 or node.names() or not len(column):
        return values
    value = values.tolist()[0]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def from_python(value: Any, name: str) -> Column:
    """A value from ``context``, or what a function there returned."""
    if isinstance(value, Set):
        value = sorted(value, key=str)
    if getattr(value, "ndim", 1) != 2 or value.shape[1] == 1:
        return read_column(value, name)
    frame = pd.DataFrame(value)
    suffixes = value.columns if isinstance(value, pd.DataFrame) else range(1, value.shape[1] + 1)
    columns = [read_column(series, name).numbers() for _, series in frame.items()]
    return Column("number", np.array(columns).T, name, suffixes=tuple(map(str, suffixes)))
