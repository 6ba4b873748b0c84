"""``tmerge``: start-stop data from a table of subjects and tables of measurements and events."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..checks import flag
from ..data import Column, read_column
from ..data.table import DataTable, as_frame
from ..errors import DataError, DataWarning, listed, warn
from ..formula.frame.rows import read_argument
from ..formula.rlang.evaluate import Scope
from ..numerics.arrays.intervals import by_subject_and_time, merge_across
from ..numerics.arrays.types import Bools, Floats, Ints
from ..signatures import Context, Data, RowValues
from .operations import Operation, read_operation
from .records import Clock, OperationReader, Records, censored, check_status
from .timeline import FollowUp


def tmerge(
    data1: Data,
    data2: Data,
    /,
    id: str = "id",
    *,
    tstart: "RowValues | date | timedelta" = None,
    tstop: "RowValues | date | timedelta" = None,
    delay: float | timedelta | np.timedelta64 = 0,
    na_rm: bool = True,
    event_columns: Collection[str] | None = None,
    context: Context = None,
    **columns: str | Operation,
) -> pd.DataFrame:
    """Add time-varying covariates and events to a table of subjects: R's ``survival::tmerge``.

    The first call sets each subject's follow-up, from ``tstop`` or from the time of a first ``event``. Later
    calls take its result, and split the rows at the times in ``data2``.

    Parameters
    ----------
    data1 : frame
        A row for each subject, or the result of an earlier call.
    data2 : frame
        Where the times and values are read.
    id : str
        The column of both tables that names the subject.
    tstart, tstop : column name, expression, array or single value, optional
        On the first call, the span of each row of ``data2``. ``tstart`` is 0 by default.
    delay : number or duration
        How long after its time a covariate takes effect, unless it was recorded by the start of follow-up.
    na_rm : bool
        Skip a missing value, so that the last one is carried forward.
    event_columns : list of str, optional
        The event columns of start-stop rows that have no record of them in ``attrs``, such as rows read
        from a CSV file. They are the columns that a split must not copy.
    context : mapping, optional
        Extra values and functions that the expressions may name.
    **columns
        Each new column, as R's text (``bili="tdc(day, bili)"``) or as one of :func:`tdc`, :func:`cumtdc`,
        :func:`event` and :func:`cumevent` from ``survform.reshape``.

    Returns
    -------
    DataFrame
        The columns of ``data1``, ``tstart``, ``tstop`` and the new columns, with a new index.
        ``attrs["tmerge"]["counts"]`` tells how many records fell outside follow-up.

    Examples
    --------
    >>> people = {"id": [1], "time": [9], "died": [1]}
    >>> rows = tmerge(people, people, death="event(time, died)")
    >>> tmerge(rows, {"id": [1, 1], "day": [0, 4], "dose": [10, 20]}, dose="tdc(day, dose)").iloc[:, 3:]
       tstart  tstop  death  dose
    0     0.0    4.0      0    10
    1     4.0    9.0      1    20
    """
    na_rm = flag("na_rm", na_rm)
    base, scope = as_frame(data1), Scope(DataTable(as_frame(data2)), context, "days")
    operations = {name: read_operation(name, given, scope) for name, given in columns.items()}
    owner, subject = _subjects(base, scope.table, id)
    if clash := operations.keys() & {id, "tstart", "tstop"}:
        raise DataError(f"tmerge needs the column {listed(clash)} as it is. Give the new one another name.")
    kinds = _known_columns(base, event_columns, first=tstop is not None)
    if kinds is None:
        rows, start, stop = _first_spans(base, id, owner, subject, scope, tstart, tstop, operations)
        owner, subject = _in_order_of(subject, len(base))
    elif tstart is not None or tstop is not None:
        raise DataError(
            "tstart and tstop belong to the first call of tmerge, but data1 has been through one."
        )
    else:
        rows, start, stop = np.arange(len(base)), *map(DataTable(base).column, ("tstart", "tstop"))
    kinds = kinds or {}
    clock = Clock(stop.kind if stop.kind in ("date", "duration") else "number", stop.zone or start.zone)
    timeline, order = _timeline(owner[rows], clock.read(start), clock.read(stop), base[id].iloc[rows])

    reader, lag = OperationReader(scope, subject, clock), _read_delay(delay, clock)
    records = {
        name: _delayed(reader.read(name, each, na_rm, name in kinds), timeline, lag)
        for name, each in operations.items()
    }
    if clock.kind == "number":
        timeline, records = _tied(timeline, records)
    counts = {name: _counts(each, timeline, subject) for name, each in records.items()}
    cut_subject = np.concatenate([subject[:0], *(each.subject for each in records.values())])
    cut_time = np.concatenate([[], *(each.time for each in records.values())])
    timeline, pieces = timeline.cut(cut_subject, cut_time, width=8 * (base.shape[1] + len(records)))

    result = base.take(rows[order][pieces.row])
    result.index, result.attrs = pd.RangeIndex(len(result)), {}
    result["tstart"], result["tstop"] = clock.write(timeline.start), clock.write(timeline.stop)
    for name in (name for name, kind in kinds.items() if kind.endswith("event")):
        result[name] = result[name].where(pieces.last, censored(result[name].array))
    for name, each in records.items():
        result[name] = each.column(timeline, _to_update(result, name, each.operation, kinds))
        kinds[name] = each.operation.kind
    result.attrs["tmerge"] = {"kinds": kinds, "columns": list(map(str, result)), "counts": counts}
    return result


def _subjects(base: pd.DataFrame, table: DataTable, id: str) -> tuple[Ints, Ints]:
    """The subject of each row of both tables, numbered as the first has them; -1 if it has not."""
    if not isinstance(id, str):
        raise DataError(f"id must name a column of both tables, but is a {type(id).__name__}.")
    first, second = DataTable(base).column(id), table.column(id)
    if first.missing().any() or second.missing().any():
        raise DataError(f"The id {id!r} has missing values. Every row of both tables needs a subject.")
    owner, known = pd.factorize(base[id])
    subject = known.get_indexer(table.native(id))
    if not len(base) or (len(subject) and subject.max() < 0):
        raise DataError(
            f"No {id!r} of data2 ({listed(second.distinct(), 3)}) is in data1 ({listed(first.distinct(), 3)}). "
            "Give both columns the same type."
        )
    return owner, subject


def _in_order_of(subject: Ints, count: int) -> tuple[Ints, Ints]:
    """Number the subjects as the second table has them, which is the order of a first call's result."""
    subject, seen = pd.factorize(subject)
    owner = np.empty(count, dtype=np.intp)
    owner[seen] = np.arange(count)
    return owner, subject


