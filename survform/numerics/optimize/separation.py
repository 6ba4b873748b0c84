"""Infinite estimates: separation, or a monotone likelihood (Bryson and Johnson 1981), read off Newton's path."""

import numpy as np

from ..arrays.types import Bools
from .newton import NewtonPath


def infinite_estimates(path: NewtonPath, unit: float) -> Bools:
    """The parameters along which the likelihood keeps rising."""
    first, previous, last = path.first, path.previous, path.last
    variance = last.covariance.diagonal()
    # At a finite optimum the next step vanishes; on the way to infinity it keeps its length.
    infinite = np.abs(last.step) > 1e-4 * np.abs(last.params)
    if not path.settled:
        # Stopped by overflow, an infinite estimate has lost its information; a column that merely drifts has not.
        return infinite & path.stalled & (variance > 100 * first.covariance.diagonal())
    if np.count_nonzero(infinite):
        # A start that is already far out has little information, but each step still divides it by e.
        long_step = last.step**2 * first.point.information.diagonal() > 1e-6 * unit
        infinite &= long_step | (variance > 2 * previous.covariance.diagonal())
    return infinite
