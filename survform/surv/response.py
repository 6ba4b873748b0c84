"""The survival response, checked once."""

import copy
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..checks import refuse_or_warn
from ..data import Column, check_time_unit
from ..errors import DataError, DataWarning, listed, warn
from ..numerics.arrays.types import Bools, Floats, locked
from ..numerics.risk.ties import merge_round_off
from ..signatures import TimeUnit, public
from .arguments import SurvType, check_time_kinds, check_times, read_arguments, response_form, shared_index
from .status import NO_EVENT, censored_first, check_cdisc, event_code

Values: TypeAlias = ArrayLike | Sequence[object] | Column
_ARRAYS = ("start", "time", "upper", "status", "event", "state", "missing", "_blank", "_untimed")


class Surv:
    """Times and what was seen at them: R's ``Surv``.

    Parameters
    ----------
    time : array-like
        The follow-up time, as numbers or durations; or the start of the interval if ``time2`` is its end.
    time2 : array-like, optional
        The end of the interval. With two arguments and no ``type`` the second is the event, as in R.
    event : array-like, optional
        True/False, 1/0 or 2/1 for event/censored; or any labels, with ``censored``.
        For ``type="interval"``: 0 right-censored, 1 event, 2 left-censored, 3 in the interval.
    type : {"right", "left", "counting", "interval", "interval2", "mstate"}, optional
        By default right-censored, or start-stop ("counting") given three arguments. "interval2" takes
        two bounds, of which a missing or infinite one is open.
    censored : label or list of labels, optional
        The value of ``event`` that means no event; NaN stands for a missing one. If one other label is left,
        it is the event, and if several are, they are competing causes or states. A categorical may do
        without it when its first level is plainly the censored one.
    time_unit : {"days", "seconds", "minutes", "hours", "weeks", "months", "years"}
        The unit that durations, and start and stop dates, are turned into.
    signed : bool
        Allow negative values, for a response that is no duration, as in Gaussian (tobit) regression.
        Start-stop times may always be negative.

    Attributes
    ----------
    kind : {"right", "counting", "left", "interval"}
    start : ndarray or None
        The entry time of start-stop rows.
    time : ndarray
        The time of the event or censoring, or the left end of an interval. NaN where ``missing``.
    upper : ndarray or None
        For interval data, the right end where ``status`` is 3, and ``time`` elsewhere.
    status : ndarray of int8
        0 right-censored, 1 event, 2 left-censored at ``time``, 3 in (``time``, ``upper``].
    event, missing : ndarray of bool
    index : pandas.Index or None
        The labels of the Series that were given, to check the order of whatever goes with the rows.
    states : tuple of str or None
        The states that a row can enter, if there are several or the type is "mstate".
    censored_level : str or None
        The label that meant no event, if the status was given as labels.
    state : ndarray or None
        0 for censored, and k for ``states[k - 1]``.
    unit : str or None
        ``time_unit``, if the times came from dates or durations.
    event_label : str
        What counted as an event, in words.
    event_code : int or None
        The number that meant an event, if the status was given as numbers.

    Examples
    --------
    >>> Surv([5, 8, 12], [1, 0, 1])
    Surv([5, 8+, 12])
    >>> Surv([5, 8, 12], ["relapse", "well", "death"], censored="well")
    Surv([5:relapse, 8+, 12:death])
    >>> Surv([1, None, 4], [3, 2, None], type="interval2")
    Surv([(1, 3], 2-, 4+])
    """

    @public
    def __init__(
        self,
        time: Values,
        time2: Values | None = None,
        event: Values | None = None,
        type: SurvType | None = None,
        *,
        censored: object = None,
        time_unit: TimeUnit = "days",
        signed: bool = False,
    ) -> None:
        check_time_unit(time_unit)
        form = response_form(time2 is not None, event is not None, type)
        if form in ("right", "left") and event is None:
            time2, event = None, time2
        first, second, outcome = read_arguments(time, time2, event)
        if censored is not None and (outcome is None or form == "interval"):
            raise DataError(
                "censored= names a label of the status, as in Surv(time, status, censored = 'Living')."
            )
        self.index = shared_index(time=time, time2=time2, event=event)
        self.kind: str = form.removesuffix("2")
        self.start: Floats | None = None
        self.upper: Floats | None = None
        self.states: tuple[str, ...] | None = None
        self.state: NDArray[np.intp] | None = None
        self.censored_level: str | None = None
        #: Whether only its place as the first level makes a label the censored one.
        self._by_order = False
        self.event_code: int | None = None
        self.unit = time_unit if first.kind in ("date", "duration") else None
        as_states = type == "mstate"
        check_time_kinds(first, second, form)
        self.time: Floats = np.array(first.in_unit(time_unit))
        if second is None:
            check_times(self.time, first.name, signed=signed)
            status = self._read_status(outcome, censored, as_states)
            status = 2 - status if form == "left" else status
        elif form == "counting":
            self.start, self.time = self.time, np.array(second.in_unit(time_unit))
            check_times(self.start, first.name, signed=True)
            check_times(self.time, second.name, signed=True)
            status = np.where(np.isnan(self.start), np.nan, self._read_status(outcome, censored, as_states))
        else:
            upper = second.in_unit(time_unit)
            status = self._read_intervals(upper, outcome)
            self.upper = np.where(status == 3, upper, self.time)
            check_times(self.time, first.name, signed=signed)
            check_times(self.upper, second.name, signed=signed)
        self.missing: Bools = np.isnan(self.time)
        #: The rows with a time but no status; and the status of those with no time, with NaN in the others.
        self._blank: Bools = np.zeros(len(first), dtype=bool)
        self._untimed: Floats | None = None
        if self.kind in ("right", "counting") and np.count_nonzero(self.missing):
            self._untimed = np.where(self.missing, status, np.nan)
        if status.dtype.kind == "f" and (unknown := np.isnan(status)).any():
            self._blank = unknown & ~self.missing & ~first.missing()
            self.missing |= unknown
        self._seal(status)
        # A formula, which passes columns, judges this itself, over all the partitions.
        if outcome is not None and not isinstance(time, Column) and self._blank.any():
            counts = (self._blank, ~self.missing & (self.status == 0), self.status > 0)
            self._check_blanks(outcome.name, *(int(rows.sum()) for rows in counts))

    def _check_blanks(self, name: str, blank: int, censored: int, events: int) -> None:
        """Labels are often left blank where nothing happened. Then nobody is censored, or a cause seems to be."""
        if self.censored_level is not None and blank and events and (self._by_order or not censored):
            message = (
                f"The status {name!r} is missing in {blank:,} rows, and has the label {self.censored_level!r}, "
                f"which is read as censored, in {censored:,}. If a blank means no event, write censored = NA. "
                "Otherwise name the label with censored=, or leave out those rows."
            )
            refuse_or_warn(message, not censored or 10 * blank > censored + events)

    def _read_status(self, outcome: Column | None, censored: Any, as_states: bool) -> NDArray[Any]:
        """1 for an event, 0 for a censoring and NaN for unknown."""
        if outcome is None:
            self.event_label = "every row"
            return np.ones(len(self.time), dtype=np.int8)
        if censored is not None or outcome.kind == "factor" or (as_states and outcome.kind == "number"):
            return self._read_labels(outcome, censored, as_states)
        if outcome.kind == "logical":
            check_cdisc(outcome.name)
            self.event_label = f"{outcome.name} is true" if outcome.name.isidentifier() else outcome.name
            return outcome.values
        self.event_code = event_code(outcome)
        self.event_label = f"{outcome.name} == {self.event_code}"
        return outcome.values if self.event_code == 1 else outcome.values - 1

    def _read_labels(self, outcome: Column, censored: Any, as_states: bool) -> NDArray[Any]:
        factor = censored_first(outcome, censored)
        self.censored_level, *causes = factor.levels.tolist()
        self.event_label = f"{outcome.name} is not {self.censored_level!r}"
        self._by_order = censored is None and not NO_EVENT.fullmatch(self.censored_level)
        if as_states or self._by_order or len(causes) > 1:
            self.states, self.state = tuple(causes), np.maximum(factor.values, 0)
        elif causes:
            self.event_label = f"{outcome.name} == {causes[0]!r}"
        unknown, event = factor.values < 0, factor.values > 0
        return np.where(unknown, np.nan, event) if unknown.any() else event

    def _read_intervals(self, upper: Floats, outcome: Column | None) -> Floats:
        self.event_label = "an exact time, or a time with an upper bound"
        if outcome is None:
            no_lower, no_upper = ~(self.time > -np.inf), ~(upper < np.inf)
            cases = [no_lower & no_upper, no_lower, no_upper, self.time == upper]
            status = np.select(cases, [np.nan, 2, 0, 1], 3)
            self.time = np.where(no_lower, np.where(no_upper, np.nan, upper), self.time)
        else:
            status = outcome.numbers()
            if not np.isin(status[~np.isnan(status)], (0, 1, 2, 3)).all():
                raise DataError(
                    f"The status {outcome.name!r} has the values {listed(outcome.distinct())}. Interval data "
                    "take 0 (right-censored), 1 (event), 2 (left-censored) and 3 (in the interval)."
                )
            status = np.where((status == 3) & (upper == np.inf), 0, status)
            status = np.where((status == 3) & np.isnan(upper), np.nan, status)
        return status

    def _seal(self, status: NDArray[Any]) -> None:
        """Set aside rows that end before they begin, blank the missing ones and lock the arrays."""
        if self.start is not None:
            self._set_aside((self.start >= self.time) & ~self.missing, "start is not before stop")
        if self.upper is not None:
            self._set_aside((self.time > self.upper) & ~self.missing, "the lower bound is above the upper")
            status = np.where((status == 3) & (self.time == self.upper), 1, status)
        if np.count_nonzero(self.missing):
            status, self.time = np.where(self.missing, 0, status), np.where(self.missing, np.nan, self.time)
        self.status: NDArray[np.int8] = status.astype(np.int8)
        self.event: Bools = self.status == 1
        for name in _ARRAYS:
            if (array := getattr(self, name)) is not None:
                locked(array)

    def _set_aside(self, rows: Bools, reason: str) -> None:
        if rows.any():
            places = np.flatnonzero(rows)
            warn(
                f"{len(places)} row(s) are left out because {reason}: at position {listed(places, 5)}.",
                DataWarning,
            )
            self.missing = self.missing | rows

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: ArrayLike | slice) -> "Surv":
        """The response at some positions, a slice or a mask."""
        if not isinstance(rows, slice) and not (isinstance(rows, np.ndarray) and rows.ndim == 1):
            rows = np.atleast_1d(rows) if np.size(rows) else slice(0)
        part = object.__new__(Surv)
        part.__dict__.update(self.__dict__, index=None)
        for name in _ARRAYS:
            if (array := getattr(self, name)) is not None:
                setattr(part, name, locked(array[rows]))
        return part

    def __repr__(self) -> str:
        shown = [self._row_text(row) for row in range(min(len(self), 10))]
        return f"Surv([{', '.join(shown + [f'... {len(self)} rows'] * (len(self) > 10))}])"

    def _row_text(self, row: int) -> str:
        if self.missing[row]:
            return "NA"
        text = f"{self.time[row]:g}{('+', '', '-', '')[self.status[row]]}"
        if self.states is not None and self.state is not None and self.event[row]:
            text += f":{self.states[self.state[row] - 1]}"
        if self.upper is not None and self.status[row] == 3:
            return f"({text}, {self.upper[row]:g}]"
        return text if self.start is None else f"({self.start[row]:g}, {text}]"

    def bounds(self) -> tuple[Floats, Floats]:
        """The interval known to hold each event time: equal ends if exact, an infinite end if open."""
        upper = self.time if self.upper is None else self.upper
        lower = np.where(self.status == 2, -np.inf, self.time)
        return lower, np.where((self.status == 0) & ~self.missing, np.inf, upper)

    def _with_merged_ties(self) -> "Surv":
        """The response with times that differ only by round-off made equal. No row may be missing.

        A start-stop row that this leaves with no length becomes missing, with a warning.
        """
        other = self.upper if self.start is None else self.start
        times = self.time if other is None else np.concatenate([self.time, other])
        merged = merge_round_off(times)
        if merged is times:
            return self
        result = copy.copy(self)
        result.time = merged[: len(self)]
        if other is not None:
            setattr(result, "upper" if self.start is None else "start", merged[len(self) :])
        result._seal(self.status)
        return result
