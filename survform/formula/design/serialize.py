"""A design as JSON types and arrays, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data import KIND_WORDS, Column, check_time_unit
from ...errors import DataError, check_choice, listed
from ..engines.matrix import MatrixBlock
from ..levels import text_levels
from ..rlang.calls import Memory
from ..rlang.strata import Grouping, GroupingFactor
from ..syntax.plan import plan_formula
from .contrasts import Variable
from .design import Design
from .learned import LearnedCoding, OutsideColumns


def design_state(design: Design) -> dict[str, Any]:
    """See `Design.state`."""
    coding, memory, strata = design.coding, design.coding.memory, design.coding.strata
    return {
        "formula": design.formula,
        "engine": design.engine,
        "column_names": list(design.column_names),
        "terms": [[label, list(columns)] for label, columns in design.terms.items()],
        "dot": list(coding.plan.dot) if design.engine == "r" else [],
        "time_unit": coding.time_unit,
        "statistics": {key: column_state(column) for key, column in memory.statistics.items()},
        "levels": {key: array_state(levels) for key, levels in memory.levels.items()},
        "inputs": {key: column_state(column) for key, column in memory.inputs.items()},
        "constants": {key: column_state(column) for key, column in memory.constants.items()},
        "functions": list(coding.functions),
        "variables": [
            [array_state(levels), ordered, list(names)] for levels, ordered, names in coding.variables
        ],
        "strata": None
        if strata is None
        else {
            "parts": [[prefix, padded, array_state(levels)] for prefix, padded, levels in strata.parts],
            "combinations": strata.combinations.astype(np.int64),
        },
        "event_code": coding.event_code,
        "signed": coding.signed,
        "constant": coding.constant,
        "full_first": coding.full_first,
        "block": None if coding.block is None else coding.block.state(),
    }


def restore_design(state: Mapping[str, Any], context: Mapping[str, Any] | None, trusted: bool) -> Design:
    """See `Design.from_state`."""
    engine = state["engine"]
    check_choice("engine", engine, ("r", "matrix", "formulaic", "patsy"))
    if engine in ("formulaic", "patsy") and trusted is not True:
        raise DataError(
            f"This model's formula is Python code (engine={engine!r}), which would be run: {state['formula']!r}. "
            "If you trust the file, load it with trusted=True."
        )
    check_time_unit(state["time_unit"])
    block = _restore_block(state, context or {})
    text = block.specials if isinstance(block, MatrixBlock) else state["formula"]
    coding = LearnedCoding(
        plan=plan_formula(text, "r" if engine == "matrix" else engine, state["dot"]),
        time_unit=state["time_unit"],
        memory=Memory(
            {key: restore_column(value) for key, value in state["statistics"].items()},
            {key: restore_array(value) for key, value in state["levels"].items()},
            {key: restore_column(value) for key, value in state["inputs"].items()},
            {key: restore_column(value) for key, value in state["constants"].items()},
        ),
        functions=from_context(state["functions"], context or {}),
        variables=tuple(
            Variable(restore_array(levels), bool(ordered), tuple(map(str, suffixes)))
            for levels, ordered, suffixes in state["variables"]
        ),
        strata=_restore_grouping(state["strata"]),
        event_code=None if state["event_code"] is None else int(state["event_code"]),
        signed=bool(state["signed"]),
        constant=bool(state["constant"]),
        full_first=bool(state["full_first"]),
        block=block,
    )
    names = tuple(map(str, state["column_names"]))
    terms = {str(label): tuple(range(len(names))[j] for j in columns) for label, columns in state["terms"]}
    same_strata = (coding.strata is not None) == bool(coding.plan.strata)
    if len(coding.variables) != len(coding.plan.variables) or not same_strata:
        raise DataError("The saved design does not match its formula.")
    if not set(coding.layout().names) <= set(names) and "tt" not in coding.plan.specials:
        raise DataError("The saved design does not match its column names.")
    return Design(str(state["formula"]), engine, names, terms, coding)


def _restore_block(state: Mapping[str, Any], context: Mapping[str, Any]) -> OutsideColumns | None:
    if state["engine"] == "r":
        return None
    if state["engine"] == "matrix":
        return MatrixBlock.from_state(state["block"])
    from ..engines.python_terms import PythonBlock

    return PythonBlock.from_state(state["block"], context)


def _restore_grouping(state: Mapping[str, Any] | None) -> Grouping | None:
    if state is None:
        return None
    parts = tuple(
        GroupingFactor(str(prefix), bool(padded), restore_array(levels))
        for prefix, padded, levels in state["parts"]
    )
    combinations = np.asarray(state["combinations"], dtype=np.intp).reshape(len(parts), -1)
    if any(
        codes.min() < 0 or codes.max() >= len(part.levels)
        for part, codes in zip(parts, combinations, strict=True)
    ):
        raise DataError("The saved strata do not match their levels.")
    return Grouping(parts, combinations)


def from_context(names: list[str], context: Mapping[str, Any]) -> dict[str, Any]:
    """The user's own objects, which a file cannot hold."""
    if absent := [name for name in names if name not in context]:
        raise DataError(
            f"The formula uses your own {listed(absent)}, which a saved model does not hold. "
            f"Pass it again, as in context={{{absent[0]!r}: {absent[0]}}}."
        )
    return {name: context[name] for name in names}


