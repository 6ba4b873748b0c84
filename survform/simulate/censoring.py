"""Independent right censoring, and the search for the amount that was asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..checks import number, positive
from ..errors import DataError, check_choice
from ..numerics.arrays.types import Bools, Floats

PILOT_SIZE = 2**15
DEFAULT_FRACTION = 0.3
CensoringLaw = Literal["uniform", "exponential"] | None


@dataclass(frozen=True)
class Censoring:
    """A law of censoring times: U(0, ``cens_par``), exponential with mean ``cens_par``, or none."""

    censoring: str | None
    cens_par: float | None

    @property
    def mean(self) -> float:
        """The mean censoring time."""
        if self.cens_par is None:
            return np.inf
        return self.cens_par / 2 if self.censoring == "uniform" else self.cens_par

    def draw(self, stream: np.random.Generator, n: int) -> Floats:
        """Censoring times; infinite when there is no censoring."""
        if self.cens_par is None:
            return np.full(n, np.inf)
        if self.censoring == "exponential":
            return stream.exponential(self.cens_par, n)
        unit = stream.random(n)
        # The draws include 0, which is no censoring time.
        np.subtract(1, unit, out=unit)
        return np.multiply(unit, self.cens_par, out=unit)

    def apply(self, stream: np.random.Generator, event_times: Floats) -> tuple[Floats, Bools]:
        """The observed times, and whether each is an event."""
        limits = self.draw(stream, len(event_times))
        event = event_times <= limits
        check_times(np.minimum(event_times, limits, out=limits))
        return limits, event


def check_times(times: Floats) -> None:
    """Refuse times that have overflowed or underflowed."""
    if not (times.min() > 0 and times.max() < np.inf):
        raise DataError(
            f"The times run from {times.min():g} to {times.max():g}, past what a float can hold. "
            "Use smaller coefficients, centre and scale the covariates, or take a less extreme shape."
        )


def choose_censoring(
    censoring: str | None,
    cens_par: float | None,
    censored_fraction: float | None,
    pilot: Callable[[np.random.Generator], Floats],
) -> Censoring:
    """The law that the arguments ask for; ``pilot`` draws ``PILOT_SIZE`` uncensored times.

    The pilot has a fixed stream of its own. So ``cens_par`` is a function of the parameters: it cannot
    carry information on the sample's events, and the replicates of a study share one truth.
    """
    check_choice("censoring", censoring, ("uniform", "exponential", None))
    if cens_par is not None and censored_fraction is not None:
        raise DataError("cens_par and censored_fraction both set the amount of censoring. Give one of them.")
    if censoring is None:
        if cens_par is not None or censored_fraction:
            raise DataError("censoring=None censors nobody. Leave out cens_par and censored_fraction.")
        return Censoring(None, None)
    if cens_par is not None:
        return Censoring(censoring, positive("cens_par", cens_par))
    target = DEFAULT_FRACTION if censored_fraction is None else number("censored_fraction", censored_fraction)
    if not 0 <= target < 1:
        raise DataError(f"censored_fraction={target} cannot be reached. Give a share from 0 up to below 1.")
    if target == 0:
        return Censoring(None, None)
    return Censoring(censoring, _solve(censoring, target, pilot(np.random.default_rng(0))))


def _solve(censoring: str, target: float, times: Floats) -> float:
    """The ``cens_par`` at which the mean of P(C < T) over ``times`` is ``target``."""
    quantiles = np.sort(times)[4::8]
    lowest, highest = np.mean(quantiles == np.inf), np.mean(quantiles > 0)
    if not lowest < target < highest:
        cause = (
            f"{lowest:.0%} of subjects would never stop" if target <= lowest else "follow-up ends at time 0"
        )
        raise DataError(f"censored_fraction={target} cannot be reached, as {cause}. Give cens_par instead.")
    # Bisection on the exponent covers every float, and spares the slow import of scipy.optimize.
    low, high = -708.0, 708.0
    with np.errstate(over="ignore", under="ignore"):
        while high - low > 1e-9:
            middle = (low + high) / 2
            ratio = quantiles * np.exp(-middle)
            censored = np.minimum(ratio, 1) if censoring == "uniform" else -np.expm1(-ratio)
            low, high = (middle, high) if censored.mean() > target else (low, middle)
    return float(f"{np.exp(high):.6g}")
