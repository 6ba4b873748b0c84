"""Values and functions that the user passes in ``context``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Column, read_column
from ..errors import FormulaError
from .levels import labels
from .tree import Node


def call_own(function: Callable[..., Any], node: Node, values: list[Column | None]) -> Column:
    given = list(zip(node.tags, map(_to_python, values, node.args), strict=True))
    try:
        result = function(
            *(value for tag, value in given if not tag), **{k: value for k, value in given if k}
        )
    except Exception as error:
        raise FormulaError(f"{node.text} raised {type(error).__name__}: {error}") from error
    return from_python(result, node.text)


def _to_python(column: Column | None, node: Node) -> Any:
    """An argument for the user's function: a plain value for a constant, and otherwise a private copy."""
    if column is None:
        return None
    if column.kind == "factor":
        values: Any = pd.Categorical.from_codes(column.values.copy(), column.levels, column.ordered)
    elif column.kind == "text":
        values = np.array([*labels(column.levels), None], dtype=object)[column.values]
    else:
        values = column.values.astype(float) if column.kind == "number" else column.values.copy()
    if len(column) > 1 or node.names() or not len(column):
        return values
    value = values.tolist()[0]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def from_python(value: Any, name: str) -> Column:
    if getattr(value, "ndim", 1) != 2 or value.shape[1] == 1:
        return read_column(value, name)
    frame = pd.DataFrame(value)
    suffixes = value.columns if isinstance(value, pd.DataFrame) else range(1, value.shape[1] + 1)
    columns = [read_column(series, name).numbers() for _, series in frame.items()]
    return Column("number", np.array(columns).T, name, suffixes=tuple(map(str, suffixes)))
