"""The partial likelihood of a small sample, where the number of NumPy calls is all that costs time."""

import numpy as np

from ...numerics.arrays.types import Floats
from ...numerics.optimize.newton import Quadratic
from .partial import SAFE_LOG_RISK, PartialLikelihood
from .ties import fractions

#: The most events × rows for which one dense matrix is quicker than running sums.
MOST_CELLS = 200_000


class DenseLikelihood:
    """The risk sets as a matrix: a row per event, holding the share of each data row that the event sees."""

    def __init__(self, base: PartialLikelihood) -> None:
        sets, count = base.sets, base.ties.count
        number = np.arange(1, len(count) + 1, dtype=np.int16).repeat(count)[:, None]
        at_risk = number <= sets.exit.astype(np.int16)
        if sets.entry is not None or len(sets.segments) > 1:
            at_risk &= number > sets.first_time().astype(np.int16)
        self.share = at_risk.astype(float)
        if base.ties.efron:
            cells = np.flatnonzero(number == sets.event_slot.astype(np.int16))
            self.share.put(cells, 1 - fractions(count).take(cells // len(sets.exit)))
        if base.weights is not None:
            self.share *= base.weights
        self.base, self.weight = base, (base.ties.weight / count).repeat(count)
        self.columns = np.empty((base.exog.shape[1] + 1, len(base.exog)))
        self.columns[0], self.columns[1:] = 1, base.exog.T
        self.events = base.observed()
        self.observed = self.events.dot(base.exog)

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        log_risk = self.base.log_risk(beta)
        if log_risk.dot(log_risk) > SAFE_LOG_RISK**2:
            return self.base.evaluate(beta)
        scaled = self.columns * np.exp(log_risk)
        sums = scaled.dot(self.share.T)
        total = sums[0]
        means = sums[1:] / total
        weighted_means = means * self.weight
        products = (scaled[1:] * (self.weight / total).dot(self.share)).dot(self.base.exog)
        return Quadratic(
            float(self.events.dot(log_risk) - self.weight.dot(np.log(total))),
            self.observed - means.dot(self.weight),
            products - weighted_means.dot(means.T),
            products.diagonal(),
        )
