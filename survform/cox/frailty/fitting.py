"""From a Cox model with a frailty term to the records of its fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import ConvergenceWarning, UnsupportedError, warn
from ...numerics.arrays.types import Floats
from ...numerics.optimize import search
from ...numerics.optimize.objective import Optimum, check_controls
from ...results.inference.penalised import PenalisedRecord
from ..estimation import Init, read_init
from ..record import CoxRecord
from ..start import starting_values
from .information import GroupedLikelihood
from .mode import Climber, Mode
from .record import FrailtyRecord
from .variance import VarianceProfile, lost_df, settle

#: Maximum likelihood gives way to REML with fewer groups than this, or when it is this many standard errors low.
_FEWEST_GROUPS, _MOST_SHORTFALL = 10, 1.0


def fit_modes(
    model: Any, columns: list[int] | None, start: Any, max_iter: int, tol: float
) -> tuple[Optimum, VarianceProfile, Mode]:
    """The fit without the frailty, which finds the aliased and infinite coefficients, and then the one with it.

    It is of only some ``columns``, if those are given.
    """
    likelihood, objective, frailty = model._likelihood, model._objective, model._frame.frailty
    if columns is not None:
        likelihood, objective = model._restricted(columns)
    plain = search.roughly(
        objective, starting_values(likelihood, objective) if start is None else start, max_iter, tol
    )
    codes = model._from_rows(frailty.codes)
    groups = GroupedLikelihood(likelihood, codes, len(frailty.levels), objective.likelihood)
    climber = Climber(groups, frailty.term.sparse, 3 * max_iter, tol)
    return plain, *settle(VarianceProfile(climber, frailty.term, plain.params, plain.penalty, ~plain.aliased))


def estimate_frailty(
    model: Any, init: Init, max_iter: int, tol: float, guess: Floats | None
) -> tuple[CoxRecord, FrailtyRecord, VarianceProfile, Mode]:
    """Fit the model, from any ``guess``, and warn if that fails."""
    check_controls(max_iter, tol)
    frailty, start = model._frame.frailty, read_init(init, model.exog_names)
    term = frailty.term
    if not max_iter:
        raise UnsupportedError(f"{term.label} cannot honour max_iter=0, as the groups' effects have no init.")
    plain, profile, mode = fit_modes(
        model, None, start if guess is None and init is not None else guess, max_iter, tol
    )
    biased = term.method == "em" and profile.shortfall(mode) > _MOST_SHORTFALL
    if term.may_restrict and (biased or len(frailty.levels) < _FEWEST_GROUPS):
        # The model keeps the choice, so that its smaller models share a likelihood with it.
        term = replace(term, method="reml", may_restrict=False)
        model._frame = replace(model._frame, frailty=replace(frailty, term=term))
        profile, mode = settle(VarianceProfile(profile.climber, term, mode.beta, profile.penalty, mode.free))
    elif biased:
        warn(
            f"The strata or coefficients are many for the groups of {term.label}, so maximum likelihood puts its "
            "variance and the interval too low. Leave out method and sparse, and REML will allow for them."
        )
    steps = plain.iterations + profile.steps
    replace(plain, settled=mode.converged, iterations=steps).report(model.exog_names)
    if not (term.sparse or mode.block.exact or mode.information.groups.keeps_strata):
        warn(
            f"With so many strata and groups, the degrees of freedom of {term.label}, the errors of its effects "
            "and a variance by REML are rough. The coefficients and their errors at that variance are exact.",
            ConvergenceWarning,
        )
    covariance = (mode.covariance + mode.covariance.T) / 2
    lost = np.flatnonzero((covariance.diagonal() == 0) & ~plain.aliased)
    covariance[lost, lost] = np.inf
    if term.sparse and not plain.infinite[lost].all():
        raise UnsupportedError(
            f"The approximate variance of {term.label} is negative for these data. Leave out sparse = TRUE."
        )
    penalised = _penalised(model, profile, mode, covariance)
    record = CoxRecord(
        params=np.where(plain.aliased, np.nan, mode.beta),
        covariance=covariance,
        model_covariance=covariance,
        infinite=plain.infinite | np.isinf(covariance.diagonal()),
        llf=mode.loglik,
        init=start * ~plain.aliased,
        converged=mode.converged and not plain.infinite.any(),
        iterations=steps,
        ties=model.ties,
        robust=False,
        n_clusters=None,
        effective_df=sum(penalised.term_df.values()) + mode.df,
        penalised=penalised,
    )
    found = mode.law.variance, mode.df, len(frailty.levels), frailty.levels
    present = bool(mode.law.variance)
    effects = mode.effects * present + 0.0, np.sqrt(mode.variances) * present
    return (
        record,
        FrailtyRecord(term.label, term.dist, term.method, term.sparse, *found, *effects),
        profile,
        mode,
    )


def own_df(model: Any, profile: VarianceProfile, mode: Mode) -> dict[str, float]:
    """Each term's degrees of freedom, with nothing taken off for the frailty."""
    if profile.penalty is not None:
        return profile.penalty.term_df(mode.covariance)
    return {term: float(mode.free[list(own)].sum()) for term, own in model._frame.design.terms.items()}


def _penalised(model: Any, profile: VarianceProfile, mode: Mode, covariance: Any) -> PenalisedRecord:
    """The record of any other penalties, with the frailty's part taken from R's ``var2`` and ``df`` too."""
    own = PenalisedRecord.of(profile.penalty, mode.beta, covariance) or PenalisedRecord(
        {}, {}, {}, covariance, []
    )
    terms, sampling = model._frame.design.terms, own.sampling - mode.shrinkage
    np.fill_diagonal(sampling, np.maximum(sampling.diagonal(), 0))
    left = {
        term: max(df - lost_df(mode, list(terms[term])), 0)
        for term, df in own_df(model, profile, mode).items()
    }
    return replace(own, term_df=left, sampling=sampling)
