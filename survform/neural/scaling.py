"""From the design's columns to the network's inputs, and what happens past their training range.

There the hidden layers stand still and the linear path goes on, as a ratio of hazards. Log-weights that grew
linearly would heap the probability on the first interval only slowly, and so understate a high risk.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal

import numpy as np

from ..multitask.discrete.moments import column_moments
from ..multitask.discrete.null_model import NullModel
from ..numerics.arrays.blocks import map_blocks, row_blocks
from ..numerics.arrays.grouped import padded_cumsum
from ..numerics.arrays.types import Bools, Floats
from .additive.record import MOST_LOG_RATIO, hazard_logits
from .network import Network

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
        order: Literal["C", "F"] = "F" if len(exog) > exog.shape[1] else "C"
        with np.errstate(over="ignore"):
            values = np.multiply(np.subtract(exog, self.centre, order=order), self.factor)
        if self.knots is None or self.heights is None:
            return values
        levels, slopes = self._pieces
        values.clip(levels[0], levels[-1], out=values)
        passed = np.zeros_like(values, np.uint8)
        for level in levels[1:]:
            passed += (values >= level).view(np.uint8)
        piece = (passed + np.arange(len(self.knots)) * len(levels)).ravel(order)
        flat = values.ravel(order)
        flat -= self.knots.take(piece)
        flat *= slopes.take(piece)
        flat += self.heights.take(piece)
        return values

    def take(self, columns: list[int]) -> "Scaling":
        """The scaling of some of the columns."""
        knots, heights = (part if part is None else part[columns] for part in (self.knots, self.heights))
        return Scaling(self.centre[columns], self.factor[columns], knots, heights)

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        """The knots by level, and the slope after each knot."""
        assert self.knots is not None
        assert self.heights is not None
        rise, run = (np.diff(part, append=part[:, -1:]) for part in (self.heights, self.knots))
        return self.knots.T.copy(), rise / np.where(run > 1e-300, run, np.inf)

    def spreads(self) -> Floats:
        """Each raw column's standard deviation, as its knots show it."""
        assert self.knots is not None
        shares, offsets = np.gradient(_LEVELS) / np.gradient(_LEVELS).sum(), self.knots - self.knots[:, :1]
        return np.sqrt((offsets - (offsets @ shares)[:, None]) ** 2 @ shares) / self.factor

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


def robust_scaling(columns: Floats, weights: Floats, dummies: Bools) -> tuple[Scaling, Bools]:
    """The scaling, and which columns are numeric: neither ``dummies`` nor of only two values.

    A numeric value becomes the mean of its standard score, cut off at ±4, and the normal score of its rank. The
    rank spreads out a heavy-tailed column as a logarithm would, and the standard score keeps an effect that is linear
    in the raw value nearly so. Other columns are centred and given a range of 2, so that the penalty holds a rare
    level back more than a common one. A constant column becomes zero. ``weights`` count as rows.
    """
    factor, shares = 1 / _largest(columns), weights / weights.sum()

    def describe(part: slice) -> tuple[Floats, Floats, Bools]:
        knots, ranks, mean, spread = _describe(
            np.multiply(columns[part], factor[part, None], order="C"), shares
        )
        return knots, *_heights(knots, ranks, mean, spread, dummies[part])

    parts = map_blocks(describe, row_blocks(len(columns), len(shares) + 8 * len(_LEVELS)))
    knots, heights, numeric = map(np.concatenate, zip(*parts, strict=True))
    return Scaling(np.zeros(len(columns)), factor, knots, heights), numeric


def _heights(
    knots: Floats, ranks: Floats, mean: Floats, spread: Floats, dummies: Bools
) -> tuple[Floats, Bools]:
    """The inputs at the knots of some columns, and which of these are numeric."""
    varying, centred = spread > 1e-14, knots - mean
    standard = centred / np.where(varying, spread, np.inf)
    distinct, places = np.unique(ranks.clip(1e-9, 1 - 1e-9), return_inverse=True)
    normal = np.array(list(map(NormalDist().inv_cdf, distinct.tolist())))[places].reshape(ranks.shape)
    # In a column without tails, the extreme ranks would make outliers of ordinary values.
    farthest = np.abs(standard).max(axis=1, keepdims=True)
    scores = (standard.clip(-_FARTHEST, _FARTHEST) + normal.clip(-farthest, farthest)) / 2
    numeric = ~dummies & ((np.diff(knots) > 0).sum(axis=1) > 1)
    levels = 2 * centred / np.where(varying, np.ptp(knots, axis=1, keepdims=True), np.inf)
    return np.where(numeric[:, None], scores, levels), numeric


