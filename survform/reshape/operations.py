"""The four kinds of column that ``tmerge`` adds."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, did_you_mean
from ..formula.rlang.evaluate import Scope
from ..formula.syntax.parser import parse_expression
from ..formula.syntax.tree import Node
from ..signatures import RowValues


def is_number(value: Any) -> bool:
    """Whether a single value is a number or a flag. NumPy counts its durations among the integers."""
    return isinstance(value, Real | np.bool_) and not isinstance(value, np.timedelta64)


@dataclass(frozen=True, eq=False)
class Operation:
    """A new column: its kind, and the times and values that make it, as column names, expressions or arrays."""

    kind: str
    time: Any
    value: Any = None
    init: Any = None
    censored: Any = None

    def __post_init__(self) -> None:
        numeric = self.init is None or is_number(self.init)
        if not (numeric if self.is_cumulative else pd.api.types.is_scalar(self.init)):
            wanted = "number" if self.is_cumulative else "value"
            raise DataError(f"init={self.init!r} cannot start a {self.kind}(). Give a single {wanted}.")

    @property
    def is_event(self) -> bool:
        return self.kind.endswith("event")

    @property
    def is_cumulative(self) -> bool:
        return self.kind.startswith("cum")


def tdc(time: RowValues, value: RowValues = None, init: object = None) -> Operation:
    """A covariate that is ``value`` from ``time`` on, and ``init`` (missing, by default) before the first.

    Without ``value`` it turns from 0 to 1.
    """
    return Operation("tdc", time, value, init)


def cumtdc(time: RowValues, value: RowValues = None, init: float | None = None) -> Operation:
    """A covariate that is ``init`` plus the sum of the ``value``s so far; without ``value``, their count."""
    return Operation("cumtdc", time, value, init)


def event(time: RowValues, value: RowValues = None, censored: object = None) -> Operation:
    """A status that is ``value`` (1, by default) in the row that ends at ``time``, and censored elsewhere.

    For a ``value`` of labels, ``censored`` names the one that means no event, as in ``Surv``; it may be new.
    """
    return Operation("event", time, value, censored=censored)


def cumevent(time: RowValues, value: RowValues = None) -> Operation:
    """As :func:`event`, with the subject's running total in place of ``value``."""
    return Operation("cumevent", time, value)


def read_operation(name: str, given: Any, scope: Scope) -> Operation:
    """An operation as it is, or from R's text for it, such as ``"tdc(day, log(bili))"``."""
    if isinstance(given, Operation):
        return given
    node = parse_expression(given) if isinstance(given, str) else None
    if node is None or node.kind != "call" or node.value not in ("tdc", "cumtdc", "event", "cumevent"):
        hint = did_you_mean(name, ("id", "tstart", "tstop", "delay", "na_rm", "event_columns", "context"))
        raise DataError(
            f"{name}={given!r:.60} is neither an option of tmerge nor a new column.{hint} For a column, write "
            f'one of tdc, cumtdc, event and cumevent, as in {name}="tdc(day, value)".'
        )
    roles = ["time", "value", *{"event": ["censored"], "cumevent": []}.get(str(node.value), ["init"])]
    untagged = iter([role for role in roles if role not in node.tags])
    parts = {tag or next(untagged, ""): arg for tag, arg in zip(node.tags, node.args, strict=True)}
    if "time" not in parts or len(parts) < len(node.args) or not parts.keys() <= set(roles):
        raise DataError(f"In {name}={given!r}: the arguments are {node.value}({', '.join(roles)}).")
    init = None
    if "init" in parts:
        constant = scope.evaluate(parts["init"])
        if len(constant) != 1:
            raise DataError(f"In {name}={given!r}: init must be a single value.")
        init = None if constant.missing()[0] else constant.distinct()[0]
    censored = scope.evaluate(parts["censored"]) if "censored" in parts else None
    return Operation(str(node.value), _source(parts["time"]), _source(parts.get("value")), init, censored)


def _source(node: Node | None) -> Any:
    return None if node is None else node.value if node.kind == "name" else node.text
