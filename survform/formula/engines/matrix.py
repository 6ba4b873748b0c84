"""Ready-made matrices: arrays, frames, and the model matrices of formulaic and patsy."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data import Column, check_row_order
from ...data.table import DataTable
from ...errors import DataError, listed
from ...surv import Surv
from ..frame.from_formula import build_frame
from ..frame.model_frame import ModelFrame
from ..frame.response import check_kind, read_outcome
from ..frame.rows import FrameOptions
from ..rlang.evaluate import Scope
from ..syntax.plan import plan_formula

Terms = dict[str, tuple[int, ...]]
Factors = dict[str, tuple[str, ...]]
_INTERCEPTS = ("Intercept", "(Intercept)", "const")


@dataclass(eq=False)
class MatrixBlock:
    """The columns of a ready-made matrix, found again in new data by name, or by position in an array.

    Attributes
    ----------
    given : tuple of str
        The matrix's columns with any intercept; ``names`` are those without.
    labelled : bool
        Whether the names came with the matrix.
    specials : str
        A formula that reads the strata and offset of new data from its columns of those names.
    """

    given: tuple[str, ...]
    names: tuple[str, ...]
    labelled: bool
    terms: Terms
    factors: Factors
    specials: str

    @property
    def reads(self) -> Factors:
        return {label: tuple(self.names[j] for j in columns) for label, columns in self.terms.items()}

    def levels(self) -> Factors:
        return {}

    def table(self, newdata: Any) -> DataTable:
        table, labelled = _open_matrix(newdata, len(self.names) > 1)
        if not (labelled and (self.labelled or all(name in table.names for name in self.names))):
            own = [name for name in table.names if name not in ("strata", "offset")]
            names = next((names for names in (self.given, self.names) if len(names) == len(own)), None)
            if names is None:
                raise DataError(
                    f"The new data has {len(own)} column(s), but the fit has {len(self.given)}: {listed(self.given)}."
                )
            table.rename(dict(zip(own, names, strict=True)))
        for special in ("strata", "offset"):
            if special in self.specials and special not in table.names:
                raise DataError(
                    f"This fit had {special}=, so new data must be a frame with a column {special!r}."
                )
        return table

    def columns(self, scope: Scope) -> list[Column]:
        return [_numbers(scope.table.column(name)) for name in self.names]

    def state(self) -> dict[str, Any]:
        terms = [[label, list(columns), list(self.factors[label])] for label, columns in self.terms.items()]
        names = {"given": list(self.given), "names": list(self.names)}
        return names | {"labelled": self.labelled, "terms": terms, "specials": self.specials}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "MatrixBlock":
        return cls(
            tuple(map(str, state["given"])),
            tuple(map(str, state["names"])),
            bool(state["labelled"]),
            {str(label): tuple(map(int, columns)) for label, columns, _ in state["terms"]},
            {str(label): tuple(map(str, factors)) for label, _, factors in state["terms"]},
            state["specials"],
        )


def matrix_frame(
    y: Surv,
    exog: Any,
    *,
    model: str,
    supports: Collection[str],
    intercept: bool = False,
    weights: Any = None,
    weight_type: str = "auto",
    strata: Any = None,
    offset: Any = None,
    id: Any = None,
    cluster: Any = None,
    missing: str = "drop",
) -> ModelFrame:
    """As `model_frame`, for a response and a ready-made matrix that go together by position.

    An array's columns are named ``x1``, ``x2`` and so on. A formulaic or patsy matrix keeps its terms.
    A column of ones named ``Intercept``, ``(Intercept)`` or ``const`` is taken as the intercept. A model
    that has an intercept gets one, unless the matrix comes from a formula without it.

    Examples
    --------
    >>> frame = matrix_frame(Surv([5, 8], [1, 0]), [[1, 2], [3, 5]], model="coxph", supports={"right"})
    >>> frame.design.column_names
    ('x1', 'x2')
    """
    if not isinstance(y, Surv):
        raise DataError(f"The response must be a Surv, such as Surv(time, event), not a {type(y).__name__}.")
    check_kind(y, model, supports)
    table, labelled = _open_matrix(np.empty((len(y), 0)) if exog is None else exog, False)
    if table.size != len(y):
        raise DataError(f"The response has {len(y)} rows, but the matrix has {table.size}.")
    _check_orders(y, exog=exog, weights=weights, strata=strata, offset=offset, id=id, cluster=cluster)
    given = tuple(map(str, table.names))
    columns = [_numbers(table.column(name)) for name in given]
    if isinstance(exog, np.ndarray) and exog.dtype.kind == "f" and np.isfinite(exog).all():
        # One pass over a row-major array is many times faster than a pass down each column.
        columns = [replace(column, finite=True) for column in columns]
    columns = [each for each in columns if each.name not in _INTERCEPTS or (each.values != 1).any()]
    names = tuple(column.name for column in columns)
    extras = {name: values for name, values in (("strata", strata), ("offset", offset)) if values is not None}
    if clash := extras.keys() & set(given):
        raise DataError(
            f"The matrix has a column named {min(clash)!r}, as is an argument. Rename the column."
        )
    for name, values in extras.items():
        table.add(name, values)
    specials = " + ".join(["~ 1", *(f"{name}({name})" for name in extras)])
    plan = plan_formula(specials, "r", ())
    plan.refuse_unsupported(model, supports)
    structure = library_terms(getattr(exog, "model_spec", None) or getattr(exog, "design_info", None), names)
    terms, factors = structure or (
        {name: (j,) for j, name in enumerate(names)},
        {name: (name,) for name in names},
    )
    block = MatrixBlock(given, names, labelled, terms, factors, specials)
    constant = structure is None or len(names) < len(given)
    formula = f"Surv ~ {' + '.join([*terms, *(f'{name}({name})' for name in extras)]) or '1'}"
    options, scope = (
        FrameOptions(model, supports, weights, None, id, cluster, missing, weight_type),
        Scope(table, None, "days"),
    )
    if np.count_nonzero(y.missing):
        read_outcome(None, scope, y).review()
    frame = build_frame(
        formula, "matrix", plan, scope, options, y, None, intercept, (block, columns, constant)
    )
    if not frame.response.status.any():
        raise DataError(read_outcome(None, scope, y).no_events())
    return frame


def _check_orders(y: Surv, **arguments: Any) -> None:
    for name, values in arguments.items():
        if y.index is not None and isinstance(values, pd.Series | pd.DataFrame):
            check_row_order(values.index, y.index, name, "the response")


def library_terms(info: Any, names: tuple[str, ...]) -> tuple[Terms, Factors] | None:
    """The columns among ``names`` and the factors of each term of a formulaic or patsy design."""
    if info is None or not set(names) <= set(info.column_names):
        return None
    place = {name: j for j, name in enumerate(names)}
    terms: Terms = {}
    factors: Factors = {}
    for term, columns in info.term_slices.items():
        if kept := tuple(place[name] for name in info.column_names[columns] if name in place):
            parts = tuple(
                factor.name() if hasattr(factor, "name") else factor.expr for factor in term.factors
            )
            terms[":".join(parts)], factors[":".join(parts)] = kept, parts
    return terms, factors


def _numbers(column: Column) -> Column:
    if column.kind not in ("number", "logical"):
        raise DataError(
            f"{column.why_not_numbers()} A matrix holds numbers only; a formula can code the rest."
        )
    return Column("number", column.values, column.name)


def _open_matrix(matrix: Any, flat_is_row: bool) -> tuple[DataTable, bool]:
    """A table of the matrix's columns, and whether they have names of their own."""
    info = getattr(matrix, "model_spec", None) or getattr(matrix, "design_info", None)
    matrix = getattr(matrix, "__wrapped__", matrix)
    if isinstance(matrix, pd.Series) and not flat_is_row:
        matrix = matrix.to_frame()
    if isinstance(matrix, pd.DataFrame) and pd.api.types.is_integer_dtype(matrix.columns):
        return DataTable(matrix.set_axis(_numbered(matrix.shape[1]), axis=1)), False
    if hasattr(matrix, "toarray"):
        matrix = matrix.toarray()
    has_fields = isinstance(matrix, np.ndarray) and matrix.dtype.names
    if has_fields or not isinstance(matrix, np.ndarray | list | tuple):
        return DataTable(matrix), True
    try:
        array = np.asarray(matrix)
    except ValueError as error:
        raise DataError(f"The rows of the matrix differ in length: {error}") from error
    if array.ndim not in (1, 2):
        raise DataError(f"The matrix must have rows and columns, but has shape {array.shape}.")
    if array.ndim == 1:
        array = array[None, :] if flat_is_row else array[:, None]
    names = _numbered(array.shape[1]) if info is None else list(info.column_names)
    return DataTable(pd.DataFrame(array, columns=names, copy=False)), info is not None


def _numbered(count: int) -> list[str]:
    return [f"x{j + 1}" for j in range(count)]
