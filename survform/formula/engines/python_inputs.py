"""What formulaic and patsy are given.

A library sees only plain NumPy columns, a fresh index and complete rows; missing values, kinds of column and
row positions stay our business.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ...data import Column
from ...errors import FormulaError, SurvformError
from ...numerics.arrays.precision import as_float64, is_narrow
from ...numerics.arrays.types import Bools
from ..design.variables import as_covariate, screen_text
from ..guards.column_types import template
from ..guards.covariates import check_row_numbers
from ..guards.spellings import check_spellings
from ..rlang.evaluate import Scope
from ..syntax.plan import FormulaPlan
from ..syntax.tree import name_node
from .libraries import DIALECTS


class Reading:
    """What each factor of a right side reads from the data and from ``context``."""

    def __init__(self, engine: str, code: str, plan: FormulaPlan, scope: Scope) -> None:
        with reported(engine):
            self.dialect = DIALECTS[engine](code, plan.dot)
            self.sources = {
                factor: self.dialect.source(factor) for term in self.dialect.terms for factor in term
            }
            trees = {
                factor: ast.parse(text.strip(), mode="eval").body for factor, text in self.sources.items()
            }
        names = {factor: _names_in(tree) for factor, tree in trees.items()}
        self.scope, self.swept = scope, [name for name in plan.dot if name not in code]
        self.reads = {factor: tuple(filter(self._is_column, read)) for factor, (read, _) in names.items()}
        mentioned = {name for read, called in names.values() for name in read + called}
        self.own = sorted(name for name in mentioned - set(self.columns()) if name in scope.context)
        self.context = {"np": np} | {name: self._like_columns(scope.context[name]) for name in self.own}
        self.bare = {factor: name for factor, tree in trees.items() if (name := _name_of(tree))}
        for factor, name in self.bare.items():
            if not self.reads[factor]:
                raise scope.table.unknown(name)

    def _is_column(self, name: str) -> bool:
        value: Any = self.scope.context.get(name)
        by_row = pd.api.types.is_list_like(value) and np.shape(value) == (self.scope.table.size,)
        return by_row or self.scope.table.find(name) is not None

    def _like_columns(self, value: Any) -> Any:
        """A cut-off taken from a float32 column becomes the decimal that the column's value becomes."""
        narrow = any(is_narrow(self.scope.vector(name_node(name)).values) for name in self.columns())
        floats = isinstance(value, float | np.floating | np.ndarray) and np.asarray(value).dtype.kind == "f"
        if narrow and floats:
            single = np.asarray(value, dtype=np.float32)
            return as_float64(single)[()] if np.array_equal(single, np.asarray(value)) else value
        return value

    def compares(self, name: str) -> bool:
        """Whether a column is compared with labels just as it is."""
        pattern = re.compile(rf"""(?<![\w.]){re.escape(name)}(['"]\))?\s*([=!]=|\.isin\()""")
        return any(map(pattern.search, self.sources.values()))

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for read in self.reads.values() for name in read))


def screened_columns(reading: Reading, usable: Bools) -> dict[str, Column]:
    """The columns that the formula reads, after the checks that the R engine makes of its own."""
    scope, columns = reading.scope, {}
    for name in reading.columns():
        node = name_node(name)
        column = scope.vector(node)
        if (fixed := scope.memory.levels.get(f"column {name}")) is not None:
            column = scope.declare(name, template(Column("factor", np.empty(0, np.intp), name, fixed)))
        if name in reading.bare.values():
            as_covariate(column, node, scope)
            if column.kind == "text":
                screen_text(column, usable.nonzero()[0])
            elif column.kind == "number" and name in reading.swept:
                check_row_numbers(column)
        elif column.kind == "text" and reading.compares(name):
            check_spellings(name, column.levels.tolist())
        columns[name] = column
    return columns


def complete_rows(columns: Mapping[str, Column], size: int) -> Bools:
    """The rows in which no column is missing."""
    complete = np.ones(size, dtype=bool)
    for column in columns.values():
        complete &= ~column.missing()
    return complete


def plain_frame(
    columns: Mapping[str, Column], rows: Bools, counted: Sequence[str], time_unit: str
) -> pd.DataFrame:
    """Some rows as NumPy columns on a fresh index, with the ``counted`` dates and durations as numbers."""

    def plain(name: str, column: Column) -> pd.Series:
        if column.kind == "factor":
            return pd.Series(pd.Categorical.from_codes(column.values, column.levels, column.ordered))
        if column.kind == "text":
            return pd.Series(column.levels[column.values], dtype=object)
        if column.zone is not None and name not in counted:
            return pd.Series(column.dates())
        if column.values.dtype.kind in "iu" and column.values.itemsize < 8:
            return pd.Series(column.values.astype(np.int64))  # Narrow integers would wrap round in x**2.
        values = column.in_unit(time_unit) if name in counted else column.exact()
        return pd.Series(values.astype(bool) if column.kind == "logical" else values)

    series = {name: plain(name, column.take(rows)) for name, column in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(int(rows.sum())), copy=False)


def _names_in(tree: ast.AST) -> tuple[list[str], list[str]]:
    """The names that Python code reads as values, and those that it calls."""
    nodes = list(ast.walk(tree))
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    read = [name for node in nodes if node not in callees and (name := _name_of(node))]
    return list(dict.fromkeys(read)), [node.id for node in callees if isinstance(node, ast.Name)]


def _name_of(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
            return name
    return None


@contextmanager
def reported(engine: str) -> Iterator[None]:
    """The formula is the user's code, so whatever it raises is a fault of the formula."""
    try:
        yield
    except SurvformError:
        raise
    except Exception as error:
        raise FormulaError(
            f"{engine} could not evaluate the formula. {type(error).__name__}: {error}"
        ) from error
