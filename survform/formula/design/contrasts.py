"""From variables to columns: contrasts, R's column names, and a matrix that is built only on demand."""

import itertools
import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...data import Column
from ...errors import DataError, listed
from ...numerics.arrays.blocks import check_memory
from ...numerics.arrays.types import Floats, Ints, locked
from ..levels import Levels, labels
from ..syntax.limits import MAX_BASIS, MAX_CHARACTERS, MAX_COLUMNS, check_limit, widened
from ..syntax.penalties import is_penalised
from ..syntax.plan import FormulaPlan

#: One multiplicand of a column: the position of its source, and None for the source itself, a level for
#: that level's indicator, or a number for each level.
Piece = tuple[int, int | Floats | None]


class Variable(NamedTuple):
    """How a variable is coded: a factor has ``levels``, a basis has ``suffixes``, a number has neither."""

    levels: Levels | None = None
    ordered: bool = False
    suffixes: tuple[str, ...] = ()


NUMBER = Variable()


class Layout(NamedTuple):
    """The columns of a design."""

    names: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]
    recipes: tuple[tuple[Piece, ...], ...]


def sources_of(column: Column) -> list[NDArray[Any]]:
    """The one-dimensional arrays that recipes refer to."""
    return [column.values] if column.values.ndim == 1 else list(column.values.T)


def lay_out(plan: FormulaPlan, variables: Sequence[Variable], constant: bool, full_first: bool) -> Layout:
    """The columns of every term, the first variable of a term varying fastest.

    ``constant`` adds an intercept column; ``full_first`` gives the first factor all its indicators instead.
    """
    firsts = [0, *itertools.accumulate(len(variable.suffixes) or 1 for variable in variables)]
    names, terms = ["(Intercept)"] * constant, dict[str, tuple[int, ...]]()
    recipes: list[tuple[Piece, ...]] = [()] * constant
    for term in plan.terms:
        if term.hidden:
            continue
        if len(term.variables) == 1 and variables[term.variables[0]] is NUMBER:
            terms[term.label] = (len(names),)
            names.append(plan.variables[term.variables[0]].text)
            recipes.append(((firsts[term.variables[0]], None),))
            continue
        parts = []
        for k, contrasts in zip(term.variables, term.contrasts, strict=True):
            if full_first and variables[k].levels is not None:
                contrasts = full_first = False
            label = "" if is_penalised(plan.variables[k]) else plan.variables[k].text
            parts.append(_columns_of(label, variables[k], firsts[k], contrasts))
        begin, count = len(names), math.prod(map(len, parts))
        check_limit(begin + count, widened(MAX_COLUMNS, len(plan.dot)), "columns")
        check_limit(
            count * len(label and term.label), 100 * MAX_CHARACTERS, "characters in a term's column names"
        )
        for backwards in itertools.product(*parts[::-1]):
            words, pieces = zip(*backwards[::-1], strict=True)
            names.append(":".join(words))
            recipes.append(pieces)
        terms[term.label] = tuple(range(begin, len(names)))
    return Layout(tuple(names), terms, tuple(recipes))


@lru_cache(maxsize=32)
def lay_out_numbers(plan: FormulaPlan, constant: bool) -> Layout:
    """The layout when every variable is a plain number, kept for fits that repeat."""
    return lay_out(plan, [NUMBER] * len(plan.variables), constant, False)


def _columns_of(label: str, variable: Variable, source: int, contrasts: bool) -> list[tuple[str, Piece]]:
    if variable.levels is None:
        return [(label + suffix, (source + k, None)) for k, suffix in enumerate(variable.suffixes or ("",))]
    count = len(variable.levels)
    if count < 2:
        raise DataError(
            f"{label!r} has only the level {listed(labels(variable.levels))} in the rows used, so it has no "
            "effect to estimate. Remove it from the formula."
        )
    check_limit(count - 1, MAX_COLUMNS, f"columns ({label} has {count:,} levels)")
    if variable.ordered and contrasts:
        check_limit(count, MAX_BASIS, f"levels in the ordered factor {label}")
        suffixes = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))]
        return [(label + suffixes[k], (source, row)) for k, row in enumerate(polynomial_contrasts(count))]
    words = labels(variable.levels)
    return [(label + words[k], (source, k)) for k in range(int(contrasts), count)]


