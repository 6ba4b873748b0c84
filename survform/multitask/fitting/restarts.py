"""Further starts for small interval-censored problems, whose loss can have several minima."""

import numpy as np

from .problem import MTLRProblem
from .solver import LinearFit, Solver, penalty_matrix

#: The most rows for which further starts are tried, and how many.
MOST_ROWS, _STARTS = 100, 8


def best_fit(problem: MTLRProblem, solver: Solver, C1: float, smooth: float) -> tuple[Solver, LinearFit]:
    """The fit of least penalised loss, from ``solver`` or further starts, and the solver that stands at it."""
    fit = solver.solve(C1, smooth)
    # The weights' total is the effective number of rows. Without a ridge there may be no minimum.
    if not (C1 and problem.null.bracketed and round(problem.null.weight) <= MOST_ROWS):
        return solver, fit
    penalty, random = penalty_matrix(len(fit.slopes), C1, smooth), np.random.default_rng(0)

    def loss(found: LinearFit) -> float:
        return float(np.vdot(found.slopes, penalty @ found.slopes)) / 2 - found.loglik / problem.null.weight

    for _ in range(_STARTS):
        other = Solver(problem)
        other.scatter(random)
        rival = other.solve(C1, smooth)
        if rival.converged and loss(rival) < loss(fit) - 1e-9:
            solver, fit = other, rival
    return solver, fit
