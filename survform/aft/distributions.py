"""The distributions that ``survreg`` offers, and their survival curves."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..numerics.arrays.types import Floats
from . import means
from .laws import ExtremeValue, Law, Logistic, Normal

DistributionName = Literal["weibull", "exponential", "lognormal", "loglogistic", "gaussian", "logistic"]
# Past this cumulative hazard the difference of two restricted means has too few digits to divide by S.
_FAR = 8.0
# A further cumulative hazard of this much leaves nobody, to round-off.
_HORIZON = 40.0


class Distribution(NamedTuple):
    """An error law, and whether it describes the time or its logarithm."""

    title: str
    law: Law
    restricted_mean: means.RestrictedMean
    logged: bool
    fixed_scale: bool = False

    def transform(self, time: Floats) -> Floats:
        """Times on the scale of the linear predictor; where that is the log, zero and less are −∞."""
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(time, 0)) if self.logged else time

    def restore(self, location: Floats) -> Floats:
        """The inverse of `transform`."""
        with np.errstate(over="ignore"):
            return np.exp(location) if self.logged else location


DISTRIBUTIONS = {
    "weibull": Distribution("Weibull", ExtremeValue(), means.weibull, logged=True),
    "exponential": Distribution("Exponential", ExtremeValue(), means.weibull, logged=True, fixed_scale=True),
    "lognormal": Distribution("Log-normal", Normal(), means.lognormal, logged=True),
    "loglogistic": Distribution("Log-logistic", Logistic(), means.loglogistic, logged=True),
    "gaussian": Distribution("Gaussian", Normal(), means.gaussian, logged=False),
    "logistic": Distribution("Logistic", Logistic(), means.logistic, logged=False),
}


@dataclass(frozen=True)
class ParametricCurves:
    """The `Curves` of rows with the given ``location`` and ``scale``, both (n, 1)."""

    distribution: Distribution
    location: Floats
    scale: Floats
    end: float = np.inf

    def _standardise(self, times: Floats) -> Floats:
        return (self.distribution.transform(times) - self.location) / self.scale

    def cumhaz(self, times: Floats) -> Floats:
        return self.distribution.law.cumhaz(self._standardise(times))

    def time_at(self, cumhaz: Floats) -> Floats:
        z = self.distribution.law.inverse_cumhaz(cumhaz)
        return self.distribution.restore(self.location + self.scale * z)

    def area(self, start: Floats, stop: float) -> Floats:
        whole = self._restricted_mean(np.array([[stop]]))
        if np.isneginf(start).all():
            return whole[:, 0]
        since = start[:, None]
        spent = self.cumhaz(since)
        area = ((whole - self._restricted_mean(since)) * np.exp(np.minimum(spent, _FAR)))[:, 0]
        if (far := spent[:, 0] > _FAR).any():
            tail = ParametricCurves(self.distribution, self.location[far], self.scale[far])
            area[far] = tail._tail_area(np.broadcast_to(since, spent.shape)[far], stop)
        return area

    def _restricted_mean(self, times: Floats) -> Floats:
        z = self._standardise(times)
        return np.where(
            z == -np.inf, times, self.distribution.restricted_mean(times, z, self.location, self.scale)
        )

    def _tail_area(self, since: Floats, stop: float) -> Floats:
        """E[min(T, stop) − since | T > since] by quadrature over H(T) − H(since), which is exponential."""
        nodes, weights = np.polynomial.legendre.leggauss(40)
        spent = self.cumhaz(since)
        span = np.minimum(self.cumhaz(np.array([[stop]])) - spent, _HORIZON)
        further = span * np.append((nodes + 1) / 2, 1.0)
        terms = np.maximum(self.time_at(spent + further) - since, 0) * np.exp(-further)
        return np.where(np.isinf(spent[:, 0]), 0.0, terms[:, :-1] @ weights * span[:, 0] / 2 + terms[:, -1])
