"""One column of the user's data, read from any back end into plain arrays."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .errors import DataError, check_choice, listed
from .numerics.arrays import Bools, Floats

Kind = Literal["number", "logical", "text", "factor", "date", "duration"]

_SECONDS = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86_400,
    "weeks": 604_800,
    "months": 2_629_800,
    "years": 31_557_600,
}
KIND_WORDS = {
    "number": "numbers",
    "logical": "true/false values",
    "text": "text",
    "factor": "categories",
    "date": "dates",
    "duration": "durations",
}
NUMBER_TEXT = re.compile(
    r"\s*[-+−(]?[$€£]?\s?[-+]?(\d[\d.,'’ \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£)]?\s*"
)
DATE_TEXT = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4})([T ]\d\d?:\d\d.*)?\s*"
)


@dataclass(slots=True)
class Column:
    """Values of one kind, with the name that messages give them.

    Attributes
    ----------
    values : ndarray
        Numbers are float64 with NaN, or integers. Logicals are bools, or 0, 1 and NaN. Text and factors are
        positions in ``levels``, with -1 for missing. Dates (in UTC) and durations are NumPy's. May be a
        view of the user's data, so it is never written to.
    levels : ndarray
        Of a factor, in its order; of text, in no order.
    suffixes : tuple of str
        If ``values`` is a matrix, such as a spline basis, what each of its columns adds to the name.
    finite : bool
        Whether every value is already known to be finite.
    meant : bool
        Whether the formula made this factor, and so vouches for its labels.
    """

    kind: Kind
    values: NDArray[Any]
    name: str = ""
    levels: NDArray[Any] = None  # type: ignore[assignment]
    ordered: bool = False
    suffixes: tuple[str, ...] = ()
    finite: bool = False
    meant: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_coded(self) -> bool:
        """Whether the values are positions in ``levels``."""
        return self.kind in ("text", "factor")

    def missing(self) -> Bools:
        """Which rows have no value."""
        if self.is_coded:
            return self.values < 0
        absent = self.values != self.values
        return absent if absent.ndim == 1 else absent.any(axis=1)

    def take(self, rows: Any) -> "Column":
        """The column at some rows."""
        return Column(self.kind, self.values[rows], self.name, self.levels, self.ordered, self.suffixes)

    def distinct(self) -> list[Any]:
        """The values that occur, for a message."""
        present = np.unique(self.values[~self.missing()])
        if self.is_coded:
            return self.levels[present].tolist()
        if self.kind == "number":
            return [int(value) if float(value).is_integer() else value for value in present[:100].tolist()]
        if self.kind == "date":
            return [str(each).removesuffix(" 00:00:00") for each in pd.Index(present[:100])]
        return present.astype(bool).tolist() if self.kind == "logical" else list(pd.Index(present[:100]))

    def numbers(self) -> Floats:
        """The values as float64, without a copy where they already are; refuses what is not a number."""
        if self.kind not in ("number", "logical"):
            raise DataError(self.why_not_numbers())
        return self.values.astype(float, copy=False)

    def in_unit(self, time_unit: str) -> Floats:
        """As `numbers`, with durations in ``time_unit`` and dates in that unit since 1970."""
        if self.kind not in ("date", "duration"):
            return self.numbers()
        elapsed = self.values - np.datetime64(0, "s") if self.kind == "date" else self.values
        return elapsed / unit_length(time_unit)

    def why_not_numbers(self) -> str:
        """Say what the column holds in place of numbers, and how to mend it."""
        found = self.distinct()
        opening = f"{self.name!r} must hold numbers, but holds {KIND_WORDS[self.kind]}"
        if not self.is_coded:
            return f"{opening}: {listed(found, 3)}. Convert it with as.numeric({self.name})."
        words = [str(value) for value in found]
        stray = [word for word in words if not DATE_TEXT.fullmatch(word)]
        if len(stray) < len(words) / 2:
            but = f", apart from {listed(stray, 3)}" * bool(stray)
            return f"{opening} that looks like dates: {listed(words, 3)}{but}. Convert it with pandas.to_datetime."
        return f"{opening}: {describe_number_text(words)}"


def describe_number_text(words: list[str]) -> str:
    """Why these distinct words were not read as numbers, and the remedy."""
    stray = [word for word in words if not NUMBER_TEXT.fullmatch(word)]
    if stray and len(stray) == len(words):
        return f"{listed(words)}."
    if stray:
        blank = " (a blank cell)" * any(not word.strip() for word in stray)
        numbers = (word for word in words if NUMBER_TEXT.fullmatch(word))
        return (
            f"{listed(stray)}{blank} among numbers such as {listed(numbers, 3)}. If that means missing, "
            "pass it as na_values= when reading the file, or use pandas.to_numeric(..., errors='coerce')."
        )
    marked = [word for word in words if re.search(r"[^\d.eE+-]", word.strip())]
    if marked:
        return (
            f"{listed(marked, 3)}. For decimal commas or thousands marks, read the file with decimal= or "
            "thousands=; remove any other sign and use pandas.to_numeric."
        )
    return f"{listed(words, 3)}. Convert it with pandas.to_numeric."


def unit_length(time_unit: str) -> np.timedelta64:
    """One ``time_unit``; a year has 365.25 days and a month is a twelfth of it."""
    return np.timedelta64(_SECONDS[time_unit], "s")


def check_time_unit(time_unit: str) -> None:
    """Refuse a unit that is not known."""
    if not (isinstance(time_unit, str) and time_unit in _SECONDS):
        check_choice("time_unit", time_unit, _SECONDS)


def read_column(values: Any, name: str) -> Column:
    """Read a pandas, polars, Arrow or NumPy column, a list or a single value."""
    if isinstance(values, Column):
        return values
    if isinstance(values, pd.Series | pd.Index):
        if isinstance(values.dtype, np.dtype):
            return _read_array(values.values, name)
        values = values.array
    values = to_pandas(values)
    if isinstance(values, pd.Categorical):
        return _read_categorical(values, name)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _read_extension(values, name)
    if isinstance(values, np.ma.MaskedArray):
        objects = values.data.astype(object)
        objects[np.ma.getmaskarray(values)] = None
        return _read_objects(objects, name)
    if isinstance(values, list | tuple):
        values = pd.Series(values, dtype=None if values else float).to_numpy()
    return _read_array(np.atleast_1d(values), name)


def check_row_order(given: pd.Index, rows: pd.Index, name: str, other: str = "the data") -> None:
    """Refuse the same labels in another order: they could be meant by label or by position."""
    if not given.equals(rows) and given.isin(rows).all() and rows.isin(given).all():
        raise DataError(
            f"{name} has the index labels of {other} in another order. Take both from one frame to match by "
            "label, or pass .to_numpy() to match by position."
        )


def to_pandas(values: Any) -> Any:
    """A polars or Arrow column as an array that pandas can hold; anything else as it is."""
    library = type(values).__module__.partition(".")[0]
    if library == "pyarrow":
        series = values.to_pandas()
        return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
    if library != "polars":
        return values
    import polars

    # polars' own conversion needs pyarrow, and would make every Enum an ordered factor.
    if values.dtype == polars.Enum:
        codes = values.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, values.dtype.categories.to_list())
    return pd.Categorical(values.to_numpy()) if values.dtype == polars.Categorical else values.to_numpy()


def _read_array(values: NDArray[Any], name: str) -> Column:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise DataError(f"{name!r} must be one column, but has shape {values.shape}.")
    match values.dtype.kind:
        case "f":
            return Column("number", values.astype(float, copy=False), name)
        case "i" | "u":
            return Column("number", values, name)
        case "b":
            return Column("logical", values, name)
        case "M":
            return Column("date", values, name)
        case "m":
            return Column("duration", values, name)
    return _read_objects(values.astype(object, copy=False), name)


def _read_categorical(values: pd.Categorical, name: str) -> Column:
    categories = values.categories
    levels = categories.to_numpy()
    if levels.dtype.kind not in "fiub":
        levels = np.array(categories.astype(str), dtype=object)
    return Column("factor", values.codes, name, levels, bool(values.ordered))


def _read_extension(values: Any, name: str) -> Column:
    if isinstance(values.dtype, pd.SparseDtype):
        return _read_array(np.asarray(values), name)
    kind = values.dtype.kind
    if kind in "iu" and not values.isna().any():
        return Column("number", values.to_numpy(dtype=values.dtype.numpy_dtype), name)
    if kind in "fiub":
        return Column("logical" if kind == "b" else "number", values.to_numpy(float, na_value=np.nan), name)
    if isinstance(values.dtype, pd.StringDtype):
        return _read_text(values, name)
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return Column("date", values.tz_convert(None).to_numpy(), name)
    if isinstance(values.dtype, pd.ArrowDtype):
        import pyarrow

        return read_column(pyarrow.array(values), name)
    return _read_objects(values.to_numpy(dtype=object), name)


def _read_text(values: Any, name: str) -> Column:
    codes, levels = pd.factorize(values)
    return Column("text", codes, name, np.asarray(levels, dtype=object))


def _read_objects(values: NDArray[Any], name: str) -> Column:
    held = pd.api.types.infer_dtype(values, skipna=True)
    if held == "string":
        return _read_text(values, name)
    absent = pd.isna(values)
    if absent.all():
        return Column("number", np.full(len(values), np.nan), name)
    values = np.where(absent, np.array(None), values)
    held = pd.api.types.infer_dtype(values[~absent])
    if held == "integer" and not absent.any() and np.abs(values).max() < 2**63:
        return Column("number", values.astype(np.int64), name)
    if held in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return Column("logical" if held == "boolean" else "number", values.astype(float), name)
    if held in ("date", "datetime", "datetime64"):
        return Column("date", pd.to_datetime(values, utc=True).tz_convert(None).to_numpy(), name)
    if held in ("timedelta", "timedelta64"):
        return Column("duration", pd.to_timedelta(values).to_numpy(), name)
    if held == "complex" or not pd.api.types.is_hashable(values[~absent][0]):
        raise DataError(f"{name!r} holds {listed(values[~absent], 2)}, which are neither numbers nor labels.")
    return _read_text(np.where(absent, None, np.frompyfunc(str, 1, 1)(values)), name)
