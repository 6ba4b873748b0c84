"""Levels of factors: their order, their labels, and matching new values to them."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data import Column
from ..errors import DataError, DataWarning, FormulaError, listed, warn
from ..numerics.arrays.precision import LONG, is_narrow, rounded_like
from ..numerics.arrays.types import Bools, Ints
from .syntax.tree import number_text

Levels = NDArray[Any]
Rows = Ints | Bools | slice

# The Unicode collation order of ASCII: spaces, punctuation, symbols, digits, then letters.
_ASCII_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
_RANKS = {ord(letter): rank + 1 for rank, letter in enumerate(_ASCII_ORDER)}
_RANKS |= {ord(letter.upper()): _RANKS[ord(letter)] for letter in _ASCII_ORDER[-26:]}
_LOOK_ALIKES = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "–": "-", "—": "-", "’": "'", "≤": "~<", "≥": "~>"}
)


def collation_key(text: str) -> tuple[str, str, str]:
    """Sorts as R does in en_US: by letter, then by accent, then lower case first.

    >>> sorted(["Treated", "placebo", "active"], key=collation_key)
    ['active', 'placebo', 'Treated']
    """
    if text.isascii():
        return text.translate(_RANKS), text.lower(), text.swapcase()
    accented = unicodedata.normalize("NFKD", text.casefold())
    bare = "".join(letter for letter in accented if not unicodedata.combining(letter))
    accents = accented.replace("\u0300", "\u0301\u0301")  # The acute accent sorts before the grave.
    return bare.translate(_LOOK_ALIKES).translate(_RANKS), accents, text.swapcase()


def sort_order(levels: Levels) -> Ints:
    """The permutation that puts distinct levels in R's order."""
    if levels.dtype.kind != "O":
        return np.argsort(levels)
    words = levels.tolist()
    joined = "\0".join(words)
    # One translation of the whole, and no tie-breaks unless case or accents need them.
    keys: list[Any] = joined.translate(_RANKS).split("\0") if joined.isascii() else []
    if not len(set(keys)) == len(keys) == len(words):
        keys = list(map(collation_key, words))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)


def labels(levels: Levels) -> list[str]:
    """Levels as R writes them in names."""
    if levels.dtype.kind == "f":
        return [
            str(int(value)) if value.is_integer() and abs(value) < 1e5 else number_text(value)
            for value in levels.tolist()
        ]
    if levels.dtype.kind == "b":
        return ["TRUE" if value else "FALSE" for value in levels]
    return list(map(str, levels.tolist()))


def text_levels(words: list[str]) -> Levels:
    """Words as an array of levels."""
    return np.array(words, dtype=object)


def recode(codes: Ints, new_codes: Ints) -> Ints:
    """Look each code up in ``new_codes``; a missing one stays -1."""
    return np.append(new_codes, -1).take(codes)


def rank_values(values: NDArray[Any]) -> tuple[Ints, Levels]:
    """Codes from 0 in sorted order, with -1 for NaN, and the distinct values."""
    if values.dtype.kind in "iuf" and len(values):
        least, most = values.min().item(), values.max().item()
        if most - least <= 4 * len(values) + 1000 and max(-least, most) < LONG:
            whole = values.astype(np.intp)
            if values.dtype.kind != "f" or (whole == values).all():
                whole -= int(least)
                seen = np.zeros(int(most - least) + 1, dtype=bool)
                seen[whole] = True
                distinct = np.flatnonzero(seen) + int(least)
                return (np.cumsum(seen) - 1).take(whole), distinct.astype(values.dtype)
    return pd.factorize(values, sort=True)


