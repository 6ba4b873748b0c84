"""Residuals of a Cox model, as running sums. Under Efron's rule they are Efron's, as in R."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...numerics.arrays.blocks import map_blocks, row_blocks
from ...numerics.arrays.grouped import order
from ...numerics.arrays.linear import scale_rows
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.inference import covariance
from ...numerics.risk.risk_sets import ALL, ByRows, Rows
from ...numerics.risk.sweep import TimeSums
from ..fitted_rows import FittedRows
from ..likelihood.partial import PartialLikelihood, State
from ..likelihood.ties import Ties, TimeTerms
from ..record import CoxRecord


class Means(NamedTuple):
    """Per event time, (T, p): the risk set's mean x̄, and x̄ summed against the ``hazard`` and the ``correction``."""

    mean: Floats
    hazard: Floats
    correction: Floats | None


def risk_set_means(likelihood: PartialLikelihood, state: State) -> Means:
    """The means of the covariates at each event time."""
    return means_from(likelihood.ties, state.terms, likelihood.time_sums(state), likelihood.exog.shape[1])


def means_from(ties: Ties, terms: TimeTerms, sweep: Iterable[TimeSums], width: int) -> Means:
    """The means from the sums that `PartialLikelihood.time_sums` gives."""
    shape = (len(terms.total), width)
    means = Means(np.empty(shape), np.empty(shape), np.zeros(shape) if ties.efron else None)
    for block in sweep:
        for whole, part in zip(means, means_at(ties, terms, block), strict=True):
            if whole is not None and part is not None:
                whole[block.times] = part
    return means


def means_at(ties: Ties, terms: TimeTerms, block: TimeSums) -> Means:
    """The means at one block's times. It has no ``correction`` if none of them is tied."""
    total, hazard, correction, square, cross, inner = terms.at(block.times)
    whole = block.sums / total
    if block.failed is None or not ties.efron:
        return Means(whole, whole * hazard, None)
    part = block.failed / total
    mean = (whole * hazard - part * correction) * (total / ties.weight[block.times, None])
    return Means(mean, (whole * square - part * cross) / total, (whole * cross - part * inner) / total)


def expected_events(likelihood: PartialLikelihood, state: State) -> Floats:
    """Each row's cumulative hazard over its time at risk."""
    return state.risk * likelihood.exposure(state.terms.hazard, state.terms.correction)(ALL)


def schoenfeld(likelihood: PartialLikelihood, state: State) -> tuple[Ints, Floats]:
    """The rows that are events, by stratum and time, and x − x̄ for each."""
    slot = likelihood.sets.event_slot
    rows = np.flatnonzero(slot)
    rows = rows.take(order(slot.take(rows)))
    values = likelihood.exog.take(rows, axis=0)
    values -= risk_set_means(likelihood, state).mean.repeat(likelihood.ties.count, axis=0)
    return rows, values


def score(likelihood: PartialLikelihood, state: State) -> ByRows:
    """∫ (x − x̄(t)) dM(t) for each row, unweighted."""
    return score_from(likelihood, state.risk, state.terms, risk_set_means(likelihood, state))


def score_from(
    likelihood: PartialLikelihood, risk: Floats, terms: TimeTerms, means: Means, g: Floats | None = None
) -> ByRows:
    """The score residuals of some rows, given the terms and means of all, with a factor ``g`` at each event time."""
    parts: list[Any] = [terms.hazard, terms.correction, *means]
    if g is not None:
        parts = [None if part is None else (part.T * g).T for part in parts]
    exposure, own = likelihood.exposure(*parts[:2]), likelihood.sets.at_event(parts[2])
    met = likelihood.exposure(*parts[3:])
    observed = likelihood.sets.event if g is None else likelihood.sets.at_event(g)(ALL)

    return lambda rows: score_of(
        likelihood.exog[rows], observed[rows], risk[rows], exposure(rows), met(rows), own(rows)
    )


def score_of(exog: Floats, observed: Any, risk: Floats, exposure: Floats, met: Floats, own: Floats) -> Floats:
    """The score residuals, given each row's sum of the hazard, and of x̄ against it, and x̄ at its ``own`` event."""
    values = scale_rows(met, risk)
    values += scale_rows(exog, observed - risk * exposure)
    return np.subtract(values, own, out=values)


def score_variance(
    likelihood: PartialLikelihood, scores: ByRows, cluster: Ints | None, copies: Floats | None = None
) -> Floats:
    """The cross-product of the `weighted_scores` summed by cluster."""
    return covariance.score_variance(
        lambda rows: weighted_scores(likelihood, scores(rows), rows, copies), likelihood.exog.shape, cluster
    )


def weighted_scores(
    likelihood: PartialLikelihood, scores: Floats, rows: Rows, copies: Floats | None
) -> Floats:
    """The ``scores`` of some rows times their weights, where a row's cluster has so many independent ``copies``."""
    values = likelihood.weighted(scores.T, rows)
    return (values if copies is None else values / np.sqrt(copies[rows])).T


def of_kind(fit: FittedRows, kind: str, weighted: bool) -> pd.Series | pd.DataFrame:
    """The residuals, labelled by the data's index."""
    likelihood, frame = fit.likelihood, fit.frame
    rows: Ints | slice = ALL
    if kind in ("schoenfeld", "scaledsch"):
        events, values = schoenfeld(likelihood, fit.state)
        rows = fit.from_rows(np.arange(frame.sampling.size)).take(events)
    elif kind in ("martingale", "deviance"):
        values = fit.to_rows(likelihood.sets.event - expected_events(likelihood, fit.state))
    else:
        scores, each = score(likelihood, fit.state), np.empty(likelihood.exog.shape)
        map_blocks(lambda block: np.copyto(each[block], scores(block)), row_blocks(len(each), len(fit.beta)))
        values = fit.to_rows(each)
    if kind == "deviance":
        values = deviance(values, frame.response.event)
    if weighted and frame.sampling.weights is not None:
        values = (values.T * frame.sampling.weights[rows]).T
    if values.ndim == 1:
        return pd.Series(values, frame.index, name=kind, copy=False)
    values = rescaled(values, kind, fit.record)
    return pd.DataFrame(values, frame.index[rows], pd.Index(frame.design.column_names), copy=False)


def deviance(martingale: Floats, event: Bools) -> Floats:
    """sign(m) √(−2 (m + δ log(δ − m))), of the martingale residual m."""
    logarithm = np.log(1 - martingale, out=np.zeros(martingale.shape), where=event)
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + logarithm), 0))


def rescaled(values: Floats, kind: str, record: CoxRecord) -> Floats:
    """Schoenfeld or score residuals on the scale of the coefficients, if ``kind`` asks for that."""
    inverse = covariance.finite_part(record.model_covariance)
    if kind == "scaledsch":
        return values @ (inverse * len(values)) + record.params
    if kind.startswith("dfbeta"):
        with np.errstate(invalid="ignore"):
            return values @ (inverse if kind == "dfbeta" else inverse / np.sqrt(inverse.diagonal()))
    return values
