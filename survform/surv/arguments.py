"""The rules on the arguments of `Surv`: their number, their kinds and their values."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from ..data import Column, check_row_order, read_column
from ..errors import DataError, check_choice, listed
from ..numerics.arrays.types import Floats

SurvType = Literal["right", "left", "interval", "counting", "interval2", "mstate"]
TYPES = get_args(SurvType)


def response_form(has_time2: bool, has_event: bool, type: str | None) -> str:
    """The type that these arguments of `Surv` make, by R's rules."""
    count = 1 + has_time2 + has_event
    if type is not None:
        check_choice("type", type, TYPES)
    if type is None or type == "mstate":
        return "counting" if count == 3 else "right"
    needs = {"counting": "start, stop, event", "interval": "time, time2, event", "interval2": "lower, upper"}
    wanted = needs.get(type, "time, event")
    enough = count == wanted.count(",") + 1 or (type, count) == ("right", 1)
    if not enough or (type == "interval2" and has_event):
        hint = ' For two bounds use type="interval2".' * (type == "interval")
        raise DataError(f"type={type!r} takes Surv({wanted}), but got {count} of them.{hint}")
    return type


def read_arguments(time: Any, time2: Any, event: Any) -> tuple[Column, Column | None, Column | None]:
    """The arguments as columns of one length."""
    if time is None:
        raise DataError("Surv needs a time, but got None.")
    first = _read(time, "time")
    second = None if time2 is None else _read(time2, "time2")
    outcome = None if event is None else _read(event, "event")
    given = [column for column in (first, second, outcome) if column is not None]
    if any(len(column) != len(first) or column.values.ndim != 1 for column in given):
        sizes = ", ".join(f"{column.name!r} has {column.values.size}" for column in given)
        raise DataError(f"The arguments of Surv must have one value per row, but {sizes}.")
    if second is not None and first.kind == second.kind == "date":
        first, second = first.in_zone(first.zone or second.zone), second.in_zone(first.zone)
    return first, second, outcome


def _read(value: Any, default_name: str) -> Column:
    name = getattr(value, "name", None)
    return read_column(value, name if isinstance(name, str) and name else default_name)


def shared_index(**arguments: Any) -> pd.Index | None:
    """The index of the first Series, if the others do not hold its labels in another order."""
    labelled = [(name, value.index) for name, value in arguments.items() if isinstance(value, pd.Series)]
    for name, index in labelled[1:]:
        check_row_order(index, labelled[0][1], name, labelled[0][0])
    return labelled[0][1] if labelled else None


def check_time_kinds(first: Column, second: Column | None, form: str) -> None:
    """Refuse dates where a duration is needed, and two ends of different kinds."""
    if first.kind == "date" and form != "counting":
        raise DataError(
            f"The time {first.name!r} holds dates ({listed(first.distinct(), 2)}), not durations. "
            "Subtract the date on which follow-up began, as in Surv(ended - began, event)."
        )
    kinds = set() if second is None else {first.kind, second.kind}
    if second is not None and len(kinds) == 2 and kinds & {"date", "duration"} and "text" not in kinds:
        raise DataError(
            f"{first.name!r} is a {first.kind} but {second.name!r} is a {second.kind}. "
            "Give both ends of the interval in the same way."
        )


def check_times(times: Floats, name: str, *, signed: bool) -> None:
    """Refuse infinite times, and negative ones unless ``signed``."""
    least, most = np.fmin.reduce(times, initial=0.0), np.fmax.reduce(times, initial=0.0)
    if (infinite := most == np.inf or least == -np.inf) or (least < 0 and not signed):
        rows = np.flatnonzero(np.isinf(times) if infinite else times < 0)
        raise DataError(
            f"The time {name!r} is {'infinite' if infinite else 'negative'} in {len(rows)} row(s): "
            f"{listed(times[rows], 5)} at position {listed(rows, 5)}. Give each the time until it was last seen."
        )
