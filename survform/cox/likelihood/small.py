"""The partial likelihood of a small sample, where the number of NumPy calls is all that costs time."""

from functools import cached_property

import numpy as np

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
        # NumPy sorts two-byte keys by their digits, which is several times as fast.
        key = 2 * (len(count) - sets.exit) + sets.event
        self.rows = key.astype(np.min_scalar_type(2 * len(count))).argsort(kind="stable")
        #: Where each event's runs end, and under Efron's rule their shares.
        self.ends = (len(self.rows) - 1 - np.bincount(sets.exit).cumsum()[:-1]).repeat(count)[None]
        self.shares = None
        if base.ties.efron:
            rest, fraction = self.ends[0] - count.repeat(count), fractions(count)
            self.ends = np.array([self.ends[0], np.maximum(rest, 0)])
            self.shares = np.array([1 - fraction, fraction * (rest >= 0)])

    def by_event(self, values: Floats) -> Floats:
        """The sums that each event sees of ``values``, which are overwritten."""
        sums = np.add.accumulate(values, axis=1, out=values).take(self.ends, axis=1)
        return sums[:, 0] if self.shares is None else np.einsum("kje,je->ke", sums, self.shares)

    def by_row(self, values: Floats) -> Floats:
        values = values if self.shares is None else (self.shares * values).ravel()
        return np.add.accumulate(np.bincount(self.ends.ravel(), values, len(self.rows))[::-1])[::-1]


class SmallLikelihood:
    """The likelihood event by event, given the two linear maps between the rows and the events' risk sets."""

    def __init__(self, base: PartialLikelihood, sets: _Dense | _Nested) -> None:
        self.base, self.sets, count = base, sets, base.ties.count
        self.weight, self.events = (base.ties.weight / count).repeat(count), base.observed(sets.rows)
        self.offset = None if base.offset is None else base.offset.take(sets.rows)
        self.columns = np.empty((base.exog.shape[1] + 1, len(base.exog)))
        self.columns[0], self.columns[1:] = 1, base.exog.take(sets.rows, axis=0).T
        self.observed = self.columns[1:].dot(self.events)

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        return self._quadratic(beta) if np.count_nonzero(beta) else self._at_zero

    @cached_property
    def _at_zero(self) -> Quadratic:
        point = self._quadratic(np.zeros(len(self.observed)))
        return Quadratic(point.loglik, locked(point.gradient), locked(point.information), point.magnitude)

    def _quadratic(self, beta: Floats) -> Quadratic:
        exog = self.columns[1:]
        if (found := self._sums(beta.dot(exog), self.columns)) is None:
            return self.base.evaluate(beta)
        loglik, expected, sums = found
        means, products = sums[1:] / sums[0], (exog * expected).dot(exog.T)
        gradient = self.observed - means.dot(self.weight)
        return Quadratic(loglik, gradient, products - (means * self.weight).dot(means.T), products.diagonal())

    def expected_at(self, log_risk: Floats) -> tuple[float, Floats] | None:
        """The log-likelihood and each row's weighted expected events, with these log-risks in place of xβ.

        It is None if they are too far from zero.
        """
        if (found := self._sums(log_risk.take(self.sets.rows), self.columns[:1])) is None:
            return None
        expected = np.empty(len(log_risk))
        expected[self.sets.rows] = found[1]
        return found[0], expected

    def _sums(self, log_risk: Floats, columns: Floats) -> tuple[float, Floats, Floats] | None:
        """The log-likelihood, the rows' expected events, and each event's sums of risk × ``columns``."""
        log_risk = log_risk if self.offset is None else log_risk + self.offset
        if not log_risk.dot(log_risk) <= SAFE_LOG_RISK**2:
            return None
        risk = self.base.weighted(np.exp(log_risk), self.sets.rows)
        sums = self.sets.by_event(columns * risk)
        loglik = float(self.events.dot(log_risk) - self.weight.dot(np.log(sums[0])))
        return loglik, risk * self.sets.by_row(self.weight / sums[0]), sums
