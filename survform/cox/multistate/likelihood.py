"""The partial likelihood of all transitions: a sum of ordinary ones, one for each baseline.

The rows are sorted by their state, so a transition with its own baseline reads a slice of the one matrix.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.optimize.newton import Quadratic
from ...numerics.optimize.objective import Objective
from ...numerics.risk.risk_sets import ALL, ByRows, RiskSets, Rows
from ..diagnostics import residuals
from ..likelihood import small
from ..likelihood.partial import PartialLikelihood, State
from ..start import starting_values


@dataclass(frozen=True)
class Block:
    """The transitions that have one baseline."""

    likelihood: PartialLikelihood
    #: The coefficient of each of the likelihood's columns, or -1; and what was subtracted from the column.
    place: Ints
    center: Floats
    #: Each transition with its stretch of the sorted rows. The likelihood has those stretches end to end.
    members: tuple[tuple[int, slice], ...]

    def own(self, beta: Floats) -> Floats:
        """The coefficients of the likelihood's columns."""
        return np.concatenate([beta, [0.0]]).take(self.place)

    def widened(self, values: Floats, size: int) -> Floats:
        """Values whose last axis runs over the likelihood's columns, for all ``size`` coefficients."""
        result = np.zeros((*values.shape[:-1], size))
        result[..., self.place[self.place >= 0]] = values[..., self.place >= 0]
        return result

    def of_rows(self, values: Any) -> Any:
        """Values of the sorted rows, or None, for the likelihood's rows."""
        return stretches(values, [rows for _, rows in self.members])

    @cached_property
    def kernel(self) -> Any:
        """What evaluates the likelihood quickest."""
        return small.quickest(self.likelihood)


def stretches(values: Any, parts: Sequence[slice]) -> Any:
    """Stretches of an array end to end; a view if there is one, and None for None."""
    if values is None:
        return None
    return values[parts[0]] if len(parts) == 1 else np.concatenate([values[rows] for rows in parts])


def risk_sets(
    start: Floats | None, stop: Floats, event: Bools, strata: Ints | None, count: int, usable: Bools | None
) -> RiskSets:
    """The risk sets of ``count`` strata, in which only the ``usable`` rows are ever at risk."""
    sets = RiskSets.of(start, stop, event if usable is None else event & usable, strata)
    if lacking := count - len(sets.segments):
        sets = replace(sets, segments=Segments(np.pad(sets.segments.bounds, (0, lacking), "edge")))
    if usable is None:
        return sets
    return replace(sets, exit=sets.exit * usable, entry=None if sets.entry is None else sets.entry * usable)


