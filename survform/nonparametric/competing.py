"""Competing risks on independent, unweighted rows, where running sums replace the matrix products."""

from functools import cached_property

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.kaplan_meier import ratio, tabulate
from .aalen_johansen import AalenJohansen
from .sample import Sample


class CompetingRisks(AalenJohansen):
    """All start in state 0, and each event ends follow-up. The jackknife is then the delta method."""

    @staticmethod
    def suits(sample: Sample) -> bool:
        """Whether the sample is of this kind."""
        assert sample.source is not None and sample.target is not None
        plain = sample.start is None and sample.weights is None and sample.clusters is None
        return plain and not sample.source.any() and np.count_nonzero(sample.target) == sample.event.sum()

    def _risk_sets(self) -> tuple[Floats, Floats]:
        table = tabulate(self.sample.grid, self.sample.event)
        n_risk, leaving = np.zeros((2, len(table.time), self.n_states))
        n_risk[:, 0], leaving[:, 0] = table.n_risk, table.hazard
        return n_risk, leaving

    @cached_property
    def probability(self) -> Floats:
        events, segments = self.events, self.events.segments
        result = np.zeros((len(events), self.n_states))
        result[:, 0] = survival = segments.accumulate(1 - events.keep(self.leaving[:, 0]), np.multiply)
        before = segments.shifted(survival, 1.0)
        for column, state in enumerate(self.transitions[:, 1]):
            result[:, state] = segments.accumulate(before * events.keep(self.hazard[:, column]))
        return result / (result @ np.ones(self.n_states))[:, None]

    def errors(self) -> tuple[Floats, Floats]:
        events, total = self.events, self.events.segments.accumulate
        inverse = ratio(np.ones(1), events.keep(self.n_risk[:, 0]))
        leaving, before = (
            events.keep(self.leaving[:, 0]),
            events.segments.shifted(self.probability[:, 0], 1.0),
        )
        greenwood = ratio(leaving * inverse, 1 - leaving)
        so_far = total(greenwood)
        variance, of_hazards = np.zeros_like(self.probability), np.empty((len(events), len(self.transitions)))
        variance[:, 0] = self.probability[:, 0] ** 2 * so_far
        for column, state in enumerate(self.transitions[:, 1]):
            hazard, risk = events.keep(self.hazard[:, column]), self.probability[:, state]
            binomial = hazard * (1 - hazard) * inverse
            # Σ {(F(t) − F)² greenwood − 2 (F(t) − F) S h / n + S² binomial}, in powers of F(t).
            shared = before * hazard * inverse
            linear = risk * greenwood + shared
            constant = total(risk * (linear + shared) + before**2 * binomial)
            variance[:, state] = constant + risk * (risk * so_far - 2 * total(linear))
            of_hazards[:, column] = total(binomial)
        variance[self.probability == 1] = 0
        return np.sqrt(np.maximum(variance, 0)), np.sqrt(of_hazards)
