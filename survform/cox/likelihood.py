"""Cox's partial likelihood with its gradient and information, on arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.blocks import map_blocks, row_blocks, sum_blocks
from ..numerics.linear import linear_predictor, weighted_gram
from ..numerics.newton import Evaluation
from ..numerics.risk_sets import RiskSets
from .ties import Ties, TimeTerms

#: Log-risks further than this from zero are shifted, so that their exponentials neither overflow nor vanish.
SAFE_LOG_RISK = 200.0


class State(NamedTuple):
    """The model at one β."""

    #: exp(xβ + offset − shift) for each row, and the same times its weight.
    risk: Floats
    weighted_risk: Floats
    #: What was subtracted from the log-risks of each stratum.
    shift: Floats | float
    terms: TimeTerms
    loglik: float


@dataclass(frozen=True)
class PartialLikelihood:
    """The partial likelihood of rows with covariates ``exog`` (n, p), in row-major order and centred.

    With c the rows' weighted expected events and x̄ the risk set's mean at an event, the gradient is
    X′(w·event − c) and the information is X′ diag(c) X − Σ x̄ x̄′. No p × p matrix is made per row or time.
    """

    sets: RiskSets
    exog: Floats
    weights: Floats | None
    offset: Floats | None
    efron: bool

    @cached_property
    def observed(self) -> Floats:
        """Each row's weight if it is an event, and 0 otherwise."""
        return self.sets.event.astype(float) if self.weights is None else self.weights * self.sets.event

    @cached_property
    def ties(self) -> Ties:
        """The events at each time."""
        count = np.bincount(self.sets.event_slot, minlength=len(self.sets.time) + 1)[1:]
        weight = count.astype(float) if self.weights is None else self.sets.event_totals(self.weights)
        return Ties(count, weight, self.efron and bool(count.max() > 1))

    @cached_property
    def _blocks(self) -> list[slice]:
        return row_blocks(*self.exog.shape)

    def log_risk(self, beta: Floats, rows: slice = slice(None)) -> Floats:
        """xβ + offset."""
        values = self.exog[rows] @ beta
        return values if self.offset is None else values + self.offset[rows]

    def ranking(self, beta: Floats) -> Floats:
        """xβ + offset, with equal rows giving equal bits."""
        values = np.concatenate(
            map_blocks(lambda rows: linear_predictor(self.exog[rows], beta), self._blocks)
        )
        return values if self.offset is None else values + self.offset

    def risks(self, beta: Floats) -> tuple[Floats, float, bool]:
        """exp(xβ + offset), the weighted sum of the events' log-risks, and whether any is out of range."""
        risk = np.empty(len(self.exog))

        def fill(rows: slice) -> tuple[Any, Any]:
            log_risk = self.log_risk(beta, rows)
            np.exp(np.minimum(log_risk, SAFE_LOG_RISK), out=risk[rows])
            return self.observed[rows] @ log_risk, np.abs(log_risk).max() > SAFE_LOG_RISK

        reward, extreme = sum_blocks(fill, row_blocks(len(risk), 4))
        return risk, float(reward), bool(extreme)

    def weighted(self, values: Floats) -> Floats:
        """``values`` (..., n) times the rows' weights."""
        return values if self.weights is None else values * self.weights

    def state(self, beta: Floats) -> State:
        """The risks, the baseline hazard and the log-likelihood at ``beta``."""
        risk, reward, extreme = self.risks(beta)
        shift: Floats | float = 0.0
        if extreme:
            log_risk, shift = self._within_range(self.log_risk(beta))
            reward, risk = float(self.observed @ log_risk), np.exp(log_risk)
        weighted = self.weighted(risk)
        failing = self.sets.event_totals(weighted) if self.ties.efron else None
        terms = self.ties.terms(self.sets.totals(weighted), failing)
        return State(risk, weighted, shift, terms, reward - terms.log_total)

    def _within_range(self, log_risk: Floats) -> tuple[Floats, Floats]:
        """Extreme log-risks moved by a constant per stratum, which leaves the likelihood as it is."""
        sets = self.sets
        counted = sets.accrued(np.ones(len(sets.time))) > 0
        stratum = sets.stratum()
        highest = np.full(len(sets.segments), -np.inf)
        np.maximum.at(highest, stratum[counted], log_risk[counted])
        shift = np.where(np.isfinite(highest), highest - SAFE_LOG_RISK, 0.0)
        return np.where(counted, log_risk - shift.take(stratum), 0.0), shift

    def exposure(self, hazard: Floats, relief: Floats | None) -> Floats:
        """For each row, the sum of ``hazard`` while it is at risk, less the ``relief`` at its own event."""
        total = self.sets.accrued(hazard)
        if relief is not None:
            total -= self.sets.at_event(relief)
        return total

    def evaluate(self, beta: Floats) -> Evaluation:
        """The log-likelihood, gradient and information at ``beta``."""
        state = self.state(beta)
        gradient, products, mean_products = self.derivatives(state)
        return Evaluation(state.loglik, gradient, products - mean_products, products.diagonal())

    def derivatives(self, state: State, emphasis: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """The gradient, X′ diag(c) X and Σ x̄ x̄′, with each event time weighted by ``emphasis`` ≥ 0."""
        terms, observed = state.terms, self.observed
        hazard, relief = terms.hazard, terms.relief
        if emphasis is not None:
            hazard, relief = hazard * emphasis, None if relief is None else relief * emphasis
            observed = observed * self.sets.at_event(emphasis)
        gradient, products = self.row_sums(observed, state.weighted_risk, hazard, relief)
        mean_products = np.zeros_like(products)
        for block in self.sets.sweep(self.exog, state.weighted_risk, terms.total, self.ties.efron):
            mean_products += terms.mean_products(*block, emphasis)
        return gradient, products, mean_products

    def row_sums(self, observed: Floats, risk: Floats, hazard: Floats, relief: Floats | None) -> list[Floats]:
        """The gradient and X′ diag(c) X, from the rows' weighted events and risks and the baseline."""
        expected = self.exposure(hazard, relief)

        def products(rows: slice) -> tuple[Floats, Floats]:
            exog, weights = self.exog[rows], expected[rows] * risk[rows]
            return (observed[rows] - weights) @ exog, weighted_gram(exog, np.abs(weights))

        return sum_blocks(products, self._blocks)
