"""The coding of a fit, replayed on new data."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Union

import numpy as np
import pandas as pd

from ...data import Column, DataTable, read_column
from ...errors import DataError, UnsupportedError
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.optimize.penalty import TermPenalty
from ...surv import Surv
from ..engines.matrix import MatrixBlock
from ..frame.response import read_response, surv_arguments
from ..guards.column_types import text_as_numbers
from ..imputation.record import Imputation, zeros_for
from ..levels import labels, text_levels
from ..rlang.calls import Memory
from ..rlang.evaluate import Scope
from ..rlang.strata import Grouping
from ..syntax.limits import MAX_COLUMNS, check_limit, widened
from ..syntax.plan import FormulaPlan
from ..syntax.tree import Node, without_dot
from .contrasts import (
    NUMBER,
    Exog,
    Layout,
    Variable,
    lay_out,
    lay_out_numbers,
    polynomial_contrasts,
    sources_of,
)
from .variables import apply_variable, find_missing, read_covariates

if TYPE_CHECKING:
    from ..engines.python_terms import PythonBlock

#: Columns that come from outside the R engine. `MatrixBlock` describes the members that both have.
OutsideColumns = Union[MatrixBlock, "PythonBlock"]


@dataclass(frozen=True, eq=False)
class LearnedCoding:
    """All that a design replays from. ``constant`` and ``full_first`` are those of `lay_out`."""

    plan: FormulaPlan
    time_unit: str
    memory: Memory
    functions: Mapping[str, Callable[..., Any]]
    variables: tuple[Variable, ...]
    strata: Grouping | None
    event_code: int | None
    signed: bool = False
    constant: bool = False
    full_first: bool = False
    block: OutsideColumns | None = None
    imputation: Imputation | None = None

    def layout(self) -> Layout:
        """The columns: the intercept, any outside block, the R engine's terms, and any flags of missing cells."""
        return (
            self._formula_layout()
            if self.imputation is None
            else self.imputation.extended(self._formula_layout())
        )

    def _formula_layout(self) -> Layout:
        if all(variable is NUMBER for variable in self.variables):
            own = lay_out_numbers(self.plan, self.constant)
        else:
            own = lay_out(self.plan, self.variables, self.constant, self.full_first)
        if self.block is None:
            return Layout(own.names, dict(own.terms), own.recipes)
        lead, width = int(self.constant), len(self.block.names)
        given = isinstance(self.block, MatrixBlock)
        check_limit(
            len(own.names) + width, widened(MAX_COLUMNS, len(self.plan.dot) + width * given), "columns"
        )
        first = sum(len(variable.suffixes) or 1 for variable in self.variables)
        return Layout(
            (*own.names[:lead], *self.block.names, *own.names[lead:]),
            _shifted(self.block.terms, lead) | _shifted(own.terms, width),
            (*own.recipes[:lead], *(((first + j, None),) for j in range(width)), *own.recipes[lead:]),
        )


def _shifted(terms: dict[str, tuple[int, ...]], by: int) -> dict[str, tuple[int, ...]]:
    return {label: tuple([j + by for j in columns]) for label, columns in terms.items()} if by else terms


@dataclass(frozen=True, eq=False)
class Covariates:
    """New data in a fit's coding: a row for each input row, with NaN and -1 where it is not ``complete``."""

    exog: Floats
    offset: Floats | None
    strata: Ints | None
    complete: Bools
    index: pd.Index

    def __getitem__(self, rows: Any) -> "Covariates":
        parts: Any = (None if part is None else part[rows] for part in vars(self).values())
        return Covariates(*parts)


