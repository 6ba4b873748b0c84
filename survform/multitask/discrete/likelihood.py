"""The response as the intervals that each row may end in, and its likelihood. Arrays are intervals × rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...numerics.arrays.types import Floats, Ints
from ...surv import Surv
from .intervals import Intervals


@dataclass(frozen=True)
class Span:
    """For each row, the intervals ``first`` to ``last``; the two at the ends count by their shares.

    When ``first == last`` both shares are 1, as any other would only add a constant to the log-likelihood.
    """

    first: Ints
    last: Ints
    first_share: Floats
    last_share: Floats

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: Any) -> "Span":
        return Span(self.first[rows], self.last[rows], self.first_share[rows], self.last_share[rows])

    def credit(self, n_intervals: int, dtype: DTypeLike = float) -> Floats:
        """How much each interval counts for each row: an array of intervals × rows, from 0 to 1."""
        interval = np.arange(n_intervals, dtype=np.int16)[:, None]
        inside = (interval >= self.first.astype(np.int16)) & (interval <= self.last.astype(np.int16))
        credit, rows = inside.astype(dtype), np.arange(len(self))
        credit[self.last, rows] = self.last_share
        credit[self.first, rows] = self.first_share
        return credit


@dataclass(frozen=True)
class ResponseCoding:
    """A row's likelihood is P(``outcome``) / P(``entry``); ``entry`` is None if no row enters late."""

    outcome: Span
    entry: Span | None

    def __getitem__(self, rows: Any) -> "ResponseCoding":
        return ResponseCoding(self.outcome[rows], None if self.entry is None else self.entry[rows])


def code_response(y: Surv, intervals: Intervals, partial_credit: bool) -> ResponseCoding:
    """Code one block of rows.

    An event counts its own interval, and a censored row the intervals that overlap its (L, R] with positive
    length. With ``partial_credit`` the two at the ends count by the share of their probability inside
    (L, R]. Entry is coded as a right-censoring at that time, so the rows of a split follow-up multiply to
    the whole.
    """
    lower, upper = y.bounds()
    outcome = _span(np.maximum(lower, 0), upper, intervals, partial_credit)
    if y.start is None or not (late := y.start > 0).any():
        return ResponseCoding(outcome, None)
    entry = _span(y.start, np.full(len(y), np.inf), intervals, partial_credit)
    first, share = np.where(late, entry.first, 0), np.where(late, entry.first_share, 1.0)
    return ResponseCoding(outcome, Span(first, entry.last, share, entry.last_share))


def _span(lower: Floats, upper: Floats, intervals: Intervals, partial_credit: bool) -> Span:
    first = intervals.index(lower)
    last = np.where(np.isinf(upper), len(intervals) - 1, first)
    bounded = np.flatnonzero((upper > lower) & np.isfinite(upper))
    last[bounded] = intervals.time_points.searchsorted(upper[bounded], "left")
    first_share, last_share = np.ones(len(first)), np.ones(len(first))
    if partial_credit:
        wide, closed = np.flatnonzero(last > first), bounded[last[bounded] > first[bounded]]
        first_share[wide] = np.clip(first[wide] + 1 - intervals.position(lower[wide]), 0, 1)
        # The floor keeps a likelihood for new rows that end where the training data had no events.
        last_share[closed] = np.clip(intervals.position(upper[closed]) - last[closed], 1e-9, 1)
    return Span(first, last, first_share, last_share)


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
