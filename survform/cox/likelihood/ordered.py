"""A partition's share of the partial likelihood; see `partitioned.ordering` for its own times and the shared steps."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays.blocks import row_blocks, sum_blocks
from ...numerics.arrays.linear import add_to_rows, weighted_gram
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.risk.risk_sets import ALL
from ...numerics.risk.sweep import TimeSums
from ...partitioned.ordering import OrderedRows
from ..diagnostics.residuals import Means, means_from, score_from
from .partial import SAFE_LOG_RISK, PartialLikelihood
from .ties import TimeTerms


class Point(NamedTuple):
    """What every partition is told: β, which steps have events and ties, and a ``shift`` of each stratum's log-risks.

    After the first pass it has the sums of the risk, and of risk × x, over the rows at risk throughout each step.
    """

    beta: Floats
    efron: bool
    has_event: Bools
    tied: Bools | None
    shift: Floats | None = None
    total: Any = None
    sums: Any = None


class Share:
    """The rows of one partition at one `Point`."""

    def __init__(self, point: Point, rows: OrderedRows) -> None:
        self.point, self.rows = point, rows
        if not rows.prepared:
            on = partial(
                PartialLikelihood, exog=rows.exog, weights=rows.weights, offset=rows.offset, efron=point.efron
            )
            shared, own = on(rows.shared), rows.own and on(rows.own)
            event = rows.shared.event if rows.own is None else rows.shared.event | rows.own.event
            rows.prepared.update(
                likelihoods=(shared, own),
                observed=shared.weighted(event.astype(float)),
                sweeps=(rows.shared.sweep(point.tied), own and own.sets.sweep(own.ties.tied)),
            )
        self.shared, self.own = rows.prepared["likelihoods"]
        self.observed, self.sweeps = rows.prepared["observed"], rows.prepared["sweeps"]
        self.log_risk = self.shared.log_risk(point.beta)
        if point.shift is not None:
            self.log_risk = np.where(self._counted(), self.log_risk - point.shift[self._strata()], 0.0)
        self.extreme = max(self.log_risk.max(initial=0), -self.log_risk.min(initial=0)) > SAFE_LOG_RISK
        self.risk = np.exp(np.minimum(self.log_risk, SAFE_LOG_RISK) if self.extreme else self.log_risk)
        self.weighted = self.shared.weighted(self.risk)

    def _strata(self) -> Ints:
        return np.zeros(len(self.observed), np.intp) if self.rows.strata is None else self.rows.strata

    def _counted(self) -> Bools:
        """The rows that are at risk at some event time."""
        met = self.shared.sets.accrued(self.point.has_event.astype(float))(ALL)
        return (
            met if self.own is None else met + self.own.sets.accrued(np.ones(len(self.own.sets.time)))(ALL)
        ) > 0

    def highest(self) -> Floats:
        """Each stratum's greatest log-risk among those rows."""
        counted, highest = self._counted(), np.full(len(self.shared.sets.segments), -np.inf)
        np.maximum.at(highest, self._strata()[counted], self.log_risk[counted])
        return highest

    def step_sums(self, columns: bool) -> list[Any]:
        """The events' log-risks, whether any risk is out of range, and the sums at each step: in all and failing."""
        sets, risk, exog = self.shared.sets, self.weighted, self.rows.exog
        total = sets.totals(risk)
        sums = np.zeros((1 + (self.point.tied is not None), len(total), exog.shape[1] * columns))
        for times, at_risk, failed in self.sweeps[0](exog, risk, total) if len(risk) and columns else ():
            sums[0, times] = at_risk
            if failed is not None:
                sums[1, times] = failed
        return [self.observed @ self.log_risk, int(self.extreme), total, sets.event_totals(risk), sums]

    def _own_terms(self, own: PartialLikelihood) -> tuple[TimeTerms, Iterator[TimeSums]]:
        """The terms and sums at the partition's own times, with the rows that are at risk throughout the tail."""
        tail, step, risk = self.rows.tail, self.rows.step, self.weighted
        local = own.sets.totals(risk)
        total = local.copy()
        if tail is not None:
            total[tail] += self.point.total[step]

        def sweep() -> Iterator[TimeSums]:
            for block in self.sweeps[1](own.exog, risk, local):
                if tail is not None:
                    add_to_rows(
                        block.sums[max(tail.start - (block.times.start or 0), 0) :], self.point.sums[step]
                    )
                yield block

        return own.ties.terms(total, own.sets.event_totals(risk) if own.ties.efron else None), sweep()

    def _at_step(self, values: Floats) -> Floats:
        """Values at the own times, summed at the shared step that stands for them."""
        result = np.zeros((len(self.point.has_event), *values.shape[1:]))
        if self.rows.tail is not None:
            result[self.rows.step] = values[self.rows.tail].sum(axis=0)
        return result

    def own_hazard(self) -> Floats:
        """The baseline hazard at the own times."""
        return np.zeros(0) if self.own is None else self._own_terms(self.own)[0].hazard

    def own_sums(self) -> list[Any]:
        """Over the own times: Σ log(total risk), Σ x̄ x̄′, and the hazard at their step."""
        if self.own is None:
            return [0.0, 0.0, 0.0]
        terms, sweep = self._own_terms(self.own)
        return [
            terms.log_total,
            sum(terms.mean_products(*block) for block in sweep),
            self._at_step(terms.hazard),
        ]

    def own_means(self) -> list[Any]:
        """Over the own times: the hazard, and x̄ summed against it, at their step."""
        if self.own is None:
            return [0.0, 0.0]
        terms, sweep = self._own_terms(self.own)
        means = means_from(self.own.ties, terms, sweep, len(self.point.beta))
        return [self._at_step(terms.hazard), self._at_step(means.hazard)]

    def row_sums(self, hazard: Floats, correction: Floats | None) -> list[Floats]:
        """The gradient and X′ diag(c) X, given the baseline at the steps."""
        exposure, exog = self.shared.exposure(hazard, correction)(ALL), self.rows.exog
        if self.own is not None:
            terms = self._own_terms(self.own)[0]
            exposure += self.own.exposure(terms.hazard, terms.correction)(ALL)
        exposure *= self.weighted

        def products(rows: slice) -> tuple[Floats, Floats]:
            expected = exposure[rows]
            return (self.observed[rows] - expected) @ exog[rows], weighted_gram(exog[rows], np.abs(expected))

        return sum_blocks(products, row_blocks(*exog.shape))

    def scores(self, terms: TimeTerms, means: Means, copies: bool) -> tuple[Floats, Ints | None]:
        """The rows' weighted score residuals and their units. A weight may count so many independent ``copies``."""
        shares, weights = [score_from(self.shared, self.risk, terms, means)], self.rows.weights
        if self.own is not None:
            terms, sweep = self._own_terms(self.own)
            means = means_from(self.own.ties, terms, sweep, len(self.point.beta))
            shares.append(score_from(self.own, self.risk, terms, means))
        scores = np.zeros(self.rows.exog.shape)
        for rows, share in product(row_blocks(len(scores), 8 * len(self.point.beta)), shares):
            scores[rows] += share(rows)
        if weights is not None:
            scores *= (np.sqrt(weights) if copies else weights)[:, None]
        return scores, self.rows.unit
