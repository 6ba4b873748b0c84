"""From the design's columns to the network's inputs."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..multitask.discrete.moments import column_moments
from ..numerics.arrays.grouped import padded_cumsum
from ..numerics.arrays.types import Floats

_LEVELS = np.concatenate([[0, 0.005, 0.01, 0.025], np.linspace(0.05, 0.95, 19), [0.975, 0.99, 0.995, 1]])
#: Standard deviations from the mean at which a value stops counting for more.
_FARTHEST = 4.0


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
