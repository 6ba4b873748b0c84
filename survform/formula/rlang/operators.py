"""R's operators on columns, with three-valued logic."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...data import KIND_WORDS, Column, read_column, unit_length
from ...errors import DataError, DataWarning, FormulaError, listed, warn
from ...numerics.arrays.precision import LONG, rounded_like
from ...numerics.arrays.types import Bools, Floats
from ..guards.spellings import check_compared_labels
from ..levels import as_factor, drop_unused, find_levels, labels, match, text_levels
from ..syntax.limits import MAX_VECTOR, check_limit

UTC_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)\s*$")
_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}


def logical(truth: Bools, unknown: Bools, name: str) -> Column:
    """True, false, or missing where ``unknown``."""
    return Column("logical", np.where(unknown, np.nan, truth) if unknown.any() else truth, name)


def common_length(columns: Sequence[Column], name: str) -> int:
    """The length of a result. Only a single value is recycled: R's wider rule hides mistakes."""
    sizes = {len(column) for column in columns} - {1}
    if len(sizes) > 1:
        raise FormulaError(
            f"In {name}, the parts have different lengths ({listed(sorted(sizes))}). "
            "To test for one of several values, use %in%."
        )
    for column in columns:
        if column.values.ndim > 1:
            raise FormulaError(
                f"In {name}, {column.name} has several columns, so it must be a term of its own."
            )
    return sizes.pop() if sizes else 1


def unary(operator: str, column: Column, name: str, time_unit: str) -> Column:
    """``-x``, ``+x`` or ``!x``."""
    if operator != "!":
        return binary(operator, Column("number", np.zeros(1)), column, name, time_unit)
    common_length([column], name)
    return logical(column.numbers() == 0, column.missing(), name)


def binary(operator: str, left: Column, right: Column, name: str, time_unit: str) -> Column:
    """``left operator right``."""
    if operator == "%in%":
        return _is_in(left, right, name)
    common_length([left, right], name)
    if operator == ":":
        return _sequence(left, right, name)
    if operator in _ARITHMETIC:
        return _arithmetic(operator, left, right, name, time_unit)
    unknown = left.missing() | right.missing()
    if operator in _COMPARISONS:
        return logical(_COMPARISONS[operator](*_comparable(operator, left, right, time_unit)), unknown, name)
    first, second = left.numbers(), right.numbers()
    if operator == "&":
        false = (first == 0) | (second == 0)
        return logical(~false, unknown & ~false, name)
    true = (np.abs(first) > 0) | (np.abs(second) > 0)
    return logical(true, unknown & ~true, name)


def amounts(column: Column, time_unit: str) -> Floats:
    """Numbers, with a duration counted in ``time_unit``."""
    return column.in_unit(time_unit) if column.kind == "duration" else column.numbers()


def long_integers(columns: Sequence[Column]) -> list[NDArray[Any]] | None:
    """Whole numbers as Python's integers, 0 where missing, if some of them are too long for float64."""
    held = [
        column.exact()
        for column in columns
        if column.integers is not None or column.values.dtype.kind in "iu"
    ]
    if any(column.kind not in ("number", "logical") for column in columns) or not any(
        each.max(initial=0) >= LONG or each.min(initial=0) <= -LONG for each in held
    ):
        return None
    parts = [np.where(column.missing(), 0, column.exact()) for column in columns]
    if any((part % 1 != 0).any() for part in parts):
        return None
    return [np.array(list(map(int, part.ravel())), dtype=object) for part in parts]


def from_integers(integers: NDArray[Any], absent: Bools, name: str = "") -> Column:
    """The inverse of `long_integers`."""
    return read_column(np.where(absent, np.array(None), integers), name)


