"""Remember what kind of values a column held at the fit, and hold new data to it."""

from dataclasses import replace

import numpy as np

from ..columns import KIND_WORDS, Column
from ..errors import DataError, listed
from .levels import match_seen, text_levels

_NO_NUMBERS = np.empty(0)
_SAME_VALUES = {("text", "O"), ("number", "f"), ("number", "i"), ("number", "u"), ("logical", "b")}


def template(column: Column) -> Column:
    """An empty column of the same kind; a factor keeps its levels."""
    if column.kind == "number":
        return Column("number", _NO_NUMBERS, column.name)
    levels = column.levels.copy() if column.kind == "factor" else text_levels([])
    return Column(column.kind, np.empty(0, column.values.dtype), column.name, levels, column.ordered)


def conform(column: Column, known: Column) -> Column:
    """A column of new data as the kind that it was at the fit, if it can be."""
    if known.kind == "factor" and (column.is_coded or column.kind in ("number", "logical") or _empty(column)):
        return replace(known, values=match_seen(column, known.levels))
    if column.kind == known.kind:
        return column
    if _empty(column):
        if known.is_coded:
            return replace(known, values=np.full(len(column), -1))
        temporal = known.kind in ("date", "duration")
        return replace(
            known,
            values=np.full(
                len(column), "NaT" if temporal else np.nan, known.values.dtype if temporal else float
            ),
        )
    if column.kind == "factor" and (known.kind, column.levels.dtype.kind) in _SAME_VALUES:
        if known.kind == "text":
            return replace(column, kind="text", ordered=False)
        return replace(known, values=np.append(column.levels.astype(float), np.nan)[column.values])
    raise DataError(
        f"{column.name!r} held {KIND_WORDS[known.kind]} at the fit, but now holds {KIND_WORDS[column.kind]}: "
        f"{listed(column.distinct())}. Give it the same type as in the fitted data."
    )


def _empty(column: Column) -> bool:
    return bool(column.missing().all())
