"""The information on the groups' effects, without a column for each group.

That block is diag(c) − M, with c the groups' expected events and M the sum over events of the outer product of
the groups' shares of the risk set. A product with it is exact, by group sums and running sums. Its inverse's
diagonal and its determinant come from a factor F with M = F′F, which for large data pools neighbouring times.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...numerics.arrays.grouped import group_sums, padded_cumsum, ranks
from ...numerics.arrays.linear import scale_rows
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Floats, Ints
from ...numerics.risk.risk_sets import ALL
from ..diagnostics.residuals import risk_set_means
from ..likelihood.partial import PartialLikelihood, State
from ..likelihood.small import SmallLikelihood

#: The multiplications that a factorisation may cost: if it is then exact, and otherwise.
EXACT_COST, POOLED_COST = 2e8, 1e7
#: The most numbers in F, and in an F that must give many strata a row each.
_CELLS, _MOST_CELLS = 2e6, 1e7


@dataclass(frozen=True, eq=False)
class GroupedLikelihood:
    """A partial likelihood whose rows lie in ``count`` groups."""

    base: PartialLikelihood
    codes: Ints
    count: int
    #: What evaluates ``base`` quickest.
    kernel: Any

    def sums(self, values: Floats) -> Floats:
        """The sums of the rows' values by group."""
        return group_sums(self.codes, values, self.count)

    @cached_property
    def events(self) -> Floats:
        """Each group's weighted events."""
        return self.sums(self.base.observed())

    @cached_property
    def bins(self) -> Ints | None:
        """The positions at which the event times are cut for pooling; None if F can afford a row for each."""
        rows = len(self.base.sets.time) * (1 + self.base.ties.efron)
        cells = rows * self.count
        if rows <= 32 or (cells <= _CELLS and cells * min(rows, self.count) <= EXACT_COST):
            return None
        size = max(math.sqrt(POOLED_COST / self.count), min(POOLED_COST / self.count**2, 500), 16)
        for_strata = min(8 * len(self.base.sets.segments), math.sqrt(EXACT_COST / self.count))
        return self.cuts(int(max(size, for_strata)), self.keeps_strata)

    @property
    def keeps_strata(self) -> bool:
        """Whether F can afford rows of its own for each stratum."""
        strata = len(self.base.sets.segments)
        return strata * self.count <= _MOST_CELLS and min(strata, self.count) <= 1500

    def cuts(self, size: int, at_strata: bool) -> Ints:
        """Cuts of the event times into about ``size`` bins, which are finer where few rows are at risk."""
        sets, bounds = self.base.sets, self.base.sets.segments.bounds
        if len(sets.time) < 2 * size:
            return np.arange(len(sets.time) + 1)
        at_risk = sets.totals(self.base.weighted(np.ones(len(self.codes))))
        passed = padded_cumsum(self.base.ties.weight * at_risk**-0.85)
        inner = passed.searchsorted(np.linspace(0, passed[-1], size + 1)[1:-1])
        return np.union1d(inner, bounds if at_strata else bounds[[0, -1]])


