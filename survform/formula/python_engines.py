"""The guards around formulaic and patsy.

A library sees only plain NumPy columns, a fresh index and complete rows; missing values, kinds of column and
row positions stay our business.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Column, read_column
from ..errors import FormulaError, SurvformError, UnsupportedError, listed
from ..numerics.arrays import Bools, Floats
from .dialects import DIALECTS, Formulaic, Patsy
from .evaluate import Scope
from .kinds import template
from .levels import Levels, as_factor
from .matrices import Factors, Terms, library_terms
from .plan import Plan
from .screening import check_numeric_identifier
from .spellings import check_spellings
from .state import from_context, nested_state, restore_nested
from .table import Table
from .tree import name_node
from .variables import as_covariate, screen_text


class _Reading:
    """What each factor of a right side reads from the data and from ``context``."""

    def __init__(self, engine: str, code: str, plan: Plan, scope: Scope) -> None:
        with _reported(engine):
            self.dialect = DIALECTS[engine](code, plan.dot)
            self.sources = {
                factor: self.dialect.source(factor) for term in self.dialect.terms for factor in term
            }
            names = {factor: _names_in(source) for factor, source in self.sources.items()}
        self.scope = scope
        self.reads = {factor: tuple(filter(self._is_column, read)) for factor, (read, _) in names.items()}
        mentioned = {name for read, called in names.values() for name in read + called}
        self.own = sorted(name for name in mentioned - set(self.columns()) if name in scope.context)
        self.context = {"np": np} | {name: scope.context[name] for name in self.own}
        self.bare = {factor: name for factor, source in self.sources.items() if (name := _bare_name(source))}
        for factor, name in self.bare.items():
            if not self.reads[factor]:
                raise scope.table.unknown(name)

    def _is_column(self, name: str) -> bool:
        value: Any = self.scope.context.get(name)
        by_row = pd.api.types.is_list_like(value) and np.shape(value) == (self.scope.table.size,)
        return by_row or self.scope.table.find(name) is not None

    def compares(self, name: str) -> bool:
        """Whether a column is compared with labels just as it is."""
        pattern = re.compile(rf"""(?<![\w.]){re.escape(name)}(['"]\))?\s*([=!]=|\.isin\()""")
        return any(map(pattern.search, self.sources.values()))

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for read in self.reads.values() for name in read))