def _known_columns(base: pd.DataFrame, events: Collection[str] | None, first: bool) -> dict[str, str] | None:
    """The kind of each column that earlier calls made; None if this call is the first."""
    memo = base.attrs.get("tmerge")
    if events is not None:
        names = list(events) if pd.api.types.is_list_like(events) else [events]
        if not all(isinstance(name, str) for name in names):
            raise DataError(f"event_columns must be a list of column names, but is {events!r}.")
        named = {DataTable(base).column(str(name)).name: "event" for name in names}
        for name in named:
            check_status(DataTable(base).column(name))
        earlier = {} if memo is None else memo["kinds"]
        return {name: kind for name, kind in earlier.items() if name in base and "tdc" in kind} | named
    if "tstop" not in base or (first and memo is None):
        return None
    if memo is not None:
        lost = any(name not in base and kind.endswith("event") for name, kind in memo["kinds"].items())
        if not lost or set(map(str, base)) <= set(memo["columns"]):
            return {name: kind for name, kind in memo["kinds"].items() if name in base}
    raise DataError(
        "data1 has start-stop rows, but tmerge cannot tell which of its columns are events, which a split "
        'must not copy. Name them, as in event_columns=["status"], or give event_columns=[].'
    )


def _first_spans(
    base: pd.DataFrame,
    id: str,
    owner: Ints,
    subject: Ints,
    scope: Scope,
    tstart: Any,
    tstop: Any,
    operations: Mapping[str, Operation],
) -> tuple[Ints, Column, Column]:
    """The row of the first table, the start and the stop for each row of the second."""
    ids, others = base[id], scope.table.native(id)
    _refuse(ids, ids.duplicated().to_numpy(), "has several rows in data1, where the first call takes one")
    _refuse(others, subject < 0, "is in data2 only, but the first call needs the same subjects in both")
    spans = np.bincount(subject, minlength=len(owner))
    _refuse(ids, spans == 0, "is in data1 only, but the first call needs the same subjects in both")
    if tstop is None:
        first = next(iter(operations.values()), None)
        if first is None or first.kind != "event":
            raise DataError(
                'The first call sets the follow-up: give tstop=, or begin with "event(time, status)".'
            )
        _refuse(ids, spans > 1, "has several rows in data2, so its end of follow-up is unclear. Give tstop=")
        tstop = first.time
    stop = _span(tstop, "tstop", scope)
    if tstart is None and "tstart" in base:
        return subject, DataTable(base).column("tstart").take(subject), stop
    if tstart is None and stop.kind == "date":
        raise DataError(f"{stop.name!r} holds dates, so follow-up needs a date to start at. Give tstart=.")
    zero = np.timedelta64(0, "s") if stop.kind == "duration" else 0
    return subject, _span(zero if tstart is None else tstart, "tstart", scope), stop