def array_state(values: Any) -> Any:
    """Words as a list; other arrays as plain numbers beside their type."""
    if values is None or values.dtype.kind == "O":
        return None if values is None else values.tolist()
    plain = values.astype({"b": bool, "f": float}.get(values.dtype.kind, np.int64))
    return {"type": values.dtype.name, "values": plain}


def restore_array(state: Any) -> Any:
    """The inverse of `array_state`."""
    if state is None or isinstance(state, list):
        return None if state is None else text_levels(list(map(str, state)))
    dtype = np.dtype(str(state["type"]))
    check_choice("type", dtype.kind, tuple("biufmM"))
    return np.asarray(state["values"]).astype(dtype)


def column_state(column: Column) -> list[Any]:
    """A column as JSON types and arrays."""
    zone = None if column.zone is None else str(column.zone)
    # The zones of dateutil have no name that pandas reads back.
    if zone and zone.startswith("tz"):
        raise DataError(
            f"The time zone {zone} of {column.name!r} cannot be saved. Use .dt.tz_convert() with a zone's "
            "name, and fit again."
        )
    values, levels = array_state(column.values), array_state(column.levels)
    return [column.kind, values, column.name, levels, column.ordered, zone]


def restore_column(state: list[Any]) -> Column:
    """The inverse of `column_state`."""
    kind, values, name, levels, ordered, zone = state
    check_choice("kind", kind, KIND_WORDS)
    return Column(
        kind, restore_array(values), str(name), restore_array(levels), bool(ordered), zone=zone and str(zone)
    )


def nested_state(value: Any) -> Any:
    """A library's learned values as JSON types and arrays, each container under its kind."""
    if isinstance(value, np.ndarray):
        return {"array": array_state(value)}
    if isinstance(value, np.generic):
        return float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, dict):
        return {"dict": [[nested_state(key), nested_state(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": list(map(nested_state, value))}
    if isinstance(value, pd.Interval):
        return {"interval": [nested_state(value.left), nested_state(value.right), value.closed]}
    if value is not None and not isinstance(value, str | int | float):
        raise DataError(
            f"The formula has learned a {type(value).__name__}, which cannot be saved. Compute that term as a "
            'column of the data, or use engine="r".'
        )
    return value


def restore_nested(value: Any) -> Any:
    """The inverse of `nested_state`."""
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return restore_array(content)
    if kind == "dict":
        return {restore_nested(key): restore_nested(item) for key, item in content}
    items = list(map(restore_nested, content))
    return pd.Interval(*items) if kind == "interval" else items if kind == "list" else tuple(items)
