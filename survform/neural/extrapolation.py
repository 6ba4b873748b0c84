"""Past a covariate's training range, the hidden layers stand still and the linear path goes on.

It goes on as a ratio of hazards. Log-weights that grew linearly would heap the probability on the first interval
only slowly, and so understate a high risk.
"""

import numpy as np

from ..numerics.arrays.types import Floats
from .network import Network
from .scaling import Scaling

#: The largest log hazard ratio that is applied.
_FARTHEST = 30.0


def linear_trend(network: Network, scaling: Scaling, probabilities: Floats) -> Floats | None:
    """The linear path's log hazard ratio for a unit of each scaled column; None if no input is held at its ends.

    It is the slope of log H in the model without covariates, whose intervals have these ``probabilities``, as a
    mean over the times of the events.
    """
    if scaling.knots is None or scaling.heights is None:
        return None
    effects = network.arrays[1].mean(axis=0) @ network.basis
    effects -= (effects @ probabilities)[:, None]
    failing = probabilities[:-1]
    survival = probabilities[::-1].cumsum()[-2::-1] / probabilities.sum()
    slopes = (effects[:, :-1] * failing).cumsum(axis=1) / np.maximum(-survival * np.log(survival), 1e-300)
    rise, run = np.ptp(scaling.heights, axis=1), np.ptp(scaling.knots, axis=1)
    return np.average(slopes, axis=1, weights=failing) * rise / np.where(rise > 0, run, 1)


def extrapolate(logits: Floats, log_ratios: Floats) -> Floats:
    """``logits`` (intervals × rows), changed in place so that each row's hazard is multiplied by its ratio."""
    rows = np.flatnonzero(log_ratios)
    later = np.logaddexp.accumulate(logits[:0:-1, rows])[::-1]
    hazards = np.logaddexp(0, logits[:-1, rows] - later) * np.exp(
        log_ratios[rows].clip(-_FARTHEST, _FARTHEST)
    )
    logits[:-1, rows], logits[-1, rows] = np.log(-np.expm1(-hazards.clip(min=1e-300))), 0
    logits[1:, rows] -= hazards.cumsum(axis=0)
    return logits