def as_date(column: Column, format: str = "ISO8601") -> Column:
    """Dates from dates, or from text in one ``format``: none is guessed, as most can be read in two ways."""
    if column.kind == "date":
        return column
    if column.missing().all():
        return Column("date", np.full(len(column), "NaT", dtype="M8[s]"), column.name)
    if column.is_coded:
        words = [word.strip() for word in labels(column.levels)]
        try:
            dates = pd.to_datetime(words, format=format, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise FormulaError(f"The date format {format!r} cannot be read: {error}") from error
        unread = dates.isna() & (text_levels(words) != "")
        if not unread.any():
            known = np.append(dates.tz_convert(None).to_numpy(), np.datetime64("NaT", "s"))
            zone = "UTC" if any(map(UTC_OFFSET.search, words)) else None
            return Column("date", known[column.values], column.name, zone=zone)
        column = column.take(np.append(unread, False)[column.values])
    shape = "%Y-%m-%d" if format == "ISO8601" else format
    serial = """ (for Excel's day numbers, with unit="D", origin="1899-12-30")""" * (column.kind == "number")
    raise DataError(
        f"{column.name!r} must hold dates, or text such as {pd.Timestamp(2024, 1, 31).strftime(shape)!r}, but "
        f"has {listed(column.distinct(), 3)}. Convert it with pandas.to_datetime{serial}."
    )


def as_dates(*columns: Column) -> list[Column]:
    """Dates of one zone and resolution. NumPy would pick nanoseconds, in which 9999-12-31 wraps round unnoticed."""
    dates = [as_date(column) for column in columns]
    zone = next((column.zone for column in (*columns, *dates) if column.zone is not None), None)
    dates = [column.in_zone(zone) for column in dates]
    if len({column.values.dtype for column in dates}) == 1:
        return dates
    return [replace(column, values=column.values.astype("M8[us]", copy=False)) for column in dates]


def _arithmetic(operator: str, left: Column, right: Column, name: str, time_unit: str) -> Column:
    operation, kinds = _ARITHMETIC[operator], (left.kind, right.kind)
    if operator in ("+", "-") and {"date", "duration"} & set(kinds):
        if kinds == ("date", "date") and operator == "-":
            left, right = as_dates(left, right)
            return Column("duration", left.values - right.values, name)
        if right.kind != "date" or (operator == "+" and left.kind != "date"):
            values = operation(_temporal(left, time_unit), _temporal(right, time_unit))
            return Column(
                "date" if "date" in kinds else "duration", values, name, zone=left.zone or right.zone
            )
    whole = long_integers([left, right]) if operator in ("+", "-", "%%", "%/%") else None
    if whole and (operator in ("+", "-") or whole[1].all()):
        return from_integers(operation(*whole), left.missing() | right.missing(), name)
    return Column("number", operation(amounts(left, time_unit), amounts(right, time_unit)), name)


def _temporal(column: Column, time_unit: str) -> Any:
    if column.kind in ("date", "duration"):
        return column.values
    return column.numbers() * unit_length(time_unit).astype("m8[us]")


def _comparable(operator: str, left: Column, right: Column, time_unit: str) -> tuple[Any, Any]:
    """Two arrays that compare as the columns do."""
    if "date" in (left.kind, right.kind):
        left, right = as_dates(left, right)
        return left.values, right.values
    if not left.is_coded and not right.is_coded:
        return _comparable_numbers(left, right, time_unit)
    if not left.is_coded or (right.is_coded and right.ordered > left.ordered):
        return _comparable(operator, right, left, time_unit)[::-1]
    if operator in ("==", "!="):
        _check_like_kinds(left, right)
        if right.is_coded:
            data, other = (right, left) if left.name.startswith('"') else (left, right)
            if not other.meant:
                check_compared_labels(data, other.levels)
        return left.values, match(right, left.levels)
    if not left.ordered:
        raise DataError(f"{operator} needs numbers or an ordered factor. {left.why_not_numbers()}")
    ranks = match(right, left.levels)
    if ((ranks < 0) & ~right.missing()).any():
        raise DataError(
            f"{right.name} is not among the levels of {left.name!r}: {listed(labels(left.levels))}."
        )
    return left.values, ranks


def _comparable_numbers(left: Column, right: Column, time_unit: str) -> tuple[Any, Any]:
    if whole := long_integers([left, right]):
        return whole[0], whole[1]
    first, second = amounts(left, time_unit), amounts(right, time_unit)
    return rounded_like(first, right.values), rounded_like(second, left.values)


def _check_like_kinds(coded: Column, other: Column) -> None:
    """Text that should have been numbers would compare as unequal without a word."""
    if coded.kind == "text" and not other.is_coded and not other.missing().all():
        if len(coded) > 1 or len(other) == 1:
            found = f"{coded.name!r} holds text ({listed(coded.distinct())}), so it is compared as text"
            warn(f"{found} with {other.name}. Quote the number, or use pandas.to_numeric.", DataWarning)
        elif (find_levels(coded.levels, as_factor(other).levels) < 0).all() and not coded.levels[0].isdigit():
            raise DataError(
                f"{other.name!r} holds {KIND_WORDS[other.kind]} ({listed(other.distinct())}), "
                f"but is compared with the text {coded.name}."
            )


def _is_in(left: Column, right: Column, name: str) -> Column:
    common_length([left], name)
    if "date" in (left.kind, right.kind):
        left, right = as_dates(left, right)
    if left.is_coded:
        _check_like_kinds(left, right)
    if left.is_coded or right.is_coded:
        wanted = drop_unused(as_factor(right)).levels
        check_compared_labels(left, wanted)
        found = match(left, wanted) >= 0
    elif (left.kind == "duration") != (right.kind == "duration"):
        raise FormulaError(f"In {name}, convert the durations with as.numeric().")
    elif left.kind in ("date", "duration"):
        found = np.isin(left.values, right.values)
    else:
        values, among = _comparable_numbers(left, right, "days")
        found = pd.Index(values).isin(among.ravel()[~np.isnan(right.values).ravel()]) & ~left.missing()
    return Column("logical", found | (left.missing() & right.missing().any()), name)


def _sequence(left: Column, right: Column, name: str) -> Column:
    if len(left) != 1 or len(right) != 1 or left.missing().any() or right.missing().any():
        raise FormulaError(f"In {name}, ':' needs a number on each side. To cross factors use interaction().")
    first, last = left.numbers()[0], right.numbers()[0]
    count = np.nan_to_num(abs(last - first), nan=np.inf) + 1
    check_limit(count, MAX_VECTOR, "values in a sequence")
    return Column("number", first + np.sign(last - first) * np.arange(int(count + 1e-10)), name)
