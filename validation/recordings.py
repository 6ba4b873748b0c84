"""R's answers on disk: a JSON file for each topic, with a line for each case."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survform.r.quantities import Quantity
from validation.cases import Case

FOLDER = Path(__file__).parents[1] / "tests" / "recorded"


class StaleRecordingError(Exception):
    """A case has no recording, or has changed since it was recorded."""


def fingerprint(case: Case) -> str:
    """A digest of all that R's answer depends on."""
    parts = [case.r.split(), dict(case.files), _described(case.data)]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _described(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return [_described(value.index), [[str(name), _described(column)] for name, column in value.items()]]
    if isinstance(value, Mapping):
        return {name: _described(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_described(item) for item in value]
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        factor = pd.Categorical(value)
        return [_described(factor.categories), _described(factor.codes), bool(factor.ordered)]
    values = np.atleast_1d(np.asarray(value))
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[us]").astype(str)
    values = Quantity.of(values).values
    if values.dtype == object:
        return values.tolist()
    # Simulated data differ in their last bits between processors, so only the leading bits count.
    with np.errstate(over="ignore"):
        return [values.shape, hashlib.sha256((values + 0.0).astype("<f4").tobytes()).hexdigest()]


def entry(case: Case, answers: Mapping[str, Quantity], versions: Mapping[str, str]) -> dict[str, Any]:
    """What is stored for one case."""
    stored = {name: _stored(quantity) for name, quantity in answers.items()}
    return {"fingerprint": fingerprint(case), "versions": versions, "answers": stored}


def _stored(quantity: Quantity) -> dict[str, Any]:
    values = quantity.values.tolist()
    if quantity.values.dtype != object:
        values = _shortened(values)
    stored = {"values": values}
    if quantity.values.size == 0:
        stored["shape"] = quantity.values.shape
    return stored | ({"labels": quantity.labels} if any(quantity.labels) else {})


def _shortened(value: Any) -> Any:
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


@cache
def read(topic: str) -> dict[str, Any]:
    """A topic's entries, by the name of the case."""
    path = FOLDER / f"{topic}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def write(topic: str, entries: Mapping[str, Any]) -> Path:
    """Replace a topic's recording."""
    lines = [f"{json.dumps(name)}:{json.dumps(one, separators=(',', ':'))}" for name, one in entries.items()]
    path = FOLDER / f"{topic}.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    read.cache_clear()
    return path


def recorded(topic: str, case: Case) -> tuple[dict[str, Quantity], dict[str, str]]:
    """R's stored answers to a case, and the versions that gave them."""
    found = read(topic).get(case.name)
    if found is None or found["fingerprint"] != fingerprint(case):
        state = "has no recording" if found is None else "has changed since it was recorded"
        command = "differential --record" if topic == "differential" else f"record {topic}"
        raise StaleRecordingError(f"Case {case.name!r} {state}. Run: python -m validation.{command}")
    return {name: _restored(stored) for name, stored in found["answers"].items()}, found["versions"]


def _restored(stored: Mapping[str, Any]) -> Quantity:
    values = Quantity.of(np.array(stored["values"], dtype=object)).values
    values = values.reshape(stored.get("shape", values.shape))
    return Quantity(values, tuple(stored.get("labels", [None] * values.ndim)))
