"""From the design's columns to the network's inputs, and what happens past their training range.

There the hidden layers stand still and the linear path goes on, as a ratio of hazards. Log-weights that grew
linearly would heap the probability on the first interval only slowly, and so understate a high risk.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..multitask.discrete.moments import column_moments
from ..numerics.arrays.grouped import padded_cumsum
from ..numerics.arrays.types import Floats
from .network import Network

_LEVELS = np.concatenate([[0, 0.005, 0.01, 0.025], np.linspace(0.05, 0.95, 19), [0.975, 0.99, 0.995, 1]])
#: Standard deviations from the mean at which a value stops counting for more.
_FARTHEST = 4.0
#: The largest log hazard ratio that is applied.
_MOST_LOG_RATIO = 30.0


@dataclass(frozen=True)
class Scaling:
    """Each column is centred and multiplied by ``factor``.

    If there are ``knots`` (columns × levels), it then follows the broken line through them and ``heights``,
    which is flat past its ends.
    """

    centre: Floats
    factor: Floats
    knots: Floats | None = None
    heights: Floats | None = None

    def __call__(self, exog: Floats) -> Floats:
        """The inputs for ``exog``, rows × columns."""
        columns = np.multiply(exog.T - self.centre[:, None], self.factor[:, None], order="C")
        if self.knots is not None and self.heights is not None:
            for column, knots, heights in zip(columns, self.knots, self.heights, strict=True):
                column[:] = np.interp(column, knots, heights)
        return columns.T

    def excess(self, exog: Floats) -> Floats:
        """How far each scaled value lies past the ends of its ``knots``."""
        assert self.knots is not None
        with np.errstate(over="ignore"):
            values = ((exog - self.centre) * self.factor).clip(-1e100, 1e100)
        return values - values.clip(self.knots[:, 0], self.knots[:, -1])


def standard_scaling(columns: Floats, weights: Floats) -> Scaling:
    """Linear MTLR's standardisation of ``columns`` (columns × rows)."""
    largest = _largest(columns)
    moments = column_moments(columns / largest[:, None], weights)
    return Scaling(moments.mean * largest, 1 / moments.scale(normalize=True) / largest)


def robust_scaling(columns: Floats, weights: Floats) -> Scaling:
    """The mean of each value's standard score, cut off at ±4, and the normal score of its rank.

    The rank spreads out a heavy-tailed column as a logarithm would, and the standard score keeps an effect
    that is linear in the raw value nearly so. A constant column becomes zero. ``weights`` count as rows.
    """
    factor = 1 / _largest(columns)
    knots, heights = np.empty((2, len(columns), len(_LEVELS)))
    equal = np.ptp(weights) == 0
    for position, column in enumerate(columns):
        values = column * factor[position]
        order = None if equal else values.argsort()
        ordered, mass = (np.sort(values), weights) if order is None else (values[order], weights[order])
        reached = padded_cumsum(mass) / mass.sum()
        # The margin keeps a level that is exactly reached from hanging on round-off.
        knots[position] = ordered[reached[1:-1].searchsorted(_LEVELS - 1e-8)]
        knots[position, -1] = ordered[-1]
        heights[position] = _scores(ordered, reached, knots[position])
    return Scaling(np.zeros(len(columns)), factor, knots, heights)


def _largest(columns: Floats) -> Floats:
    """Dividing by a column's largest size keeps its squares from overflowing."""
    return np.maximum(np.maximum(columns.max(axis=1), -columns.min(axis=1)), 1e-300)


def _scores(ordered: Floats, reached: Floats, values: Floats) -> Floats:
    """``reached`` is the share of the weight that comes before each of ``ordered``, and then 1."""
    shares = np.diff(reached)
    mean = ordered[0] + shares @ (ordered - ordered[0])
    spread = np.sqrt(shares @ (ordered - mean) ** 2)
    if spread <= 1e-14:
        return np.zeros(len(values))
    standard = (values - mean) / spread
    ranks = (reached[ordered.searchsorted(values)] + reached[ordered.searchsorted(values, "right")]) / 2
    normal = np.array(list(map(NormalDist().inv_cdf, ranks.clip(1e-9, 1 - 1e-9).tolist())))
    # In a column without tails, the extreme ranks would make outliers of ordinary values.
    farthest = np.abs(standard).max()
    return (standard.clip(-_FARTHEST, _FARTHEST) + normal.clip(-farthest, farthest)) / 2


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
    ratios = np.exp(log_ratios[rows].clip(-_MOST_LOG_RATIO, _MOST_LOG_RATIO))
    hazards = np.logaddexp(0, logits[:-1, rows] - later) * ratios
    logits[:-1, rows], logits[-1, rows] = np.log(-np.expm1(-hazards.clip(min=1e-300))), 0
    logits[1:, rows] -= hazards.cumsum(axis=0)
    return logits
