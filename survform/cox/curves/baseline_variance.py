"""The variance of the baseline hazard: model-based or, for dependent rows, the infinitesimal jackknife.

A unit moves the hazard at an event time by a = Σ w (dN − r dH₀) / S₀ over its rows, and the coefficients by its
dfbeta D. The part of a that D explains acts as a change in a curve's derivative by β, so that it gets whichever
variance the coefficients have. The rest is uncorrelated with them, and adds its sum of squares.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...formula import Covariates, ModelFrame
from ...numerics.arrays.blocks import map_blocks, row_blocks
from ...numerics.arrays.grouped import group_sums, ranks, spans, without_cancellation
from ...numerics.arrays.linear import scale_rows
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.inference.covariance import finite_part
from ...numerics.risk.risk_sets import ALL
from ..diagnostics import residuals
from ..fitted_rows import FittedRows
from ..likelihood.subdistribution import SubdistributionSets


def held_sums(first: Ints, end: Ints, values: Floats, size: int) -> Floats:
    """At each of ``size`` positions, the sum of the rows of ``values`` whose ``first:end`` holds it."""

    def add_up(part: Floats) -> Floats:
        return (group_sums(first, part, size + 1) - group_sums(end, part, size + 1))[:size].cumsum(axis=0)

    return without_cancellation(add_up, values)


def independent_units(frame: ModelFrame) -> Ints:
    """Each row's independent unit. In a stratum that lies within one cluster, the subjects are the units."""
    sampling = frame.sampling
    subjects = np.arange(sampling.size) if sampling.id is None else sampling.id
    if sampling.cluster is None or frame.strata is None:
        return subjects if sampling.cluster is None else sampling.cluster
    cells = ranks(frame.strata.astype(np.int64) * sampling.n_units + sampling.cluster)[0]
    lone = np.bincount(cells // sampling.n_units) == 1
    return ranks(np.where(lone[frame.strata], sampling.n_units + subjects, sampling.cluster))[1]


class Influence:
    """The units' influence on the hazard at the T event times."""

    def __init__(self, fit: FittedRows) -> None:
        risk, terms, n = fit.state.risk, fit.state.terms, fit.record.n_clusters
        self.likelihood = likelihood = fit.likelihood
        self.sets, self.risk = likelihood.sets, risk
        self.units, copies = fit.from_rows(independent_units(fit.frame)), fit.from_rows(fit.copies)
        self.weights = likelihood.weighted(np.ones(len(risk)) if copies is None else copies**-0.5)
        # The hazard's derivative by a row's weight: for its event, and per unit of risk, less Efron's correction.
        self.own = terms.hazard / likelihood.ties.weight
        square, cross, _ = terms.squares()
        self.shared = square / terms.total / terms.total
        self.spared = (0 if cross is None else cross) / terms.total / terms.total
        inverse = finite_part(fit.record.model_covariance)
        self.dfbeta = dfbeta = self._by_unit(residuals.score(likelihood, fit.state)(ALL)) @ inverse
        scale = np.where(inverse.diagonal() > 0, inverse.diagonal() * likelihood.unit, np.inf) ** -0.5
        sizes, axes = np.linalg.eigh(dfbeta.T @ dfbeta * np.outer(scale, scale))
        whitening = scale[:, None] * axes[:, sizes > 1e-12] / np.sqrt(sizes[sizes > 1e-12])
        explained = self._against(dfbeta @ whitening)
        #: What to add to each step's derivative by β, (T, p).
        self.slope = explained @ whitening.T
        # The units' influences add up to zero, which costs few clusters a degree of freedom that shows.
        self.inflation = 1.0 if fit.record.t_df is None or n is None else n / (n - 1)
        #: The part of each step that the coefficients explain, in uncorrelated columns of unit variance.
        self.explained = explained * np.sqrt(self.inflation)

    @cached_property
    def crosses_strata(self) -> bool:
        """Whether some unit has rows in several strata, whose hazards are then correlated."""
        at_risk = self.sets.accrued(np.ones(len(self.own)))(ALL) > 0
        units, strata = self.units[at_risk], self.sets.stratum()[at_risk]
        return len(ranks(units * len(self.sets.segments) + strata)[0]) > len(ranks(units)[0])

    def _by_unit(self, values: Floats) -> Floats:
        return group_sums(self.units, scale_rows(values, self.weights))

    def _against(self, columns: Floats) -> Floats:
        """At each time, the sum over units of their influence times their row of ``columns``."""
        if not columns.size:
            return np.zeros((len(self.own), 0))
        values = scale_rows(columns.take(self.units, axis=0), self.weights)
        risks = scale_rows(values, self.risk)
        failing = scale_rows(self.sets.event_totals(values), self.own)
        failing += scale_rows(self.sets.event_totals(risks), self.spared)
        return failing - scale_rows(self.sets.totals(risks), self.shared)

    def of_units(self, factors: Floats) -> Floats:
        """Each unit's influence on Σ factor · dH₀ at fixed β, for each column of ``factors`` (T, k)."""
        own, shared, spared = (scale_rows(factors, each) for each in (self.own, self.shared, self.spared))
        exposure = self.likelihood.exposure(shared, spared)
        return self._by_unit(self.sets.at_event(own)(ALL) - scale_rows(exposure(ALL), self.risk))

    def variances(self, factors: Floats) -> Floats:
        """The unexplained variances of the same sums."""
        whole = self.inflation * (self.of_units(factors) ** 2).sum(axis=0)
        return np.maximum(whole - ((factors.T @ self.explained) ** 2).sum(axis=1), 0)

    def running_variance(self, counted: Bools) -> Floats:
        """The unexplained variance of each stratum's running sum of the hazards at the ``counted`` times.

        Between the times at which its rows come and go, a unit's influence is one combination of a constant and
        the running sum of ``shared``. So the sum of squares follows from the products of those combinations.
        """
        sets, size, segments = self.sets, len(self.own), self.sets.segments
        shared, first, risk = self.shared * counted, sets.first_time(), self.risk * self.weights
        rows = np.flatnonzero(sets.exit > first)
        first, last, risk = first[rows], sets.exit[rows] - 1, risk[rows]
        event = (sets.event * self.weights)[rows] * counted[last]
        own = event * (self.own[last] + self.risk[rows] * self.spared[last])
        basis = [np.ones(size), segments.accumulate(shared)]
        changes: list[tuple[Ints, Ints, list[Floats]]] = [
            (rows, first, [risk * segments.shifted(basis[1], 0.0)[first], -risk]),
            (rows, last, [own - risk * basis[1][last], risk]),
        ]
        if isinstance(sets, SubdistributionSets):
            basis.append(segments.accumulate(shared * sets.observable))
            risk = (self.risk * self.weights)[sets.competing] * sets.discount
            so_far = segments.shifted(basis[2], 0.0)[sets.resume]
            changes = [(rows, step, [*jumps, 0 * jumps[0]]) for rows, step, jumps in changes]
            changes.append((sets.competing, sets.resume, [risk * so_far, 0 * risk, -risk]))
        keys, change = ranks(np.concatenate([self.units[rows] * size + step for rows, step, _ in changes]))
        step, jumps = keys % size, np.vstack([np.column_stack(jumps) for _, _, jumps in changes])
        chains = Segments(np.flatnonzero(np.diff(keys - step + segments.codes[step], prepend=-1, append=-1)))
        held = chains.accumulate(group_sums(change, jumps))
        end = np.roll(step, -1)
        end[chains.bounds[1:] - 1] = segments.bounds[segments.codes[step[chains.bounds[:-1]]] + 1]
        whole = np.zeros(size)
        for j, k in zip(*np.triu_indices(len(basis)), strict=True):
            products = held_sums(step, end, held[:, j] * held[:, k], size)
            whole += (1 + (j != k)) * basis[j] * basis[k] * products
        explained = segments.accumulate(scale_rows(self.explained, counted.astype(float)))
        return np.maximum(self.inflation * whole - (explained**2).sum(axis=1), 0)


class BaselineVariance:
    """What the bands of a fit's curves need. ``plain`` takes the rows for independent, as R does."""

    def __init__(self, fit: FittedRows, plain: bool) -> None:
        self.fit, self.plain = fit, plain
        #: The coefficients' covariance, without the variance of an infinite estimate.
        self.covariance = fit.frame.design.reported(finite_part(fit.record.covariance))

    def slopes(self, rows: Covariates) -> Floats:
        """The derivatives of the rows' log-risks by what ``covariance`` is of."""
        return rows.exog - self.fit.center

    @cached_property
    def influence(self) -> Influence | None:
        """What gives the variance unless the rows are independent; the steps are then correlated."""
        return Influence(self.fit) if self.fit.dependent and not self.plain else None

    @cached_property
    def steps(self) -> Floats:
        """What each step adds to the variance of H₀."""
        if self.influence is not None:
            return self.steps_after(-np.inf)
        terms = self.fit.state.terms
        # Under an infinite estimate the variance can be infinite.
        with np.errstate(over="ignore", divide="ignore"):
            return self.fit.spread(terms.squares()[0] / terms.total**2)

    def steps_after(self, time: float) -> Floats:
        """What each step after ``time`` adds to the variance of H₀ − H₀(``time``)."""
        if self.influence is None:
            return self.steps
        sets = self.influence.sets
        running = self.influence.running_variance(sets.time > time)
        return self.fit.spread(running - sets.segments.shifted(running, 0.0))

    @cached_property
    def drift(self) -> Floats:
        """x̄ dH₀, for x measured from the model's ``center``: minus the step's derivative by β."""
        drift = residuals.risk_set_means(self.fit.likelihood, self.fit.state).hazard
        return self.fit.spread(drift if self.influence is None else drift - self.influence.slope)

    def of_sums(self, factors: Callable[[slice], Floats], count: int) -> Floats:
        """The variances of ``count`` sums of factor · dH₀ at fixed β; ``factors`` gives some as (sums, steps)."""

        def of_block(block: slice) -> Floats:
            if self.influence is None:
                return factors(block) ** 2 @ self.steps
            return self.influence.variances(np.ascontiguousarray(factors(block).T[self.fit.has_event]))

        return np.concatenate(map_blocks(of_block, row_blocks(count, self.fit.frame.sampling.size), "Bands"))

    def of_spans(self, step: Ints, factor: Floats, first: Ints, end: Ints) -> Floats:
        """`of_sums` over the stretches ``first:end`` of a list of steps and their factors."""
        size = len(self.fit.grid.time)

        def factors(block: slice) -> Floats:
            owner, place = spans(first[block], end[block])
            cells = owner * size + step[place]
            return group_sums(cells, factor[place], len(first[block]) * size).reshape(-1, size)

        return self.of_sums(factors, len(first))
