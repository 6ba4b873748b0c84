"""A fit, written as an R call with the data that it reads."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data import Column
from ..data.table import DataTable
from ..errors import DataError, UnsupportedError, listed
from ..formula import ARRAY, Design, ModelFrame, as_frame
from ..formula.frame.response import status_factor
from ..formula.rlang.tidyverse import TIDYVERSE
from ..formula.syntax.parser import parse_expression
from ..formula.syntax.tree import frame_of, quote, quote_name
from . import bridge
from .imputed import imputed_right_side

#: The functions of the formula language that come from other packages of R's.
_PACKAGE_OF: dict[object, str] = dict.fromkeys(TIDYVERSE, "dplyr") | {"fct_relevel": "forcats", "rcs": "rms"}

# The call sees its own variables, then these packages, then base R: nothing is attached or assigned.
_EVALUATE = """function(source, variables, packages) {
  before <- options(contrasts = c("contr.treatment", "contr.poly"), na.action = "na.omit")
  on.exit(options(before))
  functions <- new.env(parent = baseenv())
  for (package in c("stats", "splines", unlist(packages)))
    for (name in getNamespaceExports(package)) functions[[name]] <- getExportedValue(package, name)
  eval(str2lang(source), list2env(variables, parent = functions))
}"""


class RSource:
    """Source and data for one of R's fitting functions. Only names and constants enter the source.

    Attributes
    ----------
    options : dict
        Each argument's R source.
    notes : list of str
        Where the call is not the user's own, word for word.
    """

    left: str
    right: str
    #: Whether R is given the design's columns, whose names it spells in its own way.
    ready_made = False

    def __init__(self, function: str, design: Design, data: Any, package: str = "survival") -> None:
        coding, (self._text, self._names) = design.coding, design.r_formula()
        if coding.functions:
            raise UnsupportedError(
                f"The formula calls the Python function {listed(coding.functions)}, which R does not have. "
                "Make its values a column of the data."
            )
        sides = filter(None, (coding.plan.response, coding.plan.right))
        called = (node.value for side in sides for node in side.walk() if node.kind == "call")
        others = [_PACKAGE_OF[name] for name in called if name in _PACKAGE_OF]
        self.function, self.packages = function, list(dict.fromkeys(["survival", *others, package]))
        self._frame_name = coding.plan.frame
        self.options: dict[str, str] = {}
        self.notes: list[str] = []
        self._table = DataTable(as_frame(data))
        self._variables = {name: _values(column) for name, column in coding.memory.constants.items()}
        self._columns: dict[str, Any] = {}
        self._index: pd.Index | None = self._table.index

    @property
    def source(self) -> str:
        """The call, as R source."""
        return self._written(self.left, self._free_name("data"))

    def _written(self, left: str, data: str) -> str:
        options = "".join(f", {name} = {value}" for name, value in self.options.items())
        return f"{self.function}({self._formula(left)}, data = {data}{options})"

    def _formula(self, left: str) -> str:
        return f"{left} ~ {self.right}"

    def run(self) -> Any:
        """Fit in R."""
        bridge.require(self.packages)
        data = pd.DataFrame(self._columns, index=self._index, copy=False)
        variables = self._variables | {self._free_name("data"): data}
        variables |= {self._frame_name: data} if self._frame_name else {}
        return bridge.call(_EVALUATE, self.source, variables, self.packages)

    def set(self, options: Mapping[str, Any]) -> None:
        """Add options that are not None."""
        for name, value in options.items():
            if value is not None:
                self.options[name] = self._constant(name, value)

    def expression(self, text: str) -> str | None:
        """R source for a column, or for operators on columns; None for what needs the user's Python."""
        if self._has(text):
            self._read([text])
            return quote_name(text)
        if text == ARRAY:
            return None
        node = parse_expression(text)
        if any(part.kind == "call" or frame_of(part) for part in node.walk()) or not all(
            map(self._has, node.names())
        ):
            return None
        self._read(node.names())
        return node.text

    def _has(self, name: str) -> bool:
        return name in map(str, self._table.names)

    def _read(self, names: Collection[str]) -> None:
        if absent := [name for name in sorted(names) if not self._has(name)]:
            raise DataError(
                f"The formula reads {listed(absent)}, which the data lacks. Pass the data that was fitted, "
                "with a column for any row values that came from context=."
            )
        self._columns |= {name: _values(self._table.column(name)) for name in names}

    def _constant(self, name: str, value: Any) -> str:
        if np.ndim(value):
            name = self._free_name(f".{name}")
            self._variables[name] = np.asarray(value)
            return name
        if isinstance(value, str):
            return quote(value)
        return (
            str(value).upper() if isinstance(value, bool | np.bool_) else str(float(value)).removesuffix(".0")
        )

    def _free_name(self, name: str) -> str:
        while self._has(name) or name in self._variables:
            name += "_"
        return name


