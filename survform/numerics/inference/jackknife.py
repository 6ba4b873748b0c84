"""The leave-one-cluster-out jackknife, with the degrees of freedom that each estimate's variance has."""

from collections.abc import Callable

import numpy as np

from ..arrays.types import Bools, Floats
from ..optimize.newton import Quadratic
from .covariance import invert


def jackknife(
    whole: Quadratic, without: Callable[[int], Quadratic], n_clusters: int, free: Bools, basis: Floats
) -> tuple[Floats, Floats]:
    """The covariance of ``basis @ β``, and Student's degrees of freedom for each of its entries.

    ``whole`` is the likelihood at the estimate and ``without(g)`` is the same without cluster g. Only the ``free``
    parameters move. With Δ the Newton step that each omission calls for, the covariance is (G − 1) / G · Σ ΔΔ′.
    Each cluster's expected share of that sum is the rise a in the model-based variance without it, which gives
    Satterthwaite's (Σa)² / Σa² degrees of freedom, and at most G − 1. An entry that cannot be estimated
    without some cluster has nothing to vary against, and is NaN.
    """
    mask = np.outer(free, free)
    magnitude = whole.information.diagonal() if whole.magnitude is None else whole.magnitude
    inverse, spread = invert(whole.information * mask, magnitude)[0], (magnitude + 1e-300) ** -0.5
    steps, rises = np.full((2, n_clusters, len(basis)), np.nan)
    for cluster in range(n_clusters):
        with np.errstate(all="ignore"):
            point = without(cluster)
        if not np.isfinite(point.loglik + point.information.sum()):
            break
        part, lost = invert(point.information * mask, magnitude)
        # The directions in which the remaining rows say nothing, in units that the columns' own do not affect.
        flat = (np.eye(len(free)) - part @ point.information)[:, lost & free] * spread[lost & free]
        unknown = (np.abs(basis @ flat) > 1e-6 * (np.abs(basis) @ spread)[:, None]).any(axis=1)
        steps[cluster] = np.where(unknown, np.nan, basis @ part @ point.gradient)
        rises[cluster] = np.einsum("ij,ij->i", basis @ (part - inverse), basis)
    shares = np.maximum(rises, 0) + 1e-300
    shares /= shares.sum(axis=0)
    df = np.minimum(1 / (shares**2).sum(axis=0), n_clusters - 1)
    df[np.isnan(steps).any(axis=0)] = np.nan
    return np.einsum("gi,gj->ij", steps, steps) * (1 - 1 / n_clusters), df