@dataclass(eq=False)
class PythonBlock:
    """The columns that formulaic or patsy builds.

    Attributes
    ----------
    counted : tuple of str
        Durations that stand alone as terms, and so are handed over as numbers.
    frozen : bool
        Whether a row's columns stay the same without the other rows, as prediction needs.
    """

    engine: str
    dialect: Formulaic | Patsy
    names: tuple[str, ...]
    terms: Terms
    factors: Factors
    reads: Factors
    counted: tuple[str, ...]
    own: dict[str, Any]
    frozen: bool = True

    @classmethod
    def learn(
        cls, engine: str, plan: Plan, scope: Scope, intercept: bool, usable: Bools
    ) -> tuple["PythonBlock", list[Column], bool]:
        """The block; its columns followed by those it reads; and whether it has an intercept."""
        reading = _Reading(engine, str(plan.python) if intercept else f"({plan.python}) + 1", plan, scope)
        columns = _screened_columns(reading, usable)
        counted = tuple(
            name for name in columns if name in reading.bare.values() and columns[name].kind == "duration"
        )
        complete = usable & _complete(columns, scope.table.size)
        if not complete.any():
            return cls(engine, reading.dialect, (), {}, {}, {}, (), {}), list(columns.values()), True
        lessons = {}
        for factor, read in reading.reads.items():
            part = {name: columns[name] for name in read}
            if factor not in reading.bare and (rows := _complete(part, len(usable))).sum() > complete.sum():
                lessons[factor] = _plain_frame(part, rows, counted, scope.time_unit)
        frame = _plain_frame(columns, complete, counted, scope.time_unit)
        with _reported(engine):
            matrix = reading.dialect.learn(frame, lessons, reading.context)
        names = tuple(name for name in matrix.columns if name != "Intercept")
        terms, factors = library_terms(reading.dialect.info, names) or ({}, {})
        reads = {
            label: tuple(dict.fromkeys(name for factor in parts for name in reading.reads.get(factor, ())))
            for label, parts in factors.items()
        }
        own = {name: reading.context[name] for name in reading.own}
        block = cls(engine, reading.dialect, names, terms, factors, reads, counted, own)
        values = block._place(matrix, complete, 0.0)
        block.frozen = block._repeats(frame.head(2), values[:, complete.nonzero()[0][:2]])
        return block, [*block._named(values), *columns.values()], len(names) < matrix.shape[1]

    def _replay(self, frame: pd.DataFrame) -> pd.DataFrame:
        with _reported(self.engine):
            return self.dialect.replay(frame, {"np": np} | self.own)

    def _repeats(self, frame: pd.DataFrame, expected: Floats) -> bool:
        try:
            again = self._place(self._replay(frame), np.ones(len(frame), dtype=bool), 0.0)
        except SurvformError:
            return False
        return np.allclose(again, expected, rtol=1e-9, atol=1e-12, equal_nan=True)

    def _place(self, matrix: pd.DataFrame, given: Bools, elsewhere: float) -> Floats:
        """A row for each column; NaN where the library dropped a row that it was ``given``."""
        values = np.tile(np.where(given, np.nan, elsewhere), (len(self.names), 1))
        with _reported(self.engine):
            values[:, given.nonzero()[0][matrix.index]] = matrix[list(self.names)].to_numpy(float).T
        return values

    def _named(self, values: Floats) -> list[Column]:
        return [Column("number", row, name) for row, name in zip(values, self.names, strict=True)]

    def levels(self) -> Factors:
        found = {}
        for factor, categories in self.dialect.categories().items():
            words = () if categories is None else tuple(map(str, categories))
            names = [self.names[j] for j in self.terms.get(factor, ())]
            coded = {f"{factor}[T.{word}]": word for word in words}
            if names and len(names) == len(words) - 1 and set(names) <= set(coded):
                others = [coded.pop(name) for name in names]
                found[factor] = (*coded.values(), *others)
        return found

    def table(self, newdata: Any) -> Table:
        return Table(newdata)

    def columns(self, scope: Scope) -> list[Column]:
        if not self.frozen:
            raise UnsupportedError(
                f"Among the terms {listed(self.terms)} a row's values depend on the other rows, so new "
                'data would be coded differently. Use a stateful transform such as center(x), or engine="r".'
            )
        columns = {name: scope.vector(name_node(name)) for read in self.reads.values() for name in read}
        complete = _complete(columns, scope.table.size)
        if not complete.any():
            return self._named(np.full((len(self.names), len(complete)), np.nan))
        matrix = self._replay(_plain_frame(columns, complete, self.counted, scope.time_unit))
        return self._named(self._place(matrix, complete, np.nan))

    def state(self) -> dict[str, Any]:
        fields = (self.names, self.terms, self.factors, self.reads, self.counted)
        return {
            "engine": self.engine,
            "code": self.dialect.code,
            "fields": nested_state(fields),
            "own": list(self.own),
            "frozen": self.frozen,
            "learned": nested_state(self.dialect.state()),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], context: Mapping[str, Any]) -> "PythonBlock":
        """Runs the saved text as Python: the caller must trust it."""
        own = from_context(state["own"], context)
        with _reported(state["engine"]):
            dialect = DIALECTS[state["engine"]](state["code"], ())
            dialect.restore(restore_nested(state["learned"]), {"np": np} | own)
        names, terms, factors, reads, counted = restore_nested(state["fields"])
        return cls(state["engine"], dialect, names, terms, factors, reads, counted, own, state["frozen"])

    def __reduce__(self) -> tuple[Any, ...]:
        return PythonBlock.from_state, (self.state(), self.own)


