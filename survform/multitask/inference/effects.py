"""The log odds ratio of the event by a time, per unit of each column, at the mean covariates."""

import numpy as np

from ...numerics.arrays.types import Floats
from ..discrete.likelihood import conditional, log_weights
from ..fitting.estimation import MTLRRecord


def log_odds_ratios(record: MTLRRecord, times: Floats) -> Floats:
    """Columns × times; NaN for a constant column, and where the event is certain, impossible or past follow-up."""
    early, late = _given_side(record, times)
    effects = log_weights(record.weights)[:, 1:].T @ (early - late) / record.scale[:, None]
    return np.where(np.isfinite(record.scale)[:, None] & (times <= record.intervals.end), effects, np.nan)


def gradients(record: MTLRRecord, times: Floats) -> Floats:
    """Of each of the flattened `log_odds_ratios`, in the log-weights and then in each column's weights."""
    slopes = log_weights(record.weights)[:, 1:].T / record.scale[:, None]
    sides = np.nan_to_num(_given_side(record, times))
    early, late = (side.T * (slopes[:, None] - (slopes @ side)[:, :, None]) for side in sides)
    by_weights = np.kron(np.diag(1 / record.scale), (sides[0] - sides[1]).cumsum(axis=0)[:-1].T)
    return np.hstack([(early - late).reshape(-1, len(record.intervals)), by_weights])


def _given_side(record: MTLRRecord, times: Floats) -> Floats:
    """The probability of each interval given the event by each time, and given none: 2 × intervals × times."""
    probabilities = conditional(log_weights(record.weights[:, :1]))[1]
    spent = np.clip(record.intervals.position(times) - np.arange(len(probabilities))[:, None], 0, 1)
    parts = probabilities * [spent, 1 - spent]
    with np.errstate(invalid="ignore"):
        return parts / parts.sum(axis=1, keepdims=True)