@dataclass(frozen=True, eq=False)
class GroupInformation:
    """The unpenalised information at one ``log_risk`` for each row, which leaves the offset out."""

    groups: GroupedLikelihood
    log_risk: Floats

    @cached_property
    def state(self) -> State:
        """The risks and the baseline."""
        return self.groups.base.state_at(self.log_risk)

    @cached_property
    def _fitted(self) -> tuple[float, Floats]:
        kernel, exposure = self.groups.kernel, self.groups.base.exposure
        if isinstance(kernel, SmallLikelihood) and (found := kernel.expected_at(self.log_risk)):
            return found
        terms = self.state.terms
        return self.state.loglik, self.state.weighted_risk * exposure(terms.hazard, terms.correction)(ALL)

    @property
    def loglik(self) -> float:
        """The partial likelihood."""
        return self._fitted[0]

    @property
    def row_expected(self) -> Floats:
        """Each row's weighted expected events."""
        return self._fitted[1]

    @cached_property
    def expected(self) -> Floats:
        """c."""
        return self.groups.sums(self.row_expected)

    @cached_property
    def fixed(self) -> tuple[Floats, Floats]:
        """The block of the coefficients, and the size against which its round-off is judged."""
        _, products, mean_products = self.groups.base.derivatives(self.state)
        return products - mean_products, products.diagonal()

    @cached_property
    def cross(self) -> Floats:
        """The block of the groups by the coefficients."""
        return self.against(self.groups.base.exog)

    def against(self, columns: Floats, time_weights: Floats | float = 1.0) -> Floats:
        """The information between the groups and any ``columns`` of the rows, with a weight on each event time."""
        base, state = self.groups.base, self.state
        if not columns.shape[1]:
            return np.zeros((self.groups.count, 0))
        means = risk_set_means(base.with_columns(columns), state)
        parts: list[Any] = [state.terms.hazard, state.terms.correction, *means[1:]]
        parts = [None if part is None else (part.T * time_weights).T for part in parts]
        own, met = base.exposure(*parts[:2])(ALL), base.exposure(*parts[2:])(ALL)
        return self.groups.sums(scale_rows(scale_rows(columns, own) - met, state.weighted_risk))

    def _by_cell(self, slot: Ints, values: Floats, slots: int) -> Floats:
        count = self.groups.count
        return group_sums(slot * count + self.groups.codes, values, slots * count).reshape(slots, count)

    @cached_property
    def factor(self) -> Floats:
        """F, with a column for each group."""
        if (bins := self.groups.bins) is not None:
            expected = self.binned(bins)
            return expected / np.sqrt(expected.sum(axis=1, keepdims=True) + 1e-300)
        sets, risk = self.groups.base.sets, self.state.weighted_risk
        total, _, _, square, cross, inner = self.state.terms.at(ALL)
        change = self._by_cell(sets.exit, risk, len(total) + 1)
        if sets.entry is not None:
            change -= self._by_cell(sets.entry, risk, len(total) + 1)
        shares = sets.segments.accumulate(change[1:], reverse=True) / total
        if cross is None:
            return shares * np.sqrt(square)
        failed, slope = self._by_cell(sets.event_slot, risk, len(total) + 1)[1:] / total, cross / square
        rest = (failed * np.sqrt(np.abs(inner - slope * cross)))[self.groups.base.ties.tied]
        return np.vstack([(shares - slope * failed) * np.sqrt(square), rest])

    @cached_property
    def gram(self) -> Floats:
        """M = F′F."""
        return self.factor.T @ self.factor

    def binned(self, cuts: Ints) -> Floats:
        """Each group's expected events between the ``cuts`` of the event times, as (bins, groups)."""
        sets, risk, terms = self.groups.base.sets, self.state.weighted_risk, self.state.terms
        passed, size = padded_cumsum(terms.hazard), len(cuts) - 1
        bin_of = np.append(0, np.arange(size).repeat(np.diff(cuts)))
        within, widths = passed - passed[cuts[bin_of]], np.diff(passed[cuts])[:, None]

        def up_to(position: Ints, spared: Floats | float) -> Floats:
            slot = bin_of.take(position)
            found = self._by_cell(slot, risk * (within.take(position) - spared), size)
            found[:-1] += self._by_cell(slot, risk, size)[:0:-1].cumsum(axis=0)[::-1] * widths[:-1]
            return found

        found = up_to(sets.exit, 0.0 if terms.correction is None else sets.at_event(terms.correction)(ALL))
        if sets.entry is not None or len(sets.segments) > 1:
            found -= up_to(sets.first_time(), 0.0)
        return np.maximum(found, 0)

    @cached_property
    def diagonal(self) -> Floats:
        """The exact diagonal of the groups' block. Between its rows' comings and goings a group's risk is level."""
        sets, risk, terms = self.groups.base.sets, self.state.weighted_risk, self.state.terms
        size, codes = len(sets.time) + 1, np.tile(self.groups.codes, 2)
        keys, key = ranks(codes * size + np.append(sets.exit, sets.first_time()))
        group, position = np.divmod(keys, size)
        chains = Segments(group.searchsorted(np.arange(self.groups.count + 1)))
        held = chains.accumulate(group_sums(key, np.append(risk, -risk)), reverse=True)
        square, cross, inner = terms.squares()
        passed = padded_cumsum(square / terms.total**2).take(position)
        lost = held**2 * np.diff(passed, prepend=0) * (np.diff(group, prepend=-1) == 0)
        if cross is not None:
            failed, time = group_sums(key[: len(risk)], risk * sets.event, len(keys)), position - 1
            lost += failed * (failed * inner[time] - 2 * held * cross[time]) / terms.total[time] ** 2
        return self.expected - group_sums(group, lost)


class GroupBlock:
    """The groups' block with the penalty's ``curvature`` added, factorised. If ``sparse``, only its diagonal."""

    def __init__(self, information: GroupInformation, curvature: Floats, sparse: bool = False) -> None:
        self.information, self.curvature = information, curvature
        self.exact = sparse or information.groups.bins is None
        self.diagonal = curvature + (information.diagonal if sparse else information.expected)
        self.scale = self.diagonal**-0.5
        factor = np.zeros((0, len(curvature))) if sparse else information.factor
        #: Whether the groups are the fewer; otherwise Woodbury's identity works on the side of the times.
        self.direct = len(factor) >= len(curvature)
        if self.direct:
            gram = information.gram * self.scale * self.scale[:, None]
        else:
            self.factor = factor * self.scale
            gram = self.factor @ self.factor.T
        self.core = np.eye(len(gram)) - gram
        self.inverse = np.linalg.inv(self.core)

    def roughly(self, values: Floats) -> Floats:
        """The inverse by F, times a vector or a matrix."""
        scaled = (values.T * self.scale).T
        if self.direct:
            return ((self.inverse @ scaled).T * self.scale).T
        return ((scaled + self.factor.T @ (self.inverse @ (self.factor @ scaled))).T * self.scale).T

    def solve(self, columns: Floats) -> Floats:
        """The exact inverse times ``columns``, by conjugate gradients, for which `roughly` leaves few steps."""
        direction = self.roughly(columns)
        if self.exact:
            return direction
        found, rest, codes = np.zeros_like(columns), columns, self.information.groups.codes
        size = first = (rest * direction).sum(axis=0) + 1e-300
        for _ in range(500):
            moved = self.information.against(direction.take(codes, axis=0))
            moved += scale_rows(direction, self.curvature)
            length = size / ((direction * moved).sum(axis=0) + 1e-300)
            found, rest = found + length * direction, rest - length * moved
            turn = self.roughly(rest)
            size, before = (rest * turn).sum(axis=0) + 1e-300, size
            if (size <= 1e-13 * first + 1e-299).all():
                break
            direction = turn + size / before * direction
        return found + turn

    @cached_property
    def variances(self) -> Floats:
        """The inverse's diagonal."""
        if self.direct:
            return self.inverse.diagonal() / self.diagonal
        return (1 + ((self.inverse @ self.factor) * self.factor).sum(axis=0)) / self.diagonal

    @property
    def log_determinants(self) -> tuple[float, float]:
        """The log determinant in two parts: of the diagonal over the penalty's curvature, and the baselines' part."""
        return float(np.log(self.diagonal / self.curvature).sum()), float(np.linalg.slogdet(self.core)[1])
