"""R's elementwise functions, and those that build vectors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ...data import Column
from ...errors import DataError, warn
from ...numerics.arrays.types import Floats
from ..levels import as_factor, labels, recode, text_levels
from ..syntax.limits import MAX_VECTOR, check_limit
from ..syntax.parser import SAME_IN_NUMPY
from .calls import Function, Site
from .operators import amounts, as_dates, common_length, from_integers, logical, long_integers


def _elementwise(operation: Callable[[Floats], Floats]) -> Function:
    def apply(site: Site, x: Column) -> Column:
        values = amounts(x, site.time_unit)
        result = operation(values)
        undefined = np.isnan(result)
        if undefined.any() and (count := (undefined & ~np.isnan(values)).sum()):
            warn(f"{site.text} is undefined for {count} value(s) of {x.name}; they count as missing.")
        return Column("number", result, suffixes=x.suffixes)

    return apply


def _log(site: Site, x: Column, base: Column | None = None) -> Column:
    radix = site.number(base, "base", math.e)
    exact: dict[float, Any] = {math.e: np.log, 2: np.log2, 10: np.log10}
    return _elementwise(exact.get(radix, lambda values: np.log(values) / np.log(radix)))(site, x)


def _round(site: Site, x: Column, digits: Column | None = None) -> Column:
    """To the nearer of the two neighbouring decimals as doubles, and to the even one if they tie."""
    values = amounts(x, site.time_unit)
    scale = 10.0 ** np.clip(np.floor(site.number(digits, "digits", 0) + 0.5), -300, 300)
    steps = np.floor(values * scale)
    down, up = steps / scale, np.ceil(values * scale) / scale
    goes_down = (values - down < up - values) | ((values - down == up - values) & (steps % 2 == 0))
    rounded = np.where(np.abs(steps) < 1e15, np.where(goes_down, down, up), values)
    return Column("number", rounded, suffixes=x.suffixes)


def unify(site: Site, columns: Sequence[Column]) -> list[Column]:
    """Columns brought to one kind, and to one set of levels if they are text."""
    kinds = {column.kind for column in columns}
    if "date" in kinds:
        return as_dates(*columns)
    if "factor" in kinds:
        raise site.error("R would use a factor's codes here. Write as.character(x) or as.numeric(x).")
    if "text" in kinds:
        parts = [column if column.is_coded else as_factor(column) for column in columns]
        words = [labels(part.levels) for part in parts]
        place = {word: k for k, word in enumerate(dict.fromkeys(word for part in words for word in part))}
        levels = text_levels(list(place))
        codes = (np.array([place[word] for word in part], dtype=np.intp) for part in words)
        return [Column("text", recode(a.values, b), "", levels) for a, b in zip(parts, codes, strict=True)]
    if kinds == {"duration"}:
        return list(columns)
    truths = all(column.kind == "logical" or column.name == "NA" for column in columns)
    return [Column("logical" if truths else "number", amounts(column, site.time_unit)) for column in columns]


def _concatenate(site: Site, first: Column, *others: Column) -> Column:
    check_limit(sum(part.values.size for part in (first, *others)), MAX_VECTOR, "values in c()")
    if whole := long_integers((first, *others)):
        absent = [np.isnan(part.values).ravel() for part in (first, *others)]
        return from_integers(np.concatenate(whole), np.concatenate(absent))
    return pooled(site, (first, *others))


def pooled(site: Site, columns: Sequence[Column]) -> Column:
    """The values of several columns, end to end."""
    parts = unify(site, columns)
    return replace(parts[0], values=np.concatenate([part.values.ravel() for part in parts]))


def _seq(
    site: Site, from_: Column, to: Column, by: Column | None = None, length_out: Column | None = None
) -> Column:
    first, last = site.number(from_, "from"), site.number(to, "to")
    if length_out is not None:
        count = site.whole(length_out, "length.out", 0, 1)
        check_limit(count, MAX_VECTOR, "values in a sequence")
        return Column("number", np.linspace(first, last, count))
    step = site.number(by, "by", 1 if last >= first else -1)
    if step == 0 or (last - first) / step < 0:
        raise site.error(f"steps of {step:g} never get from {first:g} to {last:g}.")
    check_limit((last - first) / step, MAX_VECTOR, "values in a sequence")
    values = first + step * np.arange(int((last - first) / step + 1e-10) + 1)
    return Column("number", np.clip(values, min(first, last), max(first, last)))


def _ifelse(site: Site, test: Column, yes: Column, no: Column) -> Column:
    if common_length([test, yes, no], site.text) != len(test):
        raise site.error("the test must have a value for each row.")
    if whole := long_integers([yes, no]):
        absent = test.missing() | np.where(test.numbers() != 0, yes.missing(), no.missing())
        return from_integers(np.where(test.numbers() != 0, *whole), absent)
    yes, no = unify(site, [yes, no])
    values = np.where(test.numbers() != 0, yes.values, no.values)
    values[test.missing()] = -1 if yes.is_coded else np.nan if values.dtype.kind == "f" else "NaT"
    return replace(yes, values=values)


def _parallel(keeping: np.ufunc, skipping: np.ufunc) -> Function:
    def apply(site: Site, x: Column, *others: Column, na_rm: Column | None = None) -> Column:
        common_length([x, *others], site.text)
        parts = unify(site, [x, *others])
        if parts[0].is_coded:
            raise DataError(next(each for each in (x, *others) if each.is_coded).why_not_numbers())
        values = reduce(skipping if site.flag(na_rm, "na.rm") else keeping, [part.values for part in parts])
        return Column("number" if parts[0].kind == "logical" else parts[0].kind, values, zone=parts[0].zone)

    return apply


def _is_finite(site: Site, x: Column) -> Column:
    common_length([x], site.text)
    return Column("logical", np.isfinite(x.in_unit(site.time_unit)))


def _xor(site: Site, x: Column, y: Column) -> Column:
    common_length([x, y], site.text)
    return logical((x.numbers() != 0) != (y.numbers() != 0), x.missing() | y.missing(), site.text)


def _rev(site: Site, x: Column) -> Column:
    if any(map(site.varies_by_row, site.node.args)):
        raise site.error("only fixed values or a summary can be reversed, not a column of the data.")
    return x.take(slice(None, None, -1))


FUNCTIONS: dict[str, Function] = {name: _elementwise(getattr(np, name)) for name in SAME_IN_NUMPY} | {
    "asinh": _elementwise(np.arcsinh),
    "atan": _elementwise(np.arctan),
    "qlogis": _elementwise(lambda share: np.log(share / (1 - share))),
    "plogis": _elementwise(lambda values: 1 / (1 + np.exp(-values))),
    "is.finite": _is_finite,
    "xor": _xor,
    "rev": _rev,
    "I": lambda site, x: x,
    "log": _log,
    "ceiling": _elementwise(np.ceil),
    "round": _round,
    "c": _concatenate,
    "seq": _seq,
    "ifelse": _ifelse,
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "is.na": lambda site, x: Column("logical", x.missing()),
}
