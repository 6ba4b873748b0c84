"""Checks on the responses, predictions and row labels that the metrics take."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, UnsupportedError
from ..numerics.arrays import Floats, Ints
from ..numerics.grouped import ranks
from ..surv import Surv

_KINDS = {"counting": "start-stop", "left": "left-censored", "interval": "interval-censored"}


def response(y: Surv, metric: str, kinds: Collection[str]) -> Surv:
    """``y`` with round-off ties merged. It must be complete, and of a kind for which ``metric`` is defined."""
    if not isinstance(y, Surv):
        raise DataError(f"y is a {type(y).__name__}. Give the response as sf.Surv(time, event).")
    if y.states is not None:
        raise UnsupportedError(
            f"{metric} takes one kind of event, but y has several. Choose one, as in Surv(time, cause == 'a')."
        )
    if y.kind not in kinds:
        raise UnsupportedError(
            f"{metric} is not defined for {_KINDS[y.kind]} data, which give no censoring curve to weight by. "
            "Use Harrell's concordance."
        )
    if len(y) == 0:
        raise DataError("y has no rows to score.")
    merged = y if y.missing.any() else y.with_merged_ties()
    if merged.missing.any():
        raise _incomplete("y", merged.missing)
    return merged


def numbers(name: str, values: Any, rows: int) -> Floats:
    """A private copy of one number for each row; none may be missing."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers, with none missing: {error}.") from error
    if array.shape != (rows,):
        if array.shape != (rows, 1):
            raise DataError(f"{name} has shape {array.shape}. Give one number for each of y's {rows} rows.")
        array = array[:, 0]
    if np.isnan(array).any():
        raise _incomplete(name, np.isnan(array))
    return array


def case_weights(weights: Any, rows: int) -> Floats | None:
    """Finite weights that are not negative, or None."""
    if weights is None:
        return None
    array = numbers("weights", weights, rows)
    if array.min() < 0 or not 0 < array.max() < np.inf:
        raise DataError(
            f"weights run from {array.min():g} to {array.max():g}. They must be finite, not negative and not all 0."
        )
    return array


def codes(name: str, labels: Any, rows: int) -> Ints | None:
    """Codes from 0 for one label in each row, or None."""
    if labels is None:
        return None
    if np.shape(labels) != (rows,):
        raise DataError(f"{name} has shape {np.shape(labels)}. Give one label for each of y's {rows} rows.")
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "i":
        return ranks(labels.astype(np.int64, copy=False))[1]
    found = pd.factorize(pd.Series(labels))[0]
    if found.min() < 0:
        raise _incomplete(name, found < 0)
    return found


def _incomplete(name: str, missing: Any) -> DataError:
    rows = np.flatnonzero(missing)
    return DataError(
        f"{name} is missing in {len(rows)} of {len(missing)} rows, first at position {rows[0]}. "
        "Leave those rows out of both the response and the predictions."
    )