def as_factor(column: Column) -> Column:
    """R's ``as.factor``: a factor stays as it is, and anything else gets its sorted values as levels."""
    if column.kind == "factor":
        return column
    if column.values.ndim > 1:
        raise FormulaError(f"{column.name} has several columns, so it cannot be a factor.")
    if column.kind == "text":
        column = drop_unused(column)
        return with_order(column, sort_order(column.levels))
    if column.integers is not None:
        present, codes = ~column.missing(), np.full(len(column), -1)
        codes[present], levels = rank_values(column.integers[present])
        return Column(
            "factor", codes, column.name, text_levels(labels(levels)) if levels.dtype == object else levels
        )
    codes, levels = rank_values(column.on_clocks().exact())
    if column.kind == "logical":
        levels = levels.astype(bool)
    elif column.kind != "number":
        levels = text_levels([str(each).removesuffix(" 00:00:00") for each in pd.Index(levels)])
    elif levels.dtype.kind == "f" and (levels != np.rint(levels)).any():
        # R tells levels apart by their first 15 digits, so 0.1 + 0.2 and 0.3 are one level.
        merged, levels = rank_values(_printed(levels))
        codes = recode(codes, merged)
    elif levels.dtype.kind == "f" and len(long := levels[(np.abs(levels) >= LONG) & np.isfinite(levels)]):
        warn(
            f"{column.name!r} holds labels such as {long[0]:.0f} as floats, which keep only 16 digits, so "
            'different ones may have merged. Read the column with dtype="Int64", or as text.',
            DataWarning,
        )
    return Column("factor", codes, column.name, levels)


def _printed(numbers: Levels) -> Levels:
    rounded = numbers.astype(float)
    fractional = rounded != np.rint(rounded)
    rounded[fractional] = [float(f"{value:.15g}") for value in rounded[fractional].tolist()]
    return rounded


def with_order(column: Column, order: Ints) -> Column:
    """A factor with only the levels at the positions ``order``, in that order."""
    place = np.full(len(column.levels), -1)
    place[order] = np.arange(len(order))
    return Column("factor", recode(column.values, place), column.name, column.levels[order], column.ordered)


def level_counts(column: Column) -> Ints:
    """The number of rows at each level."""
    return np.bincount(column.values.astype(np.intp) + 1, minlength=len(column.levels) + 1)[1:]


def drop_unused(column: Column) -> Column:
    """A coded column without the levels that no row has."""
    used = np.flatnonzero(level_counts(column))
    return column if len(used) == len(column.levels) else with_order(column, used)


def find_levels(levels: Levels, known: Levels) -> Ints:
    """The position of each level among the distinct ``known`` ones, or -1."""
    kinds = {levels.dtype.kind, known.dtype.kind}
    if kinds <= set("iuf"):
        if "f" in kinds:
            levels, known = _printed(levels), _printed(known)
        return pd.Index(known).get_indexer_for(levels) if len(levels) else np.empty(0, np.intp)
    place = {label: position for position, label in enumerate(labels(known))}
    return np.array([place.get(label, -1) for label in labels(levels)], dtype=np.intp)


def match(column: Column, known: Levels) -> Ints:
    """Each row's position in ``known``: -1 if it is missing or not there."""
    if is_narrow(column.values) and known.dtype.kind == "f":
        rounded = rounded_like(known, column.values)
        known = rounded if pd.Index(rounded).is_unique else known
    column = column if column.is_coded and column.values.ndim == 1 else as_factor(column)
    return recode(column.values, find_levels(column.levels, known))


def match_seen(column: Column, known: Levels, rows: Rows = slice(None)) -> Ints:
    """As `match`, but refuses a value in ``rows`` that is not a known level."""
    codes = match(column, known)
    unseen = ((codes < 0) & ~column.missing())[rows]
    if unseen.any():
        found = labels(drop_unused(as_factor(column.take(rows).take(unseen))).levels[:9])
        raise DataError(
            f"{column.name!r} has the level {listed(found)}, which the fit has not seen. "
            f"The known levels are {listed(labels(known[:21]), 20)}."
        )
    return codes


def union(parts: list[Levels]) -> Levels:
    """The levels of several parts of the data, in R's order."""
    joined = pd.unique(np.concatenate([part for part in parts if len(part)] or parts))
    return joined[sort_order(joined)]
