"""The left side of a formula."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ...data import Column, check_row_order
from ...errors import DataError, DataWarning, FormulaError, UnsupportedError, listed, warn
from ...numerics.arrays.types import Bools
from ...surv import CAUSES_ADVICE, TYPES, Surv, response_form
from ..guards.follow_up import Outcome
from ..rlang.calls import Memory, Site, call
from ..rlang.evaluate import Scope
from ..syntax.tree import Node, call_node, chain_node, name_node

_KINDS = {
    "right": "right-censored data",
    "counting": "start-stop data",
    "left": "left-censored data",
    "interval": "interval-censored data",
}
_LEAK = (
    "The outcome then predicts itself, unless rows are cut at every event time. For an effect that changes with "
    "time, use coxph with x + tt(x) and tt=lambda x, t: x * np.log(t). A value known at entry needs its own column."
)


def surv_arguments(node: Node, scope: Scope) -> tuple[dict[str, Node], str | None]:
    """The expressions for those of ``time``, ``time2``, ``event`` and ``censored`` that are given, and the type.

    Any ``origin`` is subtracted from the times.
    """
    if not node.calls("Surv"):
        raise FormulaError(f"The left side must be Surv(...), as in Surv(time, status) ~ x, not {node.text}.")
    arguments, kind = call(_match_arguments, scope.site(node), node.args)
    word = None if kind is None else scope.site(node).word(scope.evaluate(kind), "type", "")
    if word and len(fitting := [each for each in TYPES if each.startswith(word)]) == 1:
        word = fitting[0]  # R takes any unambiguous start.
    form = response_form("time2" in arguments, "event" in arguments, word)
    if form in ("right", "left") and "time2" in arguments:
        arguments["event"] = arguments.pop("time2")
    if origin := arguments.pop("origin", None):
        for name in {"time", "time2"} & arguments.keys():
            arguments[name] = chain_node([_bracketed(arguments[name]), _bracketed(origin)], ["-"])
    return arguments, word


def _bracketed(node: Node) -> Node:
    return Node("group", f"({node.text})", None, (node,)) if node.kind == "chain" else node


def _match_arguments(
    site: Site,
    time: Node,
    time2: Any = None,
    event: Any = None,
    type: Any = None,
    origin: Any = None,
    *,
    censored: Any = None,
) -> Any:
    given = {"time": time, "time2": time2, "event": event, "origin": origin, "censored": censored}
    return {name: node for name, node in given.items() if node is not None}, type


def status_factor(node: Node | None) -> Node | None:
    """The status as a factor call, if ``censored`` is given.

    Its levels are learned as a covariate's are, so a part of the data may lack one, and new data cannot add one.
    """
    if node is None or not node.calls("Surv"):
        return None
    arguments, _ = call(_match_arguments, Site(node, Memory(), "days"), node.args)
    status = arguments.get("event", arguments.get("time2")) if "censored" in arguments else None
    return None if status is None else call_node("as.factor", (status,), ("",), "base")


def read_status(node: Node, arguments: dict[str, Node], scope: Scope) -> tuple[Column | None, Any]:
    """The ``event`` and ``censored`` of `Surv`."""
    censored = scope.evaluate(arguments["censored"]) if "censored" in arguments else None
    if "event" not in arguments:
        return None, censored
    status = scope.vector(arguments["event"])
    if censored is not None:
        return replace(scope.vector(status_factor(node) or node), name=status.name), censored
    if status.kind != "factor":
        return status, None
    # New data is read as the fit was.
    return with_chosen_order(status, arguments["event"]), status.levels[:1] if scope.replaying else None


def with_chosen_order(status: Column, node: Node) -> Column:
    """The status, marked as ordered if a call such as ``relevel(s, "well")`` put its levels in order."""
    return replace(status, ordered=True) if node.kind == "call" and len(node.args) > 1 else status


def read_response(
    node: Node,
    scope: Scope,
    *,
    signed: bool,
    wanted: Bools | None = None,
    event_code: int | None = None,
    multistate: bool = False,
) -> Surv:
    """The response at all rows.

    Times outside ``wanted`` are not looked at. ``event_code`` fixes the number that means an event, since
    part of the data may not show whether a 1 is the event (0/1) or the censoring (1/2). For a ``multistate``
    model, a factor without ``censored`` gives states even if it has two levels, as in R.
    """
    if node.kind == "name" and isinstance(ready := scope.context.get(str(node.value)), Surv):
        if len(ready) != scope.table.size:
            raise DataError(f"{node.text} has {len(ready)} rows, but the data has {scope.table.size}.")
        if ready.index is not None and scope.table.is_pandas:
            check_row_order(ready.index, scope.table.index, node.text)
        read_outcome(node, scope, ready, wanted).review()
        return ready
    arguments, kind = surv_arguments(node, scope)
    times: dict[str, Any] = {
        name: scope.vector(arguments[name]) for name in ("time", "time2") if name in arguments
    }
    if wanted is not None:
        times = {name: _blanked(column, wanted) for name, column in times.items()}
    status, censored = read_status(node, arguments, scope)
    if status is not None and event_code is not None:
        status = _as_coded(status, event_code)
    elif multistate and status is not None and status.kind == "factor" and censored is None:
        kind = "mstate" if kind in (None, "right", "counting") else kind
    options: dict[str, Any] = {"type": kind, "time_unit": scope.time_unit, "signed": signed}
    response = Surv(**times, event=status, censored=censored, **options)
    missing = response.missing if wanted is None else response.missing & wanted
    if scope.memory.whole and (np.count_nonzero(missing) or '"' in response.event_label):
        response.event_label = read_outcome(node, scope, response, wanted).review()
    return response


def read_outcome(node: Node | None, scope: Scope, y: Surv, wanted: Bools | None = None) -> Outcome:
    """Count the ``wanted`` rows for the guards, with the columns behind the times and the status."""
    parts = surv_arguments(node, scope)[0] if node is not None and node.calls("Surv") else {}
    rows, untimed = np.True_ if wanted is None else wanted, np.nan if y._untimed is None else y._untimed
    times = [parts[name] for name in ("time2", "time") if name in parts and y.upper is None]
    read = (scope.evaluate(name_node(name)) for time in times for name in time.names())
    dates = {each.name: each.missing() for each in read if each.kind == "date" and len(each) == len(y)}
    end, open_ended = next(iter(dates), times[0].text if times else "time"), untimed == 0
    # An open subscription may have no status. A row with no start is just incomplete.
    if dated := end in dates:
        unended = dates.pop(end) & ~np.any(list(dates.values()), axis=0)
        open_ended = unended & y.missing & ~y._blank & (untimed != 1)
    censored, status, values = rows & ~y.missing & (y.status == 0), "", {}
    if event := parts.get("event"):
        columns = [each for each in map(scope.table.find, event.names()) if each is not None]
        column = columns[0] if len(columns) == 1 else scope.vector(event)
        status = column.name
        if '"' in y.event_label or not (censored.any() and y.event.any()):
            values = dict.fromkeys(column.distinct(), False)
            values |= dict.fromkeys(column.take(censored).distinct(), True)
    kinds = (y.status > 0, censored, untimed == 1, open_ended, y._blank)
    counts = [np.count_nonzero(rows & each) for each in kinds]
    return Outcome(y[:0], end, status, values, np.array([*counts, dated or y.unit is not None]))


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
    if response.states is not None and "multistate" not in supports and "causes" not in supports:
        raise UnsupportedError(
            f"{model} takes one kind of event, but the status is multi-state, with {listed(response.states)} "
            f"beside {response.censored_level!r}. If one label is the event, name the rest with censored=. "
            + CAUSES_ADVICE
        )
    if response.kind not in supports:
        taken = " and ".join(words for kind, words in _KINDS.items() if kind in supports)
        raise UnsupportedError(f"{model} cannot fit {_KINDS[response.kind]}. It takes {taken}.")


def review_time(node: Node | None, scope: Scope, response: Surv, covariates: Collection[str]) -> None:
    """Refuse a right side that reads all the columns that the time comes from, other than the start."""
    if node is None or not node.calls("Surv") or not any(name in covariates for name in node.names()):
        return
    arguments, start_stop = surv_arguments(node, scope)[0], response.start is not None
    known = {*scope.memory.constants, *arguments["time"].names() * start_stop}
    for time in filter(None, map(arguments.get, ("time", "time2"))):
        if (names := set(time.names()) - known) and names <= set(covariates):
            message = f"The time {time.text!r} is on both the left and right sides of the formula. {_LEAK}"
            if not start_stop:
                raise FormulaError(message)
            warn(message, DataWarning)
