"""The left side of a formula."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ..columns import Column, check_row_order
from ..errors import DataError, FormulaError, UnsupportedError, listed, warn
from ..numerics.arrays import Bools
from ..surv import TYPES, Surv, response_form
from .calls import Site, call
from .evaluate import Scope
from .follow_up import check_open_ends
from .levels import drop_unused, labels
from .tree import Node, name_node, quote, quote_name

_KINDS = {
    "right": "right-censored data",
    "counting": "start-stop data",
    "left": "left-censored data",
    "interval": "interval-censored data",
}


def surv_arguments(node: Node, scope: Scope) -> tuple[dict[str, Node], str | None]:
    """The expressions for those of ``time``, ``time2`` and ``event`` that are given, and the type."""
    if not node.calls("Surv"):
        raise FormulaError(f"The left side must be Surv(...), as in Surv(time, status) ~ x, not {node.text}.")
    arguments, kind = call(_match_arguments, scope.site(node), node.args)
    word = None if kind is None else scope.site(node).word(scope.evaluate(kind), "type", "")
    if word and len(fitting := [each for each in TYPES if each.startswith(word)]) == 1:
        word = fitting[0]  # R takes any unambiguous start.
    form = response_form("time2" in arguments, "event" in arguments, word)
    if form in ("right", "left") and "time2" in arguments:
        arguments["event"] = arguments.pop("time2")
    return arguments, word


def _match_arguments(site: Site, time: Node, time2: Any = None, event: Any = None, type: Any = None) -> Any:
    given = {"time": time, "time2": time2, "event": event}
    return {name: node for name, node in given.items() if node is not None}, type


def read_response(
    node: Node, scope: Scope, *, signed: bool, wanted: Bools | None = None, event_code: int | None = None
) -> Surv:
    """The response at all rows.

    Times outside ``wanted`` are not looked at. ``event_code`` fixes the number that means an event, since
    part of the data may not show whether a 1 is the event (0/1) or the censoring (1/2).
    """
    if node.kind == "name" and isinstance(ready := scope.context.get(str(node.value)), Surv):
        if len(ready) != scope.table.size:
            raise DataError(f"{node.text} has {len(ready)} rows, but the data has {scope.table.size}.")
        if ready.index is not None and scope.table.is_pandas:
            check_row_order(ready.index, scope.table.index, node.text)
        check_open_ends(ready, "time", (), wanted)
        return ready
    arguments, kind = surv_arguments(node, scope)
    columns = {name: scope.vector(argument) for name, argument in arguments.items()}
    if wanted is not None:
        columns |= {name: _blanked(column, wanted) for name, column in columns.items() if name != "event"}
    if event_code is not None and "event" in columns:
        columns["event"] = _as_coded(columns["event"], event_code)
    response = Surv(**columns, type=kind, time_unit=scope.time_unit, signed=signed)
    if response.untimed is not None:
        stop = arguments.get("time2", arguments["time"])
        read = (scope.evaluate(name_node(name)) for name in stop.names())
        dates = [column for column in read if column.kind == "date" and len(column) == len(response)]
        check_open_ends(response, stop.text, dates, wanted)
    return response


def _blanked(column: Column, wanted: Bools) -> Column:
    if column.is_coded:
        return column
    blank = np.array("NaT", column.values.dtype) if column.kind in ("date", "duration") else np.nan
    return replace(column, values=np.where(wanted, column.values, blank))


def _as_coded(status: Column, event_code: int) -> Column:
    values = status.numbers() - (event_code - 1)
    if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise DataError(
            f"The status {status.name!r} has the values {listed(status.distinct())}, but at the fit "
            f"{event_code - 1} meant censored and {event_code} an event. Code it in the same way."
        )
    return Column("logical", values, f"{status.name} == {event_code}")


def check_kind(response: Surv, model: str, supports: Collection[str]) -> None:
    """Refuse a kind of response that the model cannot fit."""
    if response.states is not None and "multistate" not in supports:
        status, _, censored = response.event_label.rpartition(" is not ")
        raise UnsupportedError(
            f"{model} needs one kind of event, but the status {status!r} is categorical, with the levels "
            f"{censored}, {listed(response.states)}. Say which is the event, as in "
            f"Surv(time, {status} == {listed(response.states[-1:]) or censored})."
        )
    if response.kind not in supports:
        taken = " and ".join(words for kind, words in _KINDS.items() if kind in supports)
        raise UnsupportedError(f"{model} cannot fit {_KINDS[response.kind]}. It takes {taken}.")


def no_events_message(node: Node | None, scope: Scope, label: str) -> str:
    """Say that nothing happened, with the values that the status has."""
    found = _values_of(_status_columns(node, scope))
    return f"There are no events ({label}) in the rows used.{found} Check what marks an event."


def review_status(node: Node | None, scope: Scope, response: Surv, wanted: Bools | None) -> None:
    """Warn of a status that leaves nobody censored by mistake, and let its label show what is censored."""
    label = response.event_label
    quoted = '"' in label and response.states is None
    if response.upper is not None or not (quoted or np.count_nonzero(response.missing)):
        return
    columns = _status_columns(node, scope)
    rows = np.ones(len(response), dtype=bool) if wanted is None else wanted
    censored = rows & ~response.missing & ~response.event
    if not censored.any():
        _check_all_events(columns, response, rows)
    elif quoted and len(columns) == 1 and columns[0].is_coded and len(columns[0].levels) > 2:
        others = labels(drop_unused(columns[0].take(censored)).levels)
        response.event_label += f" (censored: {listed(others, 5)})" * (len(others) > 1)


def _check_all_events(columns: list[Column], response: Surv, rows: Bools) -> None:
    label = response.event_label
    for column in columns if response.event.any() else ():
        opening = f"Every row used is an event ({label})."
        words = labels(column.levels) if column.is_coded else []
        if (blank := np.count_nonzero(column.missing() & response.missing & rows)) > 1:
            warn(
                f"{opening} {column.name!r} is missing in {blank:,} rows, which are left out. If that means no "
                f"event, compare with %in%, which is false there, or write !is.na({quote_name(column.name)})."
            )
        elif '"' in label and len(words) > 1 and not any(quote(word) in label for word in words):
            warn(f"{opening}{_values_of([column])} Check what marks a censoring.")


def _status_columns(node: Node | None, scope: Scope) -> list[Column]:
    status = surv_arguments(node, scope)[0].get("event") if node is not None and node.calls("Surv") else None
    found = map(scope.table.find, status.names() if status else ())
    return [column for column in found if column is not None]


def _values_of(columns: list[Column]) -> str:
    return "".join(f" {column.name!r} has the values {listed(column.distinct())}." for column in columns)
