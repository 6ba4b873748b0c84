"""Cox's partial likelihood with its gradient and information, on arrays."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays.blocks import map_blocks, meanwhile, row_blocks, sum_blocks
from ...numerics.arrays.grouped import SPARSE_FROM, group_sums
from ...numerics.arrays.linear import linear_predictor, weighted_gram
from ...numerics.arrays.sparse_rows import SparseRows
from ...numerics.arrays.types import Bools, Floats, Ints, locked
from ...numerics.optimize.newton import Quadratic
from ...numerics.risk.risk_sets import ALL, ByRows, RiskSets, Rows
from ...numerics.risk.sweep import TimeSums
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

    def observed(self, rows: Rows = ALL) -> Floats:
        """Each row's weight if it is an event, and 0 otherwise."""
        return self.weighted(self.sets.event[rows].astype(float), rows)

    def weighted(self, values: Floats, rows: Rows = ALL) -> Floats:
        """``values`` (..., n) times the rows' weights."""
        return values if self.weights is None else values * self.weights[rows]

    @property
    def unit(self) -> float:
        """The rows' mean weight."""
        return 1.0 if self.weights is None else float(self.weights.mean())

    @property
    def sparse(self) -> bool:
        """Whether ``exog`` is a `SparseRows`."""
        exog: object = self.exog
        return isinstance(exog, SparseRows)

    @cached_property
    def ties(self) -> Ties:
        """The events at each time."""
        count = np.bincount(self.sets.exit.compress(self.sets.event), minlength=len(self.sets.time) + 1)[1:]
        weight = count.astype(float) if self.weights is None else self.sets.event_totals(self.weights)
        return Ties(count, weight, self.efron and bool(count.max() > 1))

    @cached_property
    def _blocks(self) -> list[slice]:
        return row_blocks(*self.exog.shape)

    def log_risk(self, beta: Floats, rows: slice = slice(None)) -> Floats:
        """xβ + offset."""
        exog: Any = self.exog
        values = exog[rows] @ beta if isinstance(exog, np.ndarray) else exog.times(beta, rows)
        return values if self.offset is None else values + self.offset[rows]

    def ranking(self, beta: Floats) -> Floats:
        """xβ + offset, with equal rows giving equal bits."""
        if self.sparse:
            return self.log_risk(beta)
        parts = map_blocks(lambda rows: linear_predictor(self.exog[rows], beta), self._blocks)
        return np.concatenate(parts) if self.offset is None else np.concatenate(parts) + self.offset

    def risks(self, beta: Floats, shift: Floats | None = None) -> tuple[Floats, float, bool]:
        """exp(xβ + offset − shift), the weighted sum of the events' log-risks, and whether any is out of range.

        A ``shift`` for each stratum leaves the likelihood as it is.
        """
        risk = np.empty(len(self.exog))
        counted, stratum = (None, None) if shift is None else self._in_risk_sets

        def fill(rows: slice) -> tuple[Any, Any]:
            log_risk = self.log_risk(beta, rows)
            if shift is not None and counted is not None and stratum is not None:
                log_risk = np.where(counted[rows], log_risk - shift.take(stratum[rows]), 0.0)
            extreme = max(log_risk.max(), -log_risk.min()) > SAFE_LOG_RISK
            np.exp(np.minimum(log_risk, SAFE_LOG_RISK) if extreme else log_risk, out=risk[rows])
            return self.observed(rows).dot(log_risk), int(extreme)

        reward, extreme = sum_blocks(fill, row_blocks(len(risk), 4))
        return risk, float(reward), bool(extreme)

    @cached_property
    def _in_risk_sets(self) -> tuple[Bools, Ints]:
        return self.sets.accrued(np.ones(len(self.sets.time)))(ALL) > 0, self.sets.stratum()

    def highest(self, beta: Floats) -> Floats:
        """Each stratum's greatest log-risk among the rows that are ever at risk; −inf if there are none."""
        counted, stratum = self._in_risk_sets
        highest = np.full(len(self.sets.segments), -np.inf)
        np.maximum.at(highest, stratum[counted], self.log_risk(beta)[counted])
        return highest

    def state(self, beta: Floats) -> State:
        """The risks, the baseline hazard and the log-likelihood at ``beta``."""
        risk, reward, extreme = self.risks(beta)
        shift = safe_shift(self.highest(beta)) if extreme else None
        if extreme:
            risk, reward, _ = self.risks(beta, shift)
        weighted = self.weighted(risk)
        terms = self.ties.terms(self.sets.totals(weighted), self._failing(weighted))
        return State(risk, weighted, 0.0 if shift is None else shift, terms, reward - terms.log_total)

    @cached_property
    def _rare_ties(self) -> Ints | None:
        """The rows that fail at a tied time, if they are few among many."""
        count, sets = self.ties.count, self.sets
        if len(sets.exit) < SPARSE_FROM or 16 * (count.sum() - len(count)) > len(sets.exit):
            return None
        return np.flatnonzero(sets.event & np.append(False, count > 1).take(sets.exit))

    def _failing(self, risk: Floats) -> Floats | None:
        """At each tied time, the risk of the rows that fail, if Efron's rule needs it."""
        if not self.ties.efron:
            return None
        if (rows := self._rare_ties) is None:
            return self.sets.event_totals(risk)
        return group_sums(self.sets.exit.take(rows) - 1, risk.take(rows), len(self.sets.time))

    def state_at(self, log_risk: Floats) -> State:
        """The `state` with these log-risks, to which the offset is added, in place of xβ."""
        offset = log_risk if self.offset is None else log_risk + self.offset
        return self._with(exog=np.empty((len(log_risk), 0)), offset=offset).state(np.empty(0))

    def with_columns(self, exog: Floats) -> "PartialLikelihood":
        """The likelihood of the same rows with other covariates."""
        return self._with(exog=exog, _sweep=self._sweep)

    def _with(self, **parts: Any) -> "PartialLikelihood":
        """A copy that keeps what has been worked out from the times."""
        other = PartialLikelihood(self.sets, self.exog, self.weights, self.offset, self.efron)
        vars(other).update(parts, ties=self.ties)
        return other

    def exposure(self, hazard: Floats, correction: Floats | None) -> ByRows:
        """For each row, the sum of ``hazard`` while it is at risk, less the ``correction`` at its own event."""
        accrued = self.sets.accrued(hazard)
        if correction is None:
            return accrued
        spared = self.sets.at_event(correction)
        return lambda rows: accrued(rows) - spared(rows)

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        return self._quadratic(self.state(beta)) if beta.any() else self._at_zero

    @cached_property
    def _at_zero(self) -> Quadratic:
        """Where a fit may start, and what its global tests compare it with."""
        return self._quadratic(self.state_at(np.broadcast_to(0.0, len(self.exog))))

    def _quadratic(self, state: State) -> Quadratic:
        if not math.isfinite(state.loglik):
            return Quadratic(math.nan, np.zeros(width := self.exog.shape[1]), np.zeros((width, width)))
        gradient, products, mean_products = self.derivatives(state)
        return Quadratic(
            state.loglik, locked(gradient), locked(products - mean_products), products.diagonal()
        )

    def slope(self, beta: Floats) -> tuple[float, Floats]:
        """The log-likelihood and the gradient alone."""
        return self.slope_of(self.state(beta))

    def slope_of(self, state: State) -> tuple[float, Floats]:
        """The `slope` where the ``state`` is known."""
        exposure = self.exposure(state.terms.hazard, state.terms.correction)

        def gradient(rows: slice) -> tuple[Floats]:
            return ((self.observed(rows) - exposure(rows) * state.weighted_risk[rows]).dot(self.exog[rows]),)

        return state.loglik, sum_blocks(gradient, row_blocks(len(self.exog), 4))[0]

    def is_negligible(self, step: Floats, tol: float) -> bool:
        """Whether a step changes no log-risk, and so no variance's logarithm, by more than about 10 ``tol``."""
        changes = map_blocks(lambda rows: np.abs(self.exog[rows] @ step).max(), row_blocks(len(self.exog), 4))
        return bool(max(changes) < 10 * tol)

    def derivatives(self, state: State, time_weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """The gradient, X′ diag(c) X and Σ x̄ x̄′, with each event time weighted by ``time_weights`` ≥ 0."""
        terms = state.terms
        gradient, products = self.row_sums(state.weighted_risk, terms.hazard, terms.correction, time_weights)
        mean_products, waiting = np.zeros_like(products), list[Callable[[], Floats]]()
        for block in self.time_sums(state):
            waiting.append(meanwhile(partial(terms.mean_products, *block, time_weights)))
            if len(waiting) > 2:
                mean_products += waiting.pop(0)()
        return gradient, products, sum((last() for last in waiting), mean_products)

    @cached_property
    def _sweep(self) -> Callable[[Floats, Floats, Floats], Iterator[TimeSums]]:
        return self.sets.sweep(self.ties.tied)

    def prepare(self) -> None:
        """Work out now what the first evaluation would from the times, while another thread is busy."""
        _ = self._sweep, self.ties.efron and self._rare_ties

    def time_sums(self, state: State) -> Iterator[TimeSums]:
        """The sums of risk × x at each event time, by blocks of times."""
        return self._sweep(self.exog, state.weighted_risk, state.terms.total)

    def sample(self, rows: Ints) -> "PartialLikelihood":
        """The likelihood of some of the rows."""
        sets = self.sets
        strata = sets.stratum()[rows] if len(sets.segments) > 1 else None
        start = None if sets.entry is None else sets.entry[rows].astype(float)
        few = RiskSets.of(start, sets.exit[rows].astype(float), sets.event[rows], strata)
        weights, offset = (None if part is None else part[rows] for part in (self.weights, self.offset))
        return PartialLikelihood(few, self.exog.take(rows, axis=0), weights, offset, self.efron)

    def reweighted(self, factor: Floats) -> "PartialLikelihood":
        """The likelihood with a factor on each row's weight. A row with a vanishing one leaves Efron's ties too."""
        sets, present = self.sets, factor > 1e-20
        # Every event time keeps an event, if only one of no weight.
        shared = np.append(0, sets.event_totals(present.astype(float))).take(sets.exit) > 0
        sets = replace(sets, event=sets.event & (present | ~shared))
        return replace(self, sets=sets, weights=self.weighted(factor))

    def row_sums(
        self, risk: Floats, hazard: Floats, correction: Floats | None, time_weights: Floats | None = None
    ) -> list[Floats]:
        """The gradient and X′ diag(c) X, from the rows' weighted risks and the baseline."""
        at_event = None
        if time_weights is not None:
            hazard, at_event = hazard * time_weights, self.sets.at_event(time_weights)
            correction = None if correction is None else correction * time_weights
        exposure = self.exposure(hazard, correction)

        def products(rows: slice) -> tuple[Floats, Floats]:
            exog, expected = self.exog[rows], exposure(rows) * risk[rows]
            observed = self.observed(rows) if at_event is None else self.weighted(at_event(rows), rows)
            return (observed - expected).dot(exog), weighted_gram(exog, np.abs(expected))

        return sum_blocks(products, self._blocks)


def safe_shift(highest: Floats) -> Floats:
    """What brings each stratum's ``highest`` log-risk to the top of the safe range."""
    return np.where(np.isfinite(highest), highest - SAFE_LOG_RISK, 0.0)