@lru_cache(maxsize=16)
def polynomial_contrasts(count: int) -> Floats:
    """Orthonormal polynomials on equally spaced scores, a row for each degree from 1 up."""
    scores = np.linspace(-1, 1, count)
    basis = np.full((1, count), count**-0.5)
    for _ in range(count - 1):
        row = scores * basis[-1]
        for _ in range(2):  # The second pass removes the round-off of the first.
            row = row - (basis @ row) @ basis
        basis = np.vstack([basis, row / np.linalg.norm(row)])
    return basis[1:]


class Exog:
    """The design matrix at the rows used, held as recipes over arrays that may be the user's own."""

    def __init__(
        self,
        recipes: Sequence[tuple[Piece, ...]],
        sources: Sequence[NDArray[Any]],
        size: int,
        rows: Ints | None,
    ) -> None:
        self.shape = (size, len(recipes))
        self._recipes, self._sources, self._rows = recipes, sources, rows

    def column(self, position: int) -> Floats:
        """One column as float64. It may be a view of the user's data, and is then read-only."""
        recipe = self._recipes[position]
        values = self._product(recipe, self._pick(slice(None)), {}).astype(float, copy=False)
        if self._rows is None and len(recipe) == 1 and recipe[0][1] is None:
            values = locked(values.view())
        return values if recipe else np.ones(self.shape[0])

    def dense(self, rows: slice = slice(None)) -> Floats:
        """A new column-major matrix of all rows, or of a block of them."""
        size, width = len(range(*rows.indices(self.shape[0]))), self.shape[1]
        check_memory(8.0 * size * width, "The design matrix", "Use fewer rows or terms.")
        matrix, pick = np.empty((width, size)), self._pick(rows)
        codes: dict[int, NDArray[Any]] = {}
        for position, recipe in enumerate(self._recipes):
            matrix[position] = self._product(recipe, pick, codes)
        return matrix.T

    def entries(self) -> int:
        """The most entries that are not zero. Of a factor's indicators, a row has only one."""
        kinds = {tuple((k, isinstance(c, int) or id(c)) for k, c in recipe) for recipe in self._recipes}
        return len(kinds) * self.shape[0]

    def sparse(self) -> Any:
        """The matrix as SciPy's ``csc_array``. An indicator costs only its own level's rows."""
        from scipy.sparse import csc_array

        everyone = np.arange(self.shape[0])
        picked = everyone if self._rows is None else self._rows
        members = cache(lambda source: pd.Series(everyone).groupby(self._sources[source][picked]).indices)
        places, columns = [], []
        for recipe in self._recipes:
            levels = (members(k).get(c, everyone[:0]) for k, c in recipe if isinstance(c, int))
            rows = min(levels, key=len, default=everyone)
            values = np.broadcast_to(self._product(recipe, picked[rows], {}), rows.shape).astype(float)
            held = slice(None) if rows is everyone else values != 0
            places.append(rows[held])
            columns.append(values[held])
        bounds = np.cumsum([0, *map(len, places)])
        return csc_array((np.concatenate(columns), np.concatenate(places), bounds), self.shape)

    def _pick(self, rows: slice) -> Ints | slice:
        return rows if self._rows is None else self._rows[rows]

    def _product(self, recipe: tuple[Piece, ...], pick: Ints | slice, codes: dict[int, NDArray[Any]]) -> Any:
        product: Any = None
        for source, coding in recipe:
            if coding is None:
                values = self._sources[source][pick]
            else:
                if source not in codes:
                    codes[source] = self._sources[source][pick]
                values = codes[source] == coding if isinstance(coding, int) else coding[codes[source]]
            product = values if product is None else np.multiply(product, values, dtype=float)
        return np.float64(1) if product is None else product
