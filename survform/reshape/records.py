"""The second table of ``tmerge``: dated records, and the values that they give to a timeline's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from ..data import KIND_WORDS, Column, to_pandas
from ..errors import DataError, listed
from ..formula.frame.response import with_chosen_order
from ..formula.frame.rows import read_argument
from ..formula.rlang.evaluate import Scope
from ..formula.syntax.parser import parse_expression
from ..numerics.arrays.intervals import by_subject_and_time
from ..numerics.arrays.segments import Segments
from ..numerics.arrays.types import Bools, Floats, Ints
from ..surv import censored_first, check_cdisc
from .operations import Operation, is_number
from .timeline import FollowUp


@dataclass(frozen=True)
class Clock:
    """Times as numbers and back. Dates and durations count in microseconds, which floats hold exactly."""

    kind: str
    zone: Any = None

    def read(self, column: Column) -> Floats:
        if column.is_coded:
            raise DataError(column.why_not_numbers())
        if column.kind != self.kind and not column.missing().all():
            raise DataError(
                f"{column.name!r} holds {KIND_WORDS[column.kind]}, but follow-up is in {KIND_WORDS[self.kind]}. "
                "Give all times, tstart and delay in the same way."
            )
        if column.kind == "date":
            column = column.on_clocks() if self.zone is None else column.in_zone(self.zone)
        if column.kind in ("date", "duration"):
            ticks = column.values.astype(f"{column.values.dtype.kind}8[us]").astype(np.int64)
            return np.where(column.missing(), np.nan, ticks)
        return column.numbers()

    def write(self, times: Floats) -> Any:
        if self.kind == "number":
            return times
        ticks = times.astype(np.int64)
        if self.kind == "duration":
            return ticks.astype("m8[us]")
        return Column("date", ticks.astype("M8[us]"), zone=self.zone).dates()


@dataclass(frozen=True)
class Records:
    """One operation's usable records, in order of subject and time. ``values`` is a pandas array or None."""

    operation: Operation
    subject: Ints
    time: Floats
    values: Any

    def column(self, timeline: FollowUp, old: pd.Series | None) -> pd.Series:
        """The new column on a timeline that is already cut at these times; ``old`` is a column to update."""
        operation, place = self.operation, timeline.place(self.subject, self.time)
        steps = values = (
            pd.Series(np.ones(len(place), dtype=int)).array if self.values is None else self.values
        )
        if operation.is_cumulative:
            steps = np.asarray(steps)
            subjects = Segments(np.searchsorted(self.subject, np.arange(len(timeline.subjects) + 1)))
            values = pd.Series(subjects.accumulate(steps)).array
        if operation.is_event:
            counted = timeline.holds(self.subject, self.time, place)
            record = timeline.ending(place, counted & (steps != 0) if operation.is_cumulative else counted)
            fill = censored(values)
        else:
            record = timeline.latest(self.subject, place)
            fill = 0 if self.values is None and operation.init is None else operation.init
        if old is not None and is_numeric_dtype(old.dtype) != is_numeric_dtype(values.dtype):
            raise DataError(
                f"{old.name!r} holds values of type {old.dtype}, so {operation.kind}() cannot add values of type "
                f"{values.dtype} to it. Give the new column another name."
            )
        if operation.kind == "cumtdc" and old is not None:
            return (old.fillna(0) + _take(values, record, 0)).where((record >= 0) | old.notna())
        if operation.kind == "cumtdc" and fill is not None:
            return _take(values, record, 0) + fill
        new = _take(values, record, fill)
        return new if old is None else _updated(old, new, record >= 0)


def _updated(old: pd.Series, new: pd.Series, rows: Bools) -> pd.Series:
    """``old`` with the ``new`` values in some rows. Categories are added to its own, whose first stays first."""
    if isinstance(old.dtype, pd.CategoricalDtype):
        extra = pd.Index(new[rows].dropna().unique().tolist()).difference(old.cat.categories, sort=False)
        old = old.cat.add_categories(extra)
        new = new.astype(object).where(rows).astype(old.dtype)
    elif isinstance(new.dtype, pd.CategoricalDtype):
        new = new.astype(old.dtype)
    elif is_bool_dtype(old.dtype) != is_bool_dtype(new.dtype):
        old, new = old * 1, new * 1
    return new.where(rows, old)