def _largest(columns: Floats) -> Floats:
    """Dividing by a column's largest size keeps its squares from overflowing."""
    return np.maximum(np.maximum(columns.max(axis=1), -columns.min(axis=1)), 1e-300)


def _describe(values: Floats, shares: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """For each row of ``values``: its knots, their mid-ranks as shares of the weight, its mean and its deviation."""
    offsets = values - values[:, :1]
    mean = (offsets @ shares)[:, None]
    mean, spread = values[:, :1] + mean, np.sqrt((offsets - mean) ** 2 @ shares)[:, None]
    if np.ptp(shares) == 0:
        values.sort()
        reached = np.broadcast_to(padded_cumsum(shares), (len(values), len(shares) + 1))
    else:
        order = values.argsort()
        values, reached = (
            np.take_along_axis(values, order, 1),
            np.pad(shares[order].cumsum(1), ((0, 0), (1, 0))),
        )
    # The margin keeps a level that is exactly reached from hanging on round-off.
    levels = np.append(_LEVELS[:-1] - 1e-8, np.inf)
    knots, ranks = np.empty((2, len(values), len(levels)))
    for ordered, before, own, rank in zip(values, reached, knots, ranks, strict=True):
        own[:] = ordered[before[1:-1].searchsorted(levels)]
        rank[:] = before[ordered.searchsorted(own)] + before[ordered.searchsorted(own, "right")]
    return knots, ranks / 2, mean, spread


def linear_trend(network: Network, null: NullModel) -> Floats:
    """Inputs × causes: the linear path's log hazard ratio for a unit of each input.

    It is the slope of the cause's log H in the model without covariates, as a mean over the times of the events.
    """
    effects = network.arrays[1].mean(axis=0) @ network.basis
    logits = np.log(null.probabilities)[:, None]
    failing = null.probabilities[:-1].reshape(-1, null.n_causes, 1)
    below, above = (
        np.log(_hazards(logits + step * effects.T, null.n_causes).cumsum(axis=0)) for step in (-1e-4, 1e-4)
    )
    return (((above - below) / 2e-4 * failing).sum(axis=0) / failing.sum(axis=0)).T


def trend_past_range(slopes: Floats, scaling: Scaling) -> Floats:
    """From ``slopes`` for a unit of each input (columns × causes), those for a unit of `Scaling.excess`."""
    assert scaling.knots is not None
    assert scaling.heights is not None
    rise, run = np.ptp(scaling.heights, axis=1), np.ptp(scaling.knots, axis=1)
    trend = slopes * (rise / np.where(rise > 0, run, 1))[:, None]
    return trend if trend.shape[1] > 1 else trend[:, 0]


def _hazards(logits: Floats, n_causes: int) -> Floats:
    """From cells × rows, each cause's part of the rise in −log S: time points × causes × rows."""
    own = logits[:-1].reshape((len(logits) - 1) // n_causes, n_causes, logits.shape[1])
    failing, later = np.logaddexp.reduce(own, axis=1), np.logaddexp.accumulate(logits[::-1])[::-1]
    rise = np.logaddexp(0, failing - later[n_causes::n_causes])
    return (rise[:, None] * np.exp(own - failing[:, None])).clip(min=1e-300)


def extrapolate(logits: Floats, log_ratios: Floats) -> Floats:
    """``logits`` (cells × rows), changed in place so that each hazard is multiplied by its row's ratio."""
    log_ratios = np.atleast_2d(log_ratios.T).clip(-MOST_LOG_RATIO, MOST_LOG_RATIO)
    rows = np.flatnonzero(log_ratios.any(axis=0))
    hazards = _hazards(logits[:, rows], len(log_ratios)) * np.exp(log_ratios[:, rows])
    logits[:, rows] = hazard_logits(hazards.clip(min=1e-300))
    return logits