def grouping_columns(engine: str, plan: Plan, scope: Scope) -> list[Column]:
    """The values of each main effect, for a formula that names groups."""
    reading = _Reading(engine, str(plan.python), plan, scope)
    if any(len(term) > 1 for term in reading.dialect.terms):
        raise UnsupportedError("Groups take no interactions. a + b gives a group for each combination.")
    groups = []
    for factor, read in reading.reads.items():
        columns = {name: scope.vector(name_node(name)) for name in read}
        if factor in reading.bare:
            groups.append(columns[read[0]])
            continue
        rows = _complete(columns, scope.table.size)
        with _reported(engine):
            values = reading.dialect.evaluate(factor, _plain_frame(columns, rows, (), ""), reading.context)
            group, codes = as_factor(read_column(values, factor)), np.full(len(rows), -1)
            codes[rows] = group.values
        groups.append(replace(group, values=codes))
    return groups


def categorical_columns(engine: str, plan: Plan, scope: Scope) -> dict[str, Levels]:
    """The levels, in the libraries' order, of the columns that are only ever used as categories."""
    reading = _Reading(engine, str(plan.python), plan, scope)
    levels = {}
    for name, column in _screened_columns(reading, np.ones(scope.table.size, dtype=bool)).items():
        wrapped = re.compile(rf"C\(\s*({re.escape(name)}|Q\(.{re.escape(name)}.\))\s*[,)]")
        uses = [factor for factor, read in reading.reads.items() if name in read]
        if column.kind in ("text", "number") and all(
            wrapped.match(reading.sources[factor]) or (column.is_coded and factor in reading.bare)
            for factor in uses
        ):
            levels[f"column {name}"] = np.sort(as_factor(column).levels)
    return levels


def _screened_columns(reading: _Reading, usable: Bools) -> dict[str, Column]:
    scope, columns = reading.scope, {}
    for name in reading.columns():
        node = name_node(name)
        column = scope.vector(node)
        if (fixed := scope.memory.levels.get(f"column {name}")) is not None:
            column = scope.declare(name, template(Column("factor", np.empty(0, np.intp), name, fixed)))
        if name in reading.bare.values():
            as_covariate(column, node, scope.time_unit)
            if column.kind == "text":
                screen_text(column, usable.nonzero()[0])
            elif column.kind == "number":
                check_numeric_identifier(column)
        elif column.kind == "text" and reading.compares(name):
            check_spellings(name, column.levels.tolist())
        columns[name] = column
    return columns


def _complete(columns: Mapping[str, Column], size: int) -> Bools:
    return ~np.logical_or.reduce(
        [np.zeros(size, dtype=bool), *(column.missing() for column in columns.values())]
    )


def _plain_frame(
    columns: Mapping[str, Column], rows: Bools, counted: Sequence[str], time_unit: str
) -> pd.DataFrame:
    def plain(name: str, column: Column) -> pd.Series:
        if column.kind == "factor":
            return pd.Series(pd.Categorical.from_codes(column.values, column.levels, column.ordered))
        if column.kind == "text":
            return pd.Series(column.levels[column.values], dtype=object)
        if column.values.dtype.kind in "iu" and column.values.itemsize < 8:
            return pd.Series(column.values.astype(np.int64))  # Narrow integers would wrap round in x**2.
        values = column.in_unit(time_unit) if name in counted else column.values
        return pd.Series(values.astype(bool) if column.kind == "logical" else values)

    series = {name: plain(name, column.take(rows)) for name, column in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(int(rows.sum())), copy=False)


def _names_in(source: str) -> tuple[list[str], list[str]]:
    """The names that Python code reads as values, and those that it calls."""
    nodes = list(ast.walk(ast.parse(source.strip(), mode="eval")))
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    read = [name for node in nodes if node not in callees and (name := _name_of(node))]
    return list(dict.fromkeys(read)), [node.id for node in callees if isinstance(node, ast.Name)]


def _bare_name(source: str) -> str | None:
    return _name_of(ast.parse(source.strip(), mode="eval").body)


def _name_of(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
            return name
    return None


@contextmanager
def _reported(engine: str) -> Iterator[None]:
    """The formula is the user's code, so whatever it raises is a fault of the formula."""
    try:
        yield
    except SurvformError:
        raise
    except Exception as error:
        raise FormulaError(
            f"{engine} could not evaluate the formula. {type(error).__name__}: {error}"
        ) from error
