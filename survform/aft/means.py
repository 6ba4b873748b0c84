"""Restricted means E min(T, t) in closed form, for T or log T = location + scale × ε."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..numerics.arrays.types import Floats

#: Takes the time t, its standardised value z, the location and the scale.
RestrictedMean = Callable[[Floats, Floats, Floats, Floats], Floats]


def weibull(time: Floats, z: Floats, location: Floats, scale: Floats) -> Floats:
    """e^μ Γ(1 + σ) P(σ, e^z), with P the regularised incomplete gamma function."""
    from scipy.special import gammainc, gammaln

    mean = np.exp(location + gammaln(1 + scale) + np.log(gammainc(scale, np.exp(z))))
    # Here survival is one to round-off, and e^z may underflow.
    return np.where(z < -37, time, mean)


def lognormal(time: Floats, z: Floats, location: Floats, scale: Floats) -> Floats:
    """t Φ(−z) + exp(μ + σ²/2) Φ(z − σ)."""
    from scipy.special import log_ndtr, ndtr

    return time * ndtr(-z) + np.exp(location + scale**2 / 2 + log_ndtr(z - scale))


def loglogistic(time: Floats, z: Floats, location: Floats, scale: Floats) -> Floats:
    """t ₂F₁(1, σ; 1 + σ; −e^z), from its alternating series on either side of the median.

    Unlike the incomplete beta function, this also holds from σ = 1 up, where the mean is infinite.
    """
    from scipy.special import exprel

    odds, beyond = np.exp(np.minimum(z, 0)), np.maximum(z, 0)
    before, after = np.zeros((2, *z.shape))
    for power, weight in enumerate(_alternating_weights()):
        before += weight * odds**power / (scale + power)
        after += weight * exprel((scale - 1 - power) * beyond)
    return scale * np.minimum(np.exp(location), time) * (before + beyond * after)


@cache
def _alternating_weights(terms: int = 22) -> Floats:
    """Weights that sum a series a₀ − a₁ + … of moments to round-off (Cohen, Rodriguez Villegas and Zagier)."""
    k = np.arange(terms)
    chebyshev = np.cumprod([1.0, *((terms + k) * (terms - k) / ((k + 0.5) * (k + 1)))])
    return (-1.0) ** k * chebyshev[::-1].cumsum()[-2::-1] / chebyshev.sum()


def gaussian(time: Floats, z: Floats, location: Floats, scale: Floats) -> Floats:
    """min(μ, t) − σ (φ(z) − |z| Φ(−|z|))."""
    from scipy.special import ndtr

    excess = np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - np.abs(z) * ndtr(-np.abs(z))
    return np.minimum(location, time) - scale * excess


def logistic(time: Floats, z: Floats, location: Floats, scale: Floats) -> Floats:
    """min(μ, t) − σ log(1 + e^−|z|)."""
    return np.minimum(location, time) - scale * np.log1p(np.exp(-np.abs(z)))
