"""The variance of the baseline hazard, step by step."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...numerics.arrays.blocks import map_blocks, row_blocks
from ...numerics.arrays.grouped import group_sums, spans
from ...numerics.arrays.types import Floats, Ints
from ...numerics.inference.covariance import finite_part
from ..diagnostics.residuals import risk_set_means
from ..fitted_rows import FittedRows
from .influence import Influence


class BaselineVariance:
    """What the bands of a fit's curves need. ``plain`` takes the rows for independent, as R does."""

    def __init__(self, fit: FittedRows, plain: bool) -> None:
        self.fit, self.plain = fit, plain
        #: The coefficients' covariance, without the variance of an infinite estimate.
        self.covariance = finite_part(fit.record.covariance)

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
            return self.fit.spread(terms.square / terms.total**2)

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
        drift = risk_set_means(self.fit.likelihood, self.fit.state).hazard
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
