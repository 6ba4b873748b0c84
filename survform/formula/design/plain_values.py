"""Arrays and containers as a saved design holds them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, check_choice, listed
from ..levels import text_levels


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
