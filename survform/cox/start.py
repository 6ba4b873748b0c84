"""Where a Cox fit of many rows or columns begins, so that it needs the information matrix as seldom as may be."""

import math

import numpy as np

from ..numerics.arrays.blocks import BLOCK_SIZE, meanwhile, row_blocks
from ..numerics.arrays.types import Floats
from ..numerics.inference.covariance import invert
from ..numerics.optimize.approach import approach
from ..numerics.optimize.newton import TOL
from ..numerics.optimize.objective import Objective
from ..numerics.optimize.pilot import THINNING, pilot_fit
from .likelihood.partial import PartialLikelihood

#: A start that gives some row a greater risk is dropped: the sample has missed an outlier, whose log-risk each
#: Newton step would lower by only about one.
_WILD_RISK = math.exp(30)


def starting_values(likelihood: PartialLikelihood, objective: Objective) -> Floats:
    """Zero, or for many rows the estimate from a sample of them, which spares two Newton steps."""
    start = _from_sample(likelihood, objective)[0]
    return 0 * start if start.any() and likelihood.risks(start)[0].max() > _WILD_RISK else start


def close_start(likelihood: PartialLikelihood, objective: Objective) -> Floats:
    """The `starting_values`, brought so near the optimum by the gradient alone that one Newton step confirms it."""
    if objective.likelihood is not likelihood or objective.penalty or likelihood.exog.size <= BLOCK_SIZE:
        return starting_values(likelihood, objective)
    pilot = meanwhile(lambda: _from_sample(likelihood, objective))
    likelihood.prepare()
    start, inverse = pilot()
    with np.errstate(all="ignore"):
        if start.any() and (state := likelihood.state(start)).risk.max() <= _WILD_RISK:
            here = likelihood.slope_of(state)
            del state
        else:
            start, inverse = np.zeros_like(start), None
            here = (point := likelihood.evaluate(start))[:2]
    if inverse is None:
        if start.any() or not math.isfinite(here[0] + point.information.sum()):
            return start
        inverse = invert(point.information, point.magnitude)[0]
    # A step's promised gain is about the number of events times the mean square of its change in the log-risks.
    return approach(likelihood.slope, start, here, inverse, likelihood.ties.weight.sum() * (1.2 * TOL) ** 2)


def _from_sample(likelihood: PartialLikelihood, objective: Objective) -> tuple[Floats, Floats | None]:
    """The starting values, and the inverse information that the sample suggests, if it informs every coefficient."""
    start = np.zeros(likelihood.exog.shape[1])
    if likelihood.sparse:
        return start, None
    general = Objective(likelihood, objective.penalty, objective.unit)
    # Each stratum needs events in the sample, as each coefficient does.
    needs = max(len(start), len(likelihood.sets.segments))
    if not len(start) or not (found := pilot_fit(general, likelihood.sets.event, needs, lambda _: start)):
        return start, None
    sample, optimum = found
    # A coefficient that the sample hardly informs, as of a rare level, starts at zero.
    reach = np.max(
        [
            np.abs(sample.exog[rows].T, order="C").max(axis=1)
            for rows in row_blocks(len(sample.exog), 8 * len(start))
        ],
        axis=0,
    )
    informed = optimum.covariance.diagonal() * objective.unit * reach**2 < 0.25
    if objective.penalty is not None:
        informed |= objective.penalty.matrix.diagonal() > 0
    return optimum.params * informed, optimum.covariance / THINNING if informed.all() else None
