"""A slow and sure search for the penalties that give some degrees of freedom, for when the quick one fails.

In a parametric model with strong effects, shrinking them raises σ, which shrinks them further. The penalised
likelihood then has two maxima, and a search that moves the penalty and the estimate together swings between them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..arrays.types import Floats
from ..inference.covariance import finite_part
from .objective import Objective, Optimum

#: How near to their target the degrees of freedom must come.
_NEAR = 0.005


def df_at(optimum: Optimum, terms: Iterable[str]) -> Floats:
    """The degrees of freedom of some terms."""
    assert optimum.penalty is not None
    return np.array(list(optimum.penalty.term_df(finite_part(optimum.covariance), list(terms)).values()))


def meets(optimum: Optimum, targets: Mapping[str, float], near: float = _NEAR) -> bool:
    """Whether the fit has settled with the degrees of freedom that each term should have."""
    return optimum.settled and bool((np.abs(df_at(optimum, targets) - list(targets.values())) < near).all())


def bracketed(
    objective: Objective,
    targets: Mapping[str, float],
    limits: Mapping[str, tuple[float, float]],
    start: Floats,
    max_iter: int,
    tol: float,
) -> Optimum | None:
    """The optimum that meets the ``targets``, with each log λ within its ``limits``; None if none is found.

    Brent's method moves all the log λ together until the degrees of freedom have the right sum, and between such
    searches the terms that have too many are penalised more. Every fit starts from the last one whose penalty
    was too weak, and so follows the maximum that the likelihood has by itself.
    """
    from scipy.optimize import brentq

    wanted, (low, high) = np.array(list(targets.values())), np.array([limits[term] for term in targets]).T

    def fit_at(logs: Floats, params: Floats) -> tuple[Optimum, Floats]:
        strengths = dict(zip(targets, np.exp(logs.clip(low, high)).tolist(), strict=True))
        tuned = replace(objective, penalty=objective.penalty and objective.penalty.at(strengths))
        return (fit := tuned.maximise(params, max_iter, tol * 1e-6)), df_at(fit, targets)

    (free, most), logs = fit_at(low, start), low
    weak, df = free, most

    def excess(shift: float) -> float:
        nonlocal weak, df
        fit, own = fit_at(logs + shift, weak.params)
        # Just past the strongest penalty that the maximum survives, a fit creeps away and regains what it had lost.
        if not (fit.settled and own.sum() < df.sum() + _NEAR):
            return -1.0
        if (gap := float((own - wanted).sum())) >= 0:
            weak, df = replace(fit, iterations=weak.iterations + fit.iterations), own
        return gap

    for _ in range(1 if len(targets) == 1 else 50):
        weak, df, ends = free, most, ((low - logs).min(), (high - logs).max())
        if not (free.settled and (most > wanted).all() and excess(ends[0]) > 0 > excess(ends[1])):
            break
        brentq(excess, *ends, xtol=1e-12, disp=False)
        if meets(weak, targets):
            return weak
        logs = logs + np.log((most - wanted) / np.maximum(most - df, (most - wanted) / 10))
    return None
