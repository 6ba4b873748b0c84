"""The partial likelihood when most columns are levels of factors, in a time that grows as rows × levels.

Let row t of D be the sum of risk × x over the rows that leave after event time t, less those that enter. The sums
over the risk sets are then S = C D, where C adds up from the last time back, and Σ a S S′ = D′ (C′ a S).
So only running sums and sparse products are needed. A shift of x changes no derivative, and is left out.
"""

import math
from typing import Any

import numpy as np

from ...numerics.arrays.blocks import map_blocks, row_blocks
from ...numerics.arrays.linear import scale_rows
from ...numerics.arrays.types import Floats, Ints
from ...numerics.optimize.newton import Quadratic
from ...numerics.risk.risk_sets import ALL
from ...numerics.risk.sweep import Sweep
from .partial import PartialLikelihood, State


class SparseLikelihood:
    """The likelihood ``base``, whose ``exog`` is a `SparseRows`."""

    def __init__(self, base: PartialLikelihood) -> None:
        exog: Any = base.exog
        self.base, self.matrix = base, exog.matrix

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        base, sets, state = self.base, self.base.sets, self.base.state(beta)
        risk, terms = state.weighted_risk, state.terms
        sweep = Sweep(sets.segments, sets.entry, sets.exit, sets.event, None)
        if not (math.isfinite(state.loglik) and sweep.suits(base.exog, risk, terms.total)):
            return base.evaluate(beta)
        expected = base.exposure(terms.hazard, terms.correction)(ALL) * risk
        products = (self.matrix.multiply(np.abs(expected)[:, None]).T @ self.matrix).toarray()
        gradient, magnitude = (base.observed() - expected) @ self.matrix, products.diagonal().copy()
        return Quadratic(state.loglik, gradient, products - self._mean_products(state), magnitude)

    def _by_time(self, slot: Ints, risk: Floats) -> Any:
        """Columns × event times: the sums of risk × x over the rows in each ``slot`` from 1."""
        from scipy.sparse import csr_array

        shape = (len(slot), len(self.base.sets.time) + 1)
        return self.matrix.T.tocsr() @ csr_array((risk, slot, np.arange(len(slot) + 1)), shape)[:, 1:]

    def _mean_products(self, state: State) -> Floats:
        """Σ x̄ x̄′ over the events, as in `TimeTerms.mean_products`."""
        sets, risk, terms = self.base.sets, state.weighted_risk, state.terms
        change, scale = self._by_time(sets.exit, risk), 1 / terms.total
        if sets.entry is not None:
            change = change - self._by_time(sets.entry, risk)
        square, cross, inner = terms.squares()
        failed = None if cross is None else self._by_time(sets.event_slot, risk)
        result = np.zeros((change.shape[0],) * 2)

        def fill(block: slice) -> None:
            """These columns from the diagonal down, and their mirror image."""
            later, sums = slice(block.start, None), change[block].T.toarray(order="C")
            means = scale_rows(sets.segments.accumulate(sums, reverse=True), scale)
            pull = scale_rows(means, square * scale)
            if failed is not None:
                own = scale_rows(failed[block].T.toarray(order="C"), scale)
                pull -= scale_rows(own, cross * scale)
                spared = scale_rows(own, inner * scale) - scale_rows(means, cross * scale)
                result[later, block] = failed[later] @ spared
            result[later, block] += change[later] @ sets.segments.accumulate(pull)
            result[block, block.stop :] = result[block.stop :, block].T

        map_blocks(fill, row_blocks(len(result), min(len(scale), 2**14)))
        return result
