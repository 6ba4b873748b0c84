"""The partial likelihood of a small sample, where the number of NumPy calls is all that costs time."""

from functools import cached_property

import numpy as np

from ...numerics.arrays.grouped import order
from ...numerics.arrays.types import Floats, locked
from ...numerics.optimize.newton import Quadratic
from ...numerics.risk.risk_sets import RiskSets
from .partial import SAFE_LOG_RISK, PartialLikelihood
from .ties import fractions

#: The most events × rows for which a step by one matrix is quicker than one in blocks and by event times.
MOST_CELLS = 200_000


def quickest(base: PartialLikelihood) -> "PartialLikelihood | SmallLikelihood":
    """What evaluates this likelihood in the least time."""
    sets, (n, p) = base.sets, base.exog.shape
    if type(base) is not PartialLikelihood or type(sets) is not RiskSets or type(base.exog) is not np.ndarray:
        return base
    if sets.entry is None and len(sets.segments) == 1:
        # A running sum costs about as much for each number as the matrix does for five cells.
        return SmallLikelihood(base, _Nested(base)) if 5 * n * (p + 1) <= MOST_CELLS else base
    return SmallLikelihood(base, _Dense(base)) if n * base.ties.count.sum() <= MOST_CELLS else base


class _Dense:
    """Any risk sets as a matrix: a row per event, holding the share of each data row that the event sees."""

    def __init__(self, base: PartialLikelihood) -> None:
        sets, count = base.sets, base.ties.count
        self.rows = np.arange(len(sets.exit))
        number = np.arange(1, len(count) + 1, dtype=np.int16).repeat(count)[:, None]
        at_risk = (number <= sets.exit.astype(np.int16)) & (number > sets.first_time().astype(np.int16))
        self.share = at_risk.astype(float)
        if base.ties.efron:
            cells = np.flatnonzero(number == sets.event_slot.astype(np.int16))
            self.share.put(cells, 1 - fractions(count).take(cells // len(sets.exit)))

    def by_event(self, values: Floats) -> Floats:
        return values.dot(self.share.T)

    def by_row(self, values: Floats) -> Floats:
        return values.dot(self.share)


class _Nested:
    """Risk sets that only shrink. With the ``rows`` that stay longest first, each is a run from the first row.

    Efron's k-th event sees a mixture of two runs: the risk set, and the same without the rows that fail then.
    """

    def __init__(self, base: PartialLikelihood) -> None:
        sets, count = base.sets, base.ties.count
        self.rows = order(2 * (len(count) - sets.exit) + sets.event)
        #: Where each event's runs end, and under Efron's rule their shares.
        self.ends = (len(self.rows) - 1 - np.bincount(sets.exit).cumsum()[:-1]).repeat(count)
        self.shares = None
        if base.ties.efron:
            rest, fraction = self.ends - count.repeat(count), fractions(count)
            self.ends = np.concatenate([self.ends, np.maximum(rest, 0)])
            self.shares = np.array([1 - fraction, fraction * (rest >= 0)])

    def by_event(self, values: Floats) -> Floats:
        sums = np.add.accumulate(values, axis=-1).take(self.ends, axis=-1)
        if self.shares is None:
            return sums
        sums *= self.shares.ravel()
        return sums[..., : len(self.ends) // 2] + sums[..., len(self.ends) // 2 :]

    def by_row(self, values: Floats) -> Floats:
        values = values if self.shares is None else (self.shares * values).ravel()
        return np.add.accumulate(np.bincount(self.ends, values, len(self.rows))[::-1])[::-1]


class SmallLikelihood:
    """The likelihood event by event, given the two linear maps between the rows and the events' risk sets."""

    def __init__(self, base: PartialLikelihood, sets: _Dense | _Nested) -> None:
        self.base, self.sets, count = base, sets, base.ties.count
        self.weight, self.events = (base.ties.weight / count).repeat(count), base.observed(sets.rows)
        self.exog = base.exog.take(sets.rows, axis=0)
        self.offset = None if base.offset is None else base.offset.take(sets.rows)
        columns = np.empty((self.exog.shape[1] + 1, len(self.exog)))
        columns[0], columns[1:] = 1, self.exog.T
        self.columns, self.observed = base.weighted(columns, sets.rows), self.events.dot(self.exog)

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        return self._quadratic(beta) if np.count_nonzero(beta) else self._at_zero

    @cached_property
    def _at_zero(self) -> Quadratic:
        point = self._quadratic(np.zeros(len(self.observed)))
        return Quadratic(point.loglik, locked(point.gradient), locked(point.information), point.magnitude)

    def _quadratic(self, beta: Floats) -> Quadratic:
        log_risk = self.exog.dot(beta) if self.offset is None else self.exog.dot(beta) + self.offset
        if not log_risk.dot(log_risk) <= SAFE_LOG_RISK**2:
            return self.base.evaluate(beta)
        scaled = self.columns * np.exp(log_risk)
        sums = self.sets.by_event(scaled)
        total, scaled = sums[0], scaled[1:]
        means = sums[1:] / total
        scaled *= self.sets.by_row(self.weight / total)
        products = scaled.dot(self.exog)
        return Quadratic(
            float(self.events.dot(log_risk) - self.weight.dot(np.log(total))),
            self.observed - means.dot(self.weight),
            products - (means * self.weight).dot(means.T),
            products.diagonal(),
        )

    def expected_at(self, log_risk: Floats) -> tuple[float, Floats] | None:
        """The log-likelihood and each row's weighted expected events, with these log-risks in place of xβ.

        It is None if they are too far from zero.
        """
        log_risk = log_risk.take(self.sets.rows)
        log_risk = log_risk if self.offset is None else log_risk + self.offset
        if not log_risk.dot(log_risk) <= SAFE_LOG_RISK**2:
            return None
        risk, expected = self.columns[0] * np.exp(log_risk), np.empty(len(log_risk))
        total = self.sets.by_event(risk)
        expected[self.sets.rows] = risk * self.sets.by_row(self.weight / total)
        return float(self.events.dot(log_risk) - self.weight.dot(np.log(total))), expected