class RCall(RSource):
    """The call for a model with a ``Surv`` response."""

    def __init__(self, function: str, frame: ModelFrame, data: Any, package: str = "survival") -> None:
        super().__init__(function, frame.design, data, package)
        self.frame, response = frame, frame.design.coding.plan.response
        if self._table.size != len(frame.data_index):
            raise DataError(
                f"The data has {self._table.size:,} rows, but the fit was given {len(frame.data_index):,}. "
                "Pass the data that it was fitted to."
            )
        assert response is not None
        self.left, self.right = response.text, self._text.removeprefix(f"{response.text} ~ ")
        names = set(self._names)
        y = frame.response
        # R's Surv has no censored=, and reads even a factor of two levels as states.
        labelled = y.censored_level is not None and (y.states is None or status_factor(response) is not None)
        if y.unit is not None or not response.calls("Surv") or labelled:
            self.send_response()
            self.notes.append("R was given the response as survform computed it.")
            names -= set(response.names()) - set(frame.design.coding.plan.right.names())
        self._read([name for name in self._names if name in names])
        if imputed := imputed_right_side(frame.design, self._table, self._variables):
            self.right, self.ready_made = imputed[0], True
            self._columns |= imputed[1]
            self.notes.append("R was given the columns of the design as survform imputed and coded them.")

    def send_arguments(self, names: Collection[str]) -> None:
        """Add those of weights, subset, id and cluster that the fit was given."""
        frame = self.frame
        used = {
            "weights": frame.sampling.weights,
            "id": frame.sampling.id,
            "cluster": frame.sampling.cluster,
            "subset": True,
        }
        for name, text in frame.arguments.items():
            if name in names:
                self.options[name] = self.expression(text) or self._column(name, used[name])

    def send_response(self, ranked: bool = False, kind: str | None = None) -> None:
        """Replace the left side by the checked response, which is missing outside the rows used."""
        y, kind = self.frame.response, kind or self.frame.response.kind
        status: Any = y.status if kind == "interval" else y.status == 1
        if y.states is not None:
            status = np.array(["(censored)", *y.states], dtype=object)[y.state]
        upper = np.where(y.status == 3, y.upper, y.time) if y.upper is not None else None
        upper = y.time if upper is None and kind == "interval" else upper
        time = np.unique(y.time, return_inverse=True)[1] + 1 if ranked else y.time
        parts = {"start": y.start, "time": time, "upper": upper, "status": status}
        names = [self._column(name, values) for name, values in parts.items() if values is not None]
        if y.states is not None:
            self._columns[names[-1]] = pd.Categorical(self._columns[names[-1]], ["(censored)", *y.states])
        typed = [f"type = {quote(kind)}"] if kind in ("left", "interval") else []
        self.left = f"Surv({', '.join(names + typed)})"

    def _column(self, name: str, values: Any) -> str:
        """Add a column that holds values of the rows used."""
        name = self._free_name(f".{name}")
        self._columns[name] = pd.Series(values, self.frame.rows).reindex(range(self._table.size)).array
        return name


def _values(column: Column) -> Any:
    """A column as the formula engine read it, whichever library held it."""
    if column.is_coded:
        factor = pd.Categorical.from_codes(column.values, pd.Index(column.levels), ordered=column.ordered)
        return factor if column.kind == "factor" else np.asarray(factor, dtype=object)
    if column.kind != "number":
        return (
            pd.array(column.values, dtype="boolean")
            if column.kind == "logical"
            else column.on_clocks().values
        )
    if column.integers is not None:
        ids = pd.Series(column.integers).convert_dtypes().mask(column.missing())
        # R has no integers this long, and ids that its numbers cannot tell apart must stay distinct.
        if ids.nunique() > pd.Series(column.numbers()).nunique():
            return pd.Categorical(ids).rename_categories(str)
    return column.numbers()
