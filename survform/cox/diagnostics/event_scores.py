"""What the test of proportional hazards needs of a fit, event time by event time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...formula import Sampling
from ...numerics.arrays.grouped import group_sums, one_of_each
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.risk.risk_sets import ALL
from ...surv import Surv
from . import residuals


class EventScores:
    """The scores of a fit's `FittedRows` at its T event times."""

    def __init__(self, fit: Any) -> None:
        self.fit, self.frame, self.record, self.beta = fit, fit.frame, fit.record, fit.beta
        self.dependent: bool = fit.dependent
        self.names: Sequence[str] = fit.frame.design.column_names
        self.terms: Mapping[str, Sequence[int]] = fit.frame.design.terms
        sets = fit.likelihood.sets
        #: Each event time, its number of events, and its stratum.
        self.time: Floats = sets.time
        self.count: Ints = fit.likelihood.ties.count
        self.stratum: Ints = sets.segments.codes

    def derivatives(self, time_weights: Floats) -> tuple[Floats, Floats, Floats]:
        """As `PartialLikelihood.derivatives`, at the estimate."""
        return self.fit.likelihood.derivatives(self.fit.state, time_weights)

    def profiled(self, informations: list[Floats], time_weights: Floats) -> list[Floats]:
        """The informations under the powers 0 to 2 of ``time_weights``, less what any other parameters take."""
        return informations

    def by_unit(self, functions: Iterable[Floats]) -> Iterator[Floats]:
        """For each g, given at the event times, ∫ g(t) (x − x̄(t)) dM(t) summed over each independent unit."""
        likelihood, state = self.fit.likelihood, self.fit.state
        means = residuals.risk_set_means(likelihood, state)
        for g in functions:
            scores = residuals.score_from(likelihood, state.risk, state.terms, means, g)(ALL)
            yield self.frame.sampling.unit_sums(self.fit.to_rows(likelihood.weighted(scores.T).T))

    def schoenfeld(self) -> tuple[Floats, Floats]:
        """Each event's x − x̄, and its weight."""
        rows, values = residuals.schoenfeld(self.fit.likelihood, self.fit.state)
        return values, self.fit.likelihood.observed(rows)

    def varies(self) -> Bools:
        """Strata by columns: whether the column takes more than one value."""
        strata, exog = self.fit.from_rows(self.frame.strata), self.fit.likelihood.exog
        return np.ones((1, exog.shape[1]), dtype=bool) if strata is None else varying(exog[:], strata)

    def follow_up(self) -> tuple[Surv, Bools, Sampling, Bools]:
        """The rows behind the scale of time: their times, events and weights, and those that are truly censored."""
        return self.frame.response, self.frame.response.event, self.frame.sampling, self.fit.censored()


def varying(exog: Floats, strata: Ints) -> Bools:
    """Strata by columns: whether the column takes more than one value. All strata occur."""
    return group_sums(strata, np.abs(exog - exog[one_of_each(strata)].take(strata, axis=0))) > 0