@dataclass(frozen=True)
class JointLikelihood:
    """The sum of the blocks' likelihoods, as a function of all ``size`` coefficients."""

    blocks: tuple[Block, ...]
    size: int

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        points = [block.kernel.evaluate(block.own(beta)) for block in self.blocks]
        loglik = sum(point.loglik for point in points)
        if not np.isfinite(loglik):
            return Quadratic(np.nan, beta, np.zeros((self.size, self.size)))
        gradient, information, magnitude = zip(*(point[1:4] for point in points), strict=True)
        return Quadratic(loglik, self.total(gradient), self.total(information), self.total(magnitude))

    def total(self, parts: Iterable[Floats]) -> Floats:
        """The sum of a vector or a square matrix from each block, over all the coefficients."""
        parts = list(parts)
        # A column with no coefficient goes to a spare last place.
        total = np.zeros((self.size + 1,) * parts[0].ndim)
        for block, part in zip(self.blocks, parts, strict=True):
            total[block.place if part.ndim == 1 else (block.place[:, None], block.place)] += part
        return total[(slice(-1),) * total.ndim].copy()

    def states(self, beta: Floats) -> list[State]:
        """Each block's risks and baseline at ``beta``."""
        return [block.likelihood.state(block.own(beta)) for block in self.blocks]

    def scores(self, states: Sequence[State], n_rows: int) -> ByRows:
        """The score residuals of the sorted rows, unweighted and summed over the transitions."""
        pairs = zip(self.blocks, states, strict=True)
        return self.by_row([residuals.score(block.likelihood, state) for block, state in pairs], n_rows)

    def by_row(self, parts: Sequence[ByRows], n_rows: int) -> ByRows:
        """From the values of each block's rows and columns, their sums for sorted rows and all coefficients."""

        def of_rows(rows: Rows) -> Floats:
            places = np.arange(*rows.indices(n_rows)) if isinstance(rows, slice) else rows
            result = np.zeros((self.size + 1, len(places)))
            for block, part in zip(self.blocks, parts, strict=True):
                done = 0
                for _, stretch in block.members:
                    shift, done = done - stretch.start, done + stretch.stop - stretch.start
                    if isinstance(rows, slice):
                        first, last = places.searchsorted([stretch.start, stretch.stop]).tolist()
                        shift += rows.indices(n_rows)[0]
                        if first < last:
                            result[block.place, first:last] += part(slice(first + shift, last + shift)).T
                    else:
                        inside = np.flatnonzero((places >= stretch.start) & (places < stretch.stop))
                        result[block.place[:, None], inside] += part(places.take(inside) + shift).T
            return result[:-1].T

        return of_rows

    def keeping(self, kept: Bools) -> Self:
        """The likelihood with only the ``kept`` coefficients."""
        renumbered = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        blocks = tuple(replace(block, place=renumbered[block.place]) for block in self.blocks)
        return replace(self, blocks=blocks, size=int(kept.sum()))

    def reweighted(self, factor: Floats) -> Self:
        """The likelihood with a factor on the weight of each sorted row."""
        blocks = (replace(b, likelihood=b.likelihood.reweighted(b.of_rows(factor))) for b in self.blocks)
        return replace(self, blocks=tuple(blocks))

    def guess(self) -> Floats:
        """`starting_values`, for the blocks that use all their columns and share none."""
        start = np.zeros(self.size)
        users = np.bincount(np.concatenate([block.place + 1 for block in self.blocks]), minlength=1)
        for block in self.blocks:
            if (block.place >= 0).all() and (users[block.place + 1] == 1).all():
                likelihood = block.likelihood
                start[block.place] = starting_values(likelihood, Objective(likelihood, unit=likelihood.unit))
        return start


class BlockSteps:
    """The steps of a block's baseline, and how each row moves their logs.

    Under Efron's rule the risk set shrinks within a step by all the rows that are ``leaving`` then, whatever their
    transition. Otherwise exp(−H) would leave too many behind, by as much as under Breslow's. Without ``leaving``
    the steps are Breslow's, whatever rule gave the coefficients.
    """

    def __init__(self, block: Block, beta: Floats, leaving: Bools | None) -> None:
        self.block, self.sets, self.events = block, block.likelihood.sets, block.likelihood.ties.weight
        self._all = block.likelihood
        if leaving is not None:
            self._all = replace(self._all, sets=replace(self.sets, event=leaving))
        elif self._all.efron:
            self._all = replace(self._all, efron=False)
        self.state = self._all.state(block.own(beta))
        terms, moves = self.state.terms, self._all.ties.weight
        self.hazard, spent = terms.hazard * self.events / moves, terms.hazard * terms.total
        square, cross, _ = terms.squares()
        #: A unit of risk in the risk set takes 1 / ``total`` from the log of the step.
        self.total = terms.total * spent / square
        #: The variance of the log of each step if the rows are independent.
        self.variance = 1 / self.events - 1 / moves + square / spent**2
        self._spared = 0 * spent if cross is None else cross / spent / terms.total

    @cached_property
    def own(self) -> Floats:
        """What a unit of each row's weight adds, by its own event, to the log of the step at which it leaves."""
        spared = self._all.sets.at_event(self._spared)(ALL) * self.state.risk
        return self.sets.at_event(1 / self.events)(ALL) + spared

    def means(self) -> Floats:
        """Minus the derivatives of each log step by the coefficients of the block's columns."""
        drift = residuals.risk_set_means(self._all, self.state).hazard
        return drift / self.state.terms.hazard[:, None] + self.block.center
