"""The likelihood of rows, given the log-weight of each interval. Arrays are intervals × rows."""

import numpy as np

from ...numerics.arrays.types import Floats
from .coding import ResponseCoding, Span


def log_weights(scores: Floats) -> Floats:
    """From the scores ψ of the m time points to the log-weights ψk + … + ψm of the m + 1 intervals.

    >>> log_weights(np.array([[1.0], [2.0]])).ravel()
    array([3., 2., 0.])
    """
    logits = np.zeros((len(scores) + 1, *scores.shape[1:]))
    np.cumsum(scores[::-1], axis=0, out=logits[-2::-1])
    return logits


def conditional(logits: Floats, span: Span | None = None) -> tuple[Floats, Floats]:
    """The log of a span's total weight, and the probability of each interval given that span.

    No span stands for all the intervals.
    """
    if span is not None:
        credit = span.credit(len(logits))
        logits = np.where(credit > 0, logits, -np.inf)
    shift = logits.max(axis=0)
    weights = logits - shift
    np.exp(weights, out=weights)
    if span is not None:
        weights *= credit
    total = weights.sum(axis=0)
    weights /= total
    return shift + np.log(total), weights


def log_likelihood(logits: Floats, coding: ResponseCoding) -> Floats:
    """Each row's log-likelihood, by log-sum-exp."""
    return conditional(logits, coding.outcome)[0] - conditional(logits, coding.entry)[0]
