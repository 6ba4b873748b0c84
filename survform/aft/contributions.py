"""What each row adds to the log-likelihood of a location-scale model, with its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..numerics.arrays.types import Bools, Floats, Ints
from .laws import Derivatives, ExtremeValue, Law

# Below this standardised width, density × width is closer to an interval's probability than the
# difference of its two tails is; both are then right to about 1e-11.
_NARROW = 1e-5


@dataclass(frozen=True)
class ScaledResponse:
    """Responses on the scale of the linear predictor, with the positions of each kind of row.

    ``value`` is the one finite bound, or an interval's lower end; ``width`` has an entry per interval.
    """

    value: Floats
    width: Floats
    exact: Ints
    right: Ints
    left: Ints
    interval: Ints
    is_exact: Bools

    @classmethod
    def from_bounds(cls, lower: Floats, upper: Floats) -> Self:
        """Read each row's kind off its bounds. A row with no finite bound is of no kind, and adds nothing."""
        below, above, exact = np.isfinite(lower), np.isfinite(upper), lower == upper
        interval = (below & above & ~exact).nonzero()[0]
        return cls(
            value=np.where(below, lower, np.where(above, upper, 0.0)),
            width=upper[interval] - lower[interval],
            exact=exact.nonzero()[0],
            right=(below & ~above).nonzero()[0],
            left=(above & ~below).nonzero()[0],
            interval=interval,
            is_exact=exact,
        )


class Contributions(NamedTuple):
    """Each row's log-likelihood and its derivatives by the linear predictor η and by s = log σ."""

    loglik: Floats
    by_location: Floats
    by_location_twice: Floats
    by_scale: Floats
    by_scale_twice: Floats
    by_both: Floats


def contributions(law: Law, outcomes: ScaledResponse, location: Floats, log_scale: Floats) -> Contributions:
    """The rows' terms at linear predictors ``location`` and ``log_scale`` (one, or one for each row)."""
    precision = np.exp(-log_scale)
    z = (outcomes.value - location) * precision
    terms = _at_point(z, point_terms(law, outcomes, z))
    if len(rows := outcomes.interval):
        width = outcomes.width * np.broadcast_to(precision, z.shape)[rows]
        for term, part in zip(terms, _in_interval(law, z[rows], width), strict=True):
            term[rows] = part
    # An exact time's density carries the factor 1/σ.
    terms.loglik[outcomes.exact] -= log_scale if log_scale.size == 1 else log_scale[outcomes.exact]
    terms.by_scale[outcomes.exact] -= 1
    terms.by_location[:] *= precision
    terms.by_location_twice[:] *= precision**2
    terms.by_both[:] *= precision
    return terms


def point_terms(law: Law, outcomes: ScaledResponse, z: Floats) -> Derivatives:
    """Each row's log density or log tail as a function of z = (y − η) / σ; zero for an interval."""
    if type(law) is ExtremeValue and len(outcomes.exact) + len(outcomes.right) == len(z):
        # The log hazard is z, which an exact time adds to the log survival.
        tail = law.log_survival(z).value
        return Derivatives(np.where(outcomes.is_exact, z + tail, tail), tail + outcomes.is_exact, tail)
    value, slope, curvature = np.zeros((3, len(z)))
    for rows, function in (
        (outcomes.exact, law.log_density),
        (outcomes.right, law.log_survival),
        (outcomes.left, law.log_cdf),
    ):
        if len(rows):
            value[rows], slope[rows], curvature[rows] = function(z[rows])
    return Derivatives(value, slope, curvature)


def _at_point(z: Floats, curve: Derivatives) -> Contributions:
    """The chain rule for a function of z = (y − η) / σ, with η measured in units of σ."""
    both = z * curve.curvature + curve.slope
    by_location = -curve.slope
    return Contributions(curve.value, by_location, curve.curvature.copy(), z * by_location, z * both, both)


def _in_interval(law: Law, start: Floats, width: Floats) -> Floats:
    """The terms of log P(start < ε ≤ start + width), from the tail in which the interval lies."""
    middle = start + width / 2
    density = law.log_density(middle)
    narrow = width * (1 + np.abs(density.slope)) < _NARROW
    terms = np.array(_at_point(middle, density))
    terms[0] += np.log(width)
    terms[3] -= 1
    rows = np.flatnonzero(~narrow & (middle > 0))
    terms[:, rows] = _tail_difference(law.log_survival, start[rows], start[rows] + width[rows])
    rows = np.flatnonzero(~narrow & (middle <= 0))
    terms[:, rows] = _tail_difference(law.log_cdf, start[rows] + width[rows], start[rows])
    return terms


def _tail_difference(log_tail: Callable[[Floats], Derivatives], near: Floats, far: Floats) -> Contributions:
    """The terms of log(tail(near) − tail(far)) = log tail(near) + log(1 − e^gap), with gap < 0."""
    inner = _at_point(near, log_tail(near))
    outer = _at_point(far, log_tail(far))
    gap = Contributions(*(b - a for a, b in zip(inner, outer, strict=True)))
    share = -np.expm1(gap.loglik)
    odds = np.exp(gap.loglik) / share
    location, scale = odds * gap.by_location, odds * gap.by_scale
    return Contributions(
        inner.loglik + np.log(share),
        inner.by_location - location,
        inner.by_location_twice - odds * gap.by_location_twice - location * gap.by_location / share,
        inner.by_scale - scale,
        inner.by_scale_twice - odds * gap.by_scale_twice - scale * gap.by_scale / share,
        inner.by_both - odds * gap.by_both - location * gap.by_scale / share,
    )
