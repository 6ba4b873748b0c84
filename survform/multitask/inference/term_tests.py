"""A test per term that its effect is zero at all times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...numerics.arrays.types import Floats, Ints
from ...numerics.inference.covariance import invert, quadratic_test
from ..discrete.likelihood import log_weights
from ..fitting.kernel import information, scores
from ..fitting.problem import FitPlan, MTLRProblem
from ..fitting.solver import Solver
from .covariance import penalised_inverse
from .sandwich import Units

#: The tests let each column's effect take up to this many shapes over time.
MAX_SHAPES = 3
#: Events needed for each coefficient of the tests' fit, and the most columns that they are computed for.
EVENTS_PER_COEFFICIENT, MAX_COLUMNS = 10, 500


@dataclass(frozen=True)
class TermTests:
    """Chi-squared statistics and degrees of freedom, in the order of the terms."""

    statistics: Floats
    df: Ints


def term_tests(
    plan: FitPlan,
    problem_of: Callable[[FitPlan], MTLRProblem],
    units: Units,
    terms: Mapping[str, Sequence[int]],
    n_events: float,
) -> TermTests:
    """Wald tests in an unpenalised fit whose weights follow the few best-measured shapes over time.

    The ridge estimate itself cannot be tested: it hands part of one column's effect to the columns that are
    correlated with it. With too few events or too many columns the statistics are NaN.
    """
    scale = plan.moments.scale(normalize=True)
    untested = TermTests(np.full(len(terms), np.nan), np.zeros(len(terms), dtype=np.int64))
    if len(scale) > MAX_COLUMNS:
        return untested
    aliased = invert(plan.moments.gram(scale))[1]
    events = n_events / max((~aliased).sum(), 1)
    if aliased.all() or events < EVENTS_PER_COEFFICIENT / 2:
        return untested
    plan = replace(plan, scale=np.where(aliased, np.inf, scale))
    problem = problem_of(plan)
    basis = _leading_shapes(problem, int(np.clip(events // EVENTS_PER_COEFFICIENT, 1, MAX_SHAPES)))
    # A trace of ridge keeps a level without events finite.
    ridge = 1e-3
    fit = Solver(problem, basis).solve(ridge / problem.null.weight)
    if not basis.size or not fit.converged:
        return untested
    estimate, shapes = (fit.slopes.T @ basis), log_weights(basis)
    coefficients, size = log_weights(fit.weights), len(shapes)
    hessian, expected = problem.total(partial(information, coefficients, shapes))
    bread = penalised_inverse(hessian, expected, ridge * np.eye(estimate.size))[0][size:]
    sandwich = None
    if units.robust:
        sandwich = units.unshrunk(plan).sandwich(
            plan, problem.total, partial(scores, coefficients, shapes), bread
        )

    def statistic(at: Ints) -> float:
        if not len(at):
            return np.nan
        tested, cells = estimate.ravel()[at], np.ix_(at, at)
        plain = quadratic_test(tested, bread[:, size:][cells])[0]
        if sandwich is None:
            return plain
        # The sandwich collapses for a level without events, so a term must pass under both covariances.
        robust = units.discounted(quadratic_test(tested, np.nan_to_num(sandwich[cells]))[0], len(at))
        return float(np.minimum(plain, robust))

    places = np.arange(estimate.size).reshape(estimate.shape)
    by_term = [places[[j for j in columns if not aliased[j]]].ravel() for columns in terms.values()]
    return TermTests(np.array([*map(statistic, by_term)], float), np.array([*map(len, by_term)], np.int64))


def _leading_shapes(problem: MTLRProblem, count: int) -> Floats:
    """The directions in a column's weights on which the response has the most information."""
    summed = log_weights(np.eye(len(problem.null.probabilities) - 1))
    values, axes = np.linalg.eigh(summed.T @ problem.null.information @ summed)
    return axes[:, -count:][:, values[-count:] > max(1e-3 * values[-1], 1e-3 / problem.null.weight)]