def _span(given: Any, name: str, scope: Scope) -> Column:
    if isinstance(given, str) or pd.api.types.is_list_like(given):
        return read_argument(given, name, scope)
    return read_column([given], name).take(np.zeros(scope.table.size, dtype=np.intp))


def _timeline(subject: Ints, start: Floats, stop: Floats, ids: pd.Series) -> tuple[FollowUp, Ints]:
    _refuse(ids, ~np.isfinite(start) | ~np.isfinite(stop), "has a missing or infinite tstart or tstop")
    _refuse(ids, start >= stop, "has a tstop that is not after its tstart. Give an earlier tstart")
    order = by_subject_and_time(subject, start)
    subject, start, stop = subject[order], start[order], stop[order]
    overlaps = np.zeros(len(order), dtype=bool)
    overlaps[order[1:]] = (subject[1:] == subject[:-1]) & (start[1:] < stop[:-1])
    _refuse(ids, overlaps, "has intervals that overlap")
    return FollowUp(subject, start, stop), order


def _refuse(ids: pd.Series, rows: Bools, fault: str) -> None:
    if rows.any():
        raise DataError(f"The {ids.name} {listed(ids[rows].unique(), 5)} {fault}.")


def _read_delay(delay: Any, clock: Clock) -> float:
    column = read_column([delay], "delay")
    if column.kind == "number" and column.values[0] == 0:
        return 0.0
    lag = float(Clock("number" if clock.kind == "number" else "duration").read(column)[0])
    if not 0 <= lag < np.inf:
        raise DataError(f"delay must be a finite length of time, not negative, but is {delay!r}.")
    return lag


def _delayed(records: Records, timeline: FollowUp, lag: float) -> Records:
    if not lag or records.operation.is_event:
        return records
    entry = timeline.start[timeline.subjects.bounds[records.subject]]
    return replace(records, time=records.time + lag * (records.time > entry))


def _tied(timeline: FollowUp, records: dict[str, Records]) -> tuple[FollowUp, dict[str, Records]]:
    """Merge round-off, which would cut rows of no length or put an event just past the end of follow-up."""
    start, stop, *times = merge_across(
        timeline.start, timeline.stop, *(each.time for each in records.values())
    )
    tied = {name: replace(records[name], time=time) for name, time in zip(records, times, strict=True)}
    return FollowUp(timeline.subject, start, stop), tied


def _counts(records: Records, timeline: FollowUp, all_subjects: Ints) -> dict[str, int]:
    """Where the records fall: up to a subject's first start, in follow-up, in a gap in it, or after it."""
    subject, time, bounds = records.subject, records.time, timeline.subjects.bounds
    early = int((time <= timeline.start[bounds[subject]]).sum())
    late = int((time > timeline.stop[bounds[subject + 1] - 1]).sum())
    within = int(timeline.holds(subject, time, timeline.place(subject, time)).sum())
    gap, unknown = len(time) - early - late - within, int((all_subjects < 0).sum())
    return {"early": early, "within": within, "gap": gap, "late": late, "unknown_id": unknown}


def _to_update(result: pd.DataFrame, name: str, operation: Operation, kinds: Mapping[str, str]) -> Any:
    """The column that an operation adds to, if an earlier call made one of this name."""
    if name in kinds:
        if kinds[name].endswith("event") != operation.is_event:
            raise DataError(
                f"{name!r} was made by {kinds[name]}(), so {operation.kind}() needs another name."
            )
        return result[name]
    if name in result and not operation.is_event:
        warn(
            f"The column {name!r} of data1 is replaced by the time-varying one. Drop it first, or rename one.",
            DataWarning,
        )
    return None
