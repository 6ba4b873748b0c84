"""What a Cox fit found, as it is saved."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..numerics.arrays import Bools, Floats
from ..numerics.newton import Optimum


@dataclass(frozen=True)
class CoxRecord:
    """The estimate and its tests. ``llinit`` and the ``score`` statistic are taken at ``init``."""

    params: Floats
    covariance: Floats
    model_covariance: Floats
    runaway: Bools
    llf: float
    llnull: float
    init: Floats
    llinit: float
    score: float
    converged: bool
    iterations: int
    ties: str
    robust: bool = False
    n_clusters: int | None = None

    @classmethod
    def of(cls, optimum: Optimum, ties: str, init: Floats, llnull: float) -> Self:
        """The record of a fit with the model-based variance."""
        return cls(
            params=np.where(optimum.aliased, np.nan, optimum.params),
            covariance=optimum.covariance,
            model_covariance=optimum.covariance,
            runaway=optimum.runaway,
            llf=optimum.last.loglik,
            llnull=llnull,
            init=init,
            llinit=optimum.first.loglik,
            score=optimum.score,
            converged=optimum.converged,
            iterations=optimum.iterations,
            ties=ties,
        )


@dataclass(frozen=True)
class Reference:
    """The rows that R measures predictions from.

    ``means`` are the columns' means, with 0 for a column of only −1, 0 and 1. ``strata`` is the mean
    of xβ in each stratum plus the plain mean of the offset, and ``offset`` is the offset's weighted mean.
    """

    means: Floats
    strata: Floats | None
    offset: float
