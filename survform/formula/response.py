"""The left side of a formula."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ..columns import Column
from ..errors import DataError, FormulaError, UnsupportedError, listed
from ..numerics.arrays import Bools
from ..surv import Surv, response_form
from .calls import Site, call
from .evaluate import Scope
from .tree import Node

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
    arguments, kind = call(_match_arguments, scope.site(node), node.args)  # type: ignore[arg-type]
    word = None if kind is None else scope.site(node).word(scope.evaluate(kind), "type", "")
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
        return ready
    arguments, kind = surv_arguments(node, scope)
    columns = {name: scope.vector(argument) for name, argument in arguments.items()}
    if wanted is not None:
        columns |= {name: _blanked(column, wanted) for name, column in columns.items() if name != "event"}
    if event_code is not None and "event" in columns:
        columns["event"] = _as_coded(columns["event"], event_code)
    response = Surv(**columns, type=kind, time_unit=scope.time_unit, signed=signed)
    if response.unit and response.upper is None and "event" in columns and response.missing.any():
        outcome = Surv(np.zeros(len(response)), columns["event"], type=kind if kind == "mstate" else None)
        _check_open_ends(columns.get("time2", columns["time"]), outcome, wanted)
    return response


def _check_open_ends(end: Column, outcome: Surv, wanted: Bools | None) -> None:
    """Those still under observation often have no end date. Dropping them would leave mostly events."""
    known = ~outcome.missing if wanted is None else wanted & ~outcome.missing
    censored, events = end.missing()[known & ~outcome.event], end.missing()[known & outcome.event]
    if censored.sum() > max(len(censored) / 2, 1) and events.sum() <= len(events) / 4:
        raise DataError(
            f"{end.name!r} is missing for {censored.sum():,} of the {len(censored):,} censored rows, and "
            "leaving them out would bias every result. Give them the date on which follow-up closed, as in "
            'pmin(ended, as.Date("2024-12-31"), na.rm = TRUE).'
        )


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
    status = surv_arguments(node, scope)[0].get("event") if node is not None and node.calls("Surv") else None
    found = "".join(
        f" {name!r} has the values {listed(column.distinct())}."
        for name in (status.names() if status else ())
        if (column := scope.table.find(name)) is not None
    )
    return f"There are no events ({label}) in the rows used.{found} Check what marks an event."
