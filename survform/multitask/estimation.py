"""Solving a problem, wherever its rows lie, and the record of what was found."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..errors import ConvergenceWarning, listed, warn
from ..numerics.arrays import Floats
from ..numerics.blocks import map_blocks, row_blocks
from .interval_curves import mean_risk
from .intervals import Intervals
from .kernel import with_ones
from .likelihood import conditional, log_weights
from .linear import LinearFit
from .options import Options
from .problem import Plan, Problem
from .restarts import best_fit


@dataclass(frozen=True)
class MTLRRecord:
    """What a fit found. ``weights`` apply to 1 and (x − centre) / scale; a constant column's scale is ∞."""

    intervals: Intervals
    weights: Floats
    centre: Floats
    scale: Floats
    quartiles: Floats
    C1: float
    smooth: float
    normalize: bool
    partial_credit: bool
    candidates: Floats
    validation_losses: Floats
    llf: float
    iterations: int
    converged: bool

    def risks(self, columns: Floats) -> Floats:
        """The risk scores of covariates (columns × rows)."""
        coefficients = log_weights(self.weights)

        def block(rows: slice) -> Floats:
            x = np.ascontiguousarray(with_ones(columns[:, rows], self.centre, self.scale).T)
            # Unlike BLAS, einsum gives equal rows equal bits, so that a concordance sees their tie.
            logits = np.einsum("ij,kj->ik", x, coefficients)
            return mean_risk(self.intervals, conditional(logits.T)[1].T)

        return np.concatenate(map_blocks(block, row_blocks(columns.shape[1], len(coefficients))))


def estimate(
    plan: Plan, problem: Problem, options: Options, losses: Floats, weight_unit: float, names: Sequence[str]
) -> MTLRRecord:
    """Fit with the candidate of least ``losses``; the rows' weights were divided by ``weight_unit``."""
    C1 = options.candidates[losses.argmin()]
    solver, fit = best_fit(problem, C1, options.smooth)
    runaway = [] if C1 else list(compress(names, solver.runaway(options.smooth)))
    _report(fit, C1, runaway)
    return MTLRRecord(
        intervals=plan.intervals,
        weights=fit.weights,
        centre=plan.moments.mean,
        scale=plan.scale,
        quartiles=plan.quartiles,
        C1=C1,
        smooth=options.smooth,
        normalize=options.normalize,
        partial_credit=plan.partial_credit,
        candidates=np.array(options.candidates),
        validation_losses=losses,
        llf=fit.loglik * weight_unit,
        iterations=fit.iterations,
        converged=fit.converged and not runaway,
    )


def _report(fit: LinearFit, C1: float, runaway: list[str]) -> None:
    if runaway:
        warn(
            f"With C1=0 the likelihood keeps rising as the weights of {listed(runaway)} grow, so they are "
            "infinite. Often a group has no event in some interval. Give C1 above 0.",
            ConvergenceWarning,
        )
    elif not fit.converged:
        warn(
            f"MTLR did not converge in {fit.iterations} iterations with C1={C1:g}. Raise C1 or use fewer "
            "time points, and look for extreme values in the covariates.",
            ConvergenceWarning,
        )