@dataclass(frozen=True, eq=False)
class Design:
    """How a fit turned data into columns. It holds levels, knots and centres, but no rows."""

    formula: str
    #: "r", "formulaic", "patsy" or "matrix".
    engine: str
    column_names: tuple[str, ...]
    #: Each term's label and the positions of its columns, in order. The intercept is not a term.
    terms: dict[str, tuple[int, ...]]
    coding: LearnedCoding = field(repr=False)
    #: The penalty of each penalised term. A loaded design has none.
    penalties: dict[str, TermPenalty] = field(default_factory=dict, repr=False)

    @property
    def strata_names(self) -> tuple[str, ...]:
        """R's label for each stratum code; empty without strata."""
        return () if self.coding.strata is None else self.coding.strata.names

    @property
    def n_strata(self) -> int:
        """The number of strata, without the cost of labelling them; 0 if there are none."""
        return 0 if self.coding.strata is None else len(self.coding.strata)

    @property
    def flags(self) -> tuple[str, ...]:
        """The terms that ``missing="impute"`` adds, each one column that marks missing cells or rare levels."""
        return tuple(flag.name for flag in self.coding.imputation.flags) if self.coding.imputation else ()

    @cached_property
    def scored_terms(self) -> tuple[str, ...]:
        """The terms that hold a factor as its levels' scores, which were learned from the outcomes."""
        scored = set(self.coding.imputation.scored if self.coding.imputation else ())
        terms = self.coding.plan.terms
        return tuple(term.label for term in terms if not scored.isdisjoint(term.variables)) if scored else ()

    def reported(self, spread: Floats) -> Floats:
        """Variances or errors as a fit may give them: NaN beside `scored_terms`, which none allows for."""
        return np.full_like(spread, np.nan) if self.scored_terms else spread

    @cached_property
    def time_terms(self) -> tuple[str, ...]:
        """The terms that hold a ``tt()``. Their columns hold the untransformed values."""
        terms = self._term_nodes() if "tt" in self.coding.plan.specials else {}
        return tuple(label for label, nodes in terms.items() if any(node.calls("tt") for node in nodes))

    @cached_property
    def term_factors(self) -> dict[str, tuple[str, ...]]:
        """The variables that each term multiplies."""
        own = {label: tuple(node.text for node in nodes) for label, nodes in self._term_nodes().items()}
        return (self.coding.block.factors if self.coding.block else {}) | own | {x: (x,) for x in self.flags}

    @cached_property
    def term_columns(self) -> dict[str, tuple[str, ...]]:
        """The data columns that each term reads."""
        own = {label: self._columns_in(*nodes) for label, nodes in self._term_nodes().items()}
        return (self.coding.block.reads if self.coding.block else {}) | own | dict.fromkeys(self.flags, ())

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The data columns that a prediction reads."""
        plan = self.coding.plan
        read = [name for names in self.term_columns.values() for name in names]
        return tuple(dict.fromkeys([*read, *self._columns_in(*plan.strata, *plan.offsets)]))

    def _term_nodes(self) -> dict[str, list[Node]]:
        nodes, terms = self.coding.plan.variables, self.coding.plan.terms
        return {term.label: [nodes[k] for k in term.variables] for term in terms if not term.hidden}

    def _columns_in(self, *nodes: Node) -> tuple[str, ...]:
        inputs = self.coding.memory.inputs
        return tuple({name: None for node in nodes for name in node.names() if name in inputs})

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels, in order, of each term that is a single factor or logical."""
        return {label: tuple(labels(levels)) for label, levels, _ in self._factor_terms()}

    @cached_property
    def references(self) -> dict[str, str | None]:
        """For the terms in `levels`, the level that the others are compared with, or None if none is."""
        return {
            label: None if ordered or len(self.terms[label]) == len(levels) else labels(levels[:1])[0]
            for label, levels, ordered in self._factor_terms()
        }

    def contrasts(self, term: str) -> Floats:
        """How a term in `levels` is coded: a row for each level, and a column for each of the term's."""
        count, width = len(self.levels[term]), len(self.terms[term])
        if self.references[term] is None and width < count:
            return polynomial_contrasts(count).T
        return np.eye(count, width, width - count)

    def _factor_terms(self) -> list[tuple[str, Any, bool]]:
        outside = {} if self.coding.block is None else self.coding.block.levels()
        return [(label, text_levels(list(words)), False) for label, words in outside.items()] + [
            (node.text, variable.levels, variable.ordered)
            for node, variable in zip(self.coding.plan.variables, self.coding.variables, strict=True)
            if variable.levels is not None and node.text in self.terms
        ]

    def r_formula(self) -> tuple[str, list[str]]:
        """The formula as R source, with ``.`` written out, and the names that need a value for each row."""
        if self.engine != "r":
            source = "a ready-made matrix" if self.engine == "matrix" else f"engine={self.engine!r}"
            raise UnsupportedError(
                f'A fit from {source} has no R formula. Fit it from a formula with engine="r".'
            )
        plan = self.coding.plan
        left, right = plan.response, without_dot(plan.right, plan.dot)
        names = dict.fromkeys((left.names() if left else []) + right.names())
        text = f"{left.text if left else ''} ~ {right.text}".lstrip()
        return text, [name for name in names if name not in self.coding.memory.constants]

    def scope(self, newdata: Any) -> Scope:
        """New data with the fit's memory."""
        coding = self.coding
        table = coding.block.table(newdata) if isinstance(coding.block, MatrixBlock) else DataTable(newdata)
        return Scope(table, coding.functions, coding.time_unit, coding.memory, replaying=True)

    def as_read(self, frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
        """The frame with numbers in those of these columns whose text an imputing fit reads as numbers."""
        inputs = self.coding.memory.inputs if self.coding.imputation else {}
        given = [read_column(frame[x], x) for x in names if x in inputs and inputs[x].kind == "number"]
        read = [text_as_numbers(each) for each in given if each.kind == "text"]
        return frame.assign(**{each.name: each.values for each in read if each.kind == "number"})

    def transform(self, newdata: Any) -> Covariates:
        """Code new data as the fit coded its own. The response's columns are not needed."""
        coding, plan, scope = self.coding, self.coding.plan, self.scope(newdata)
        table = scope.table
        table.read_ahead(coding.memory.inputs)
        if coding.imputation is None:
            columns = read_covariates(plan.variables, scope)
            outside = [] if coding.block is None else coding.block.columns(scope)
        else:
            columns, outside = self._imputed(coding.imputation, scope)
        strata = [column for node in plan.strata for column in scope.strata_arguments(node)[0]]
        offsets = [scope.vector(node) for node in plan.offsets]
        complete = np.ones(table.size, dtype=bool)
        for column in (*strata, *offsets, *([] if coding.imputation else columns + outside)):
            if (absent := find_missing(column, None, table.index)) is not None:
                complete &= ~absent
        coded = [apply_variable(*pair, complete) for pair in zip(coding.variables, columns, strict=True)]
        sources = [source for column in (*coded, *outside) for source in sources_of(column)]
        exog = Exog(self._recipes, sources, table.size, None).dense()
        exog[~complete] = np.nan
        offset = np.where(complete, sum(column.numbers() for column in offsets), np.nan) if offsets else None
        codes = None if coding.strata is None else coding.strata.assign(strata, complete)
        return Covariates(exog, offset, codes, complete, table.index)

    def _imputed(self, imputation: Imputation, strict: Scope) -> tuple[list[Column], list[Column]]:
        """The variables of new data with no cell missing, and any outside columns followed by the flags."""
        coding, nodes, table = self.coding, self.coding.plan.variables, strict.table
        unseen: dict[str, Column] = {}
        memory = replace(coding.memory, unseen=unseen)
        scope = Scope(table, coding.functions, coding.time_unit, memory, replaying=True)
        columns = read_covariates(nodes, scope, imputation.ignored)
        columns += [] if coding.block is None else coding.block.columns(strict)
        for k in imputation.ignored:
            suffixes = coding.variables[k].suffixes if k < len(nodes) else ()
            columns[k] = zeros_for(columns[k].name, suffixes, table.size)
        filled = imputation.fill(columns, nodes, unseen, table.index)
        return filled[: len(nodes)], filled[len(nodes) :]

    @cached_property
    def _recipes(self) -> Any:
        return self.coding.layout().recipes

    def response(self, newdata: Any) -> Surv:
        """The response of new data, a row for each, with the status read as it was at the fit."""
        coding = self.coding
        return read_response(
            self._left(), self.scope(newdata), signed=coding.signed, event_code=coding.event_code
        )

    def follow_up(self, newdata: Any) -> tuple[Floats | None, Floats]:
        """The start (None unless start-stop) and stop times of new data, which needs no status."""
        scope = self.scope(newdata)
        arguments, _ = surv_arguments(self._left(), scope)
        times = [
            np.array(scope.vector(arguments[name]).in_unit(scope.time_unit))
            for name in ("time", "time2")
            if name in arguments
        ]
        return (times[0] if len(times) > 1 else None), times[-1]

    def _left(self) -> Any:
        response = self.coding.plan.response
        if response is None or not response.calls("Surv"):
            raise DataError(
                "This fit was given a ready-made Surv, so it cannot find the response in new data. Score its "
                "predictions with survform.metrics, or fit it from a formula with Surv(...) on the left."
            )
        return response