def censored(values: Any) -> Any:
    """The value of an event column in a row with no event."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.dtype.categories[0]
    return {"b": False, "i": 0, "u": 0, "f": 0, "m": None, "M": None}.get(values.dtype.kind, "")


def check_status(status: Column) -> None:
    """Refuse an event column in which `censored` could be an event."""
    check_cdisc(status.name)
    if status.kind == "factor":
        censored_first(status)


def _take(values: Any, record: Ints, fill: Any) -> pd.Series:
    if isinstance(values, pd.Categorical):
        if fill is not None and fill not in values.categories:
            raise DataError(f"init={fill!r} is not among the categories {listed(values.categories)}.")
    elif fill is not None and (values.dtype.kind in "biuf") != is_number(fill):
        raise DataError(
            f"init={fill!r} does not go with values of type {values.dtype}. Give one of that type."
        )
    elif values.dtype.kind == "b" and fill is None:
        values = values.astype("boolean")
    elif values.dtype.kind in "iuf" and isinstance(fill, bool):
        fill = int(fill)
    elif values.dtype.kind in "iu" and isinstance(fill, float):
        values = pd.array(values.to_numpy(float, na_value=np.nan), dtype=float)
    return pd.Series(values.take(record, allow_fill=True, fill_value=fill))


class OperationReader:
    """Reads operations from the second table, whose rows belong to ``subject`` (-1 for an unknown id)."""

    def __init__(self, scope: Scope, subject: Ints, clock: Clock) -> None:
        self.scope, self.subject, self.clock = scope, subject, clock
        self._ordered: dict[Any, tuple[Ints, Floats]] = {}

    def read(self, name: str, operation: Operation, na_rm: bool, updates: bool) -> Records:
        """The records of an operation that makes the column ``name``, or ``updates`` one that exists."""
        rows, time = self._in_order(operation.time, name)
        values = None
        if operation.value is not None:
            values = self._values(operation, name, updates).take(rows)
            if na_rm and (absent := np.asarray(values.isna())).any():
                rows, time, values = rows[~absent], time[~absent], values[~absent]
        return Records(operation, self.subject[rows], time, values)

    def _in_order(self, given: Any, name: str) -> tuple[Ints, Floats]:
        key = given if isinstance(given, str) else id(given)
        if key not in self._ordered:
            time = self.clock.read(read_argument(given, f"The time of {name}", self.scope))
            rows = np.flatnonzero((self.subject >= 0) & ~np.isnan(time))
            rows = rows[by_subject_and_time(self.subject[rows], time[rows])]
            self._ordered[key] = rows, time[rows]
        return self._ordered[key]

    def _values(self, operation: Operation, name: str, updates: bool) -> Any:
        """The values with their own dtype, if they are a column or an array."""
        given = operation.value
        column = read_argument(given, f"The value of {name}", self.scope)
        if operation.is_cumulative:
            return pd.Series(column.numbers()).array
        computed = isinstance(given, str) and given not in self.scope.table.names
        if operation.censored is not None:
            column, computed = censored_first(column, operation.censored, new=True), True
        elif operation.is_event and not updates:
            column = with_chosen_order(column, parse_expression(given)) if computed else column
            check_status(column)
        if not computed:
            return (
                self.scope.table.native(given) if isinstance(given, str) else pd.Series(to_pandas(given))
            ).array
        if column.kind == "text" and operation.is_event:
            return pd.Series(np.append(column.levels, [None]).take(column.values)).array
        if column.is_coded:
            return pd.Categorical.from_codes(
                column.values, column.levels, column.ordered and operation.is_event
            )
        if column.kind == "date":
            return column.dates().array
        unsure = column.kind == "logical" and column.values.dtype != bool
        return pd.Series(column.values, dtype="boolean" if unsure else None).array
