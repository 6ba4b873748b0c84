"""Cox curves with their variance.

A curve's cumulative hazard is H = Σ r dH₀ over its steps, with r the risk in force. Its variance is
Σ r² var(dH₀) + q′Vq, where q = Σ r (x − x̄) dH₀ is its derivative in β and V is the coefficients' covariance.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import DataError, listed
from ..formula import Covariates, as_frame
from ..numerics.arguments import number
from ..numerics.arrays import Floats, Ints
from ..numerics.blocks import check_memory, map_blocks, row_blocks
from ..numerics.covariance import finite_part
from ..numerics.grouped import order, spans
from ..numerics.kaplan_meier import RiskTable, tabulate, time_grid
from ..numerics.linear import row_variances
from ..numerics.segments import Segments
from ..results.step_curves import StepCurves
from .residuals import risk_set_means

if TYPE_CHECKING:
    from .results import CoxResults


class Timeline:
    """What the training rows give at each stop time of each stratum; the times are those of `Baseline`."""

    def __init__(self, fit: "CoxResults") -> None:
        self._model, self._state = fit.model, fit.state
        frame = fit.model.frame
        self.grid = time_grid(frame.response.time, frame.response.start, frame.strata)
        #: The coefficients' covariance, without any infinite variance of a runaway column.
        self.covariance = finite_part(fit.record.covariance)

    def spread(self, values: Floats) -> Floats:
        """Values at the event times, with zeros at the other stop times."""
        result = np.zeros((len(self.grid.time), *values.shape[1:]))
        result[self.grid.leaving(self._model.frame.response.event) > 0] = values
        return result

    @cached_property
    def counts(self) -> RiskTable:
        """The weight at risk, failing and censored."""
        frame = self._model.frame
        return tabulate(self.grid, frame.response.event, frame.weights)

    @cached_property
    def variance(self) -> Floats:
        """var(dH₀)."""
        # Under a runaway coefficient the variance can be infinite.
        with np.errstate(over="ignore", divide="ignore"):
            return self.spread(self._state.terms.square / self._state.terms.total**2)

    @cached_property
    def drift(self) -> Floats:
        """x̄ dH₀, for x measured from the model's ``center``."""
        return self.spread(risk_set_means(self._model.likelihood, self._state).hazard)


def row_curves(
    fit: "CoxResults", newdata: Any, id: Any, given: float | None, conf_type: str, conf_int: float
) -> StepCurves:
    """A curve for each row or each id's path. Each row is a piece: a stretch of its stratum's times."""
    rows = _typical_rows(fit) if newdata is None else fit.design.transform(newdata)
    baseline, n = fit.steps, len(rows.index)
    assert baseline is not None
    strata = np.zeros(n, dtype=np.intp) if rows.strata is None else np.maximum(rows.strata, 0)
    first, end = baseline.bounds[strata], baseline.bounds[strata + 1]
    curve: Ints = np.arange(n)
    delay: Floats = np.zeros(n)
    labels = rows.index
    origin = min(0.0, baseline.time.min()) if given is None else number("given", given)
    if id is not None:
        labels, curve, start, stop = _paths(fit, newdata, id)
        delay = _delays(curve, start, stop)
        first, end = (baseline.segments.search(baseline.time, t, strata, "right") for t in (start, stop))
    if given is not None:
        first = np.maximum(first, baseline.segments.search(baseline.time, origin - delay, strata, "right"))
    end = np.maximum(first, end)
    sizes = np.bincount(curve, end - first).astype(np.intp)
    if not n or not sizes.all():
        raise DataError(
            f"No observed time falls in the follow-up of {listed(labels[sizes == 0]) or 'an empty frame'}, so "
            "there is no curve. Give rows that overlap the fitted times, and an earlier given= if any."
        )
    check_memory(
        8.0 * 12 * sizes.sum(),
        f"{len(sizes):,} curves with bands at up to {sizes.max():,} times",
        "Pass fewer rows, or use predict_survival at the times that you need.",
    )
    pieces = order(curve)
    log_risk = np.where(rows.complete, fit.log_risk(rows), np.nan) - baseline.anchor[strata]
    exog, timeline = rows.exog - fit.model.center, fit.timeline
    drift, variance = timeline.drift, timeline.variance
    curves, piece_bounds = Segments(np.append(0, sizes.cumsum())), np.append(0, np.bincount(curve).cumsum())

    def block_of_curves(block: slice) -> tuple[Ints, Floats, Floats, Floats]:
        chosen = pieces[piece_bounds[block.start] : piece_bounds[block.stop]]
        owner, step = spans(first[chosen], end[chosen])
        local = Segments(curves.bounds[block.start : block.stop + 1] - curves.bounds[block.start])
        risk, hazard = np.exp(log_risk[chosen]).take(owner), baseline.hazard.take(step)
        slope = np.einsum("ij,i->ij", exog[chosen].take(owner, axis=0), hazard) - drift.take(step, axis=0)
        slope = local.accumulate(np.einsum("ij,i->ij", slope, risk))
        spread = local.accumulate(risk**2 * variance.take(step)) + row_variances(slope, timeline.covariance)
        time = baseline.time.take(step) + delay[chosen].take(owner)
        return step, time, local.accumulate(risk * hazard), np.sqrt(spread)

    with np.errstate(over="ignore", invalid="ignore"):
        parts = map_blocks(block_of_curves, row_blocks(len(sizes), sizes.max() * exog.shape[1]), "Curves")
        step, time, cumhaz, error = (np.concatenate(part) for part in zip(*parts, strict=True))
        survival = np.exp(-cumhaz)
        std_err = survival * error
    counts, leading = timeline.counts, pieces[piece_bounds[:-1]]
    return StepCurves(
        labels=labels,
        bounds=curves.bounds,
        time=time,
        n_risk=counts.n_risk.take(step),
        n_event=counts.n_event.take(step),
        n_censor=counts.n_censor.take(step),
        survival=survival,
        std_err=std_err,
        cumhaz=cumhaz,
        cumhaz_se=error,
        origin=np.full(len(sizes), origin) if id is None or given is not None else start[leading],
        n=np.full(len(sizes), fit.nobs)
        if rows.strata is None
        else np.bincount(fit.model.frame.strata)[strata[leading]],
        conf_type=conf_type,
        conf_int=conf_int,
        unit=fit.sample.unit,
        title="Survival curves from a Cox model",
        facts=[("Formula:", fit.design.formula)]
        + [("Given survival to:", f"{origin:g}")] * (given is not None),
    )


def _typical_rows(fit: "CoxResults") -> Covariates:
    """The reference row, once in each stratum."""
    names, reference = fit.design.strata_names, fit.reference
    n = max(len(names), 1)
    return Covariates(
        exog=np.tile(reference.means, (n, 1)),
        offset=np.full(n, reference.offset),
        strata=np.arange(n) if names else None,
        complete=np.ones(n, dtype=bool),
        index=pd.Index(list(names) or ["all"]),
    )


def _paths(fit: "CoxResults", newdata: Any, id: Any) -> tuple[pd.Index, Ints, Floats, Floats]:
    """The ids in order of appearance, and each row's id, start and stop."""
    if newdata is None or fit.model.frame.response.start is None:
        raise DataError("id= needs a model of Surv(start, stop, event), and newdata with those columns.")
    data = as_frame(newdata)
    if (id not in data.columns) if isinstance(id, str) else np.shape(id) != (len(data),):
        raise DataError(f"id must name a column of newdata ({listed(data.columns)}) or give each row's id.")
    curve, labels = pd.factorize(data[id] if isinstance(id, str) else pd.Series(id))
    start, stop = fit.design.follow_up(data)
    assert start is not None
    if (unusable := (curve < 0) | ~(start < stop)).any():
        raise DataError(
            f"A path needs an id and a start before a stop in every row; correct {listed(data.index[unusable])}."
        )
    return labels, curve, start, stop


def _delays(curve: Ints, start: Floats, stop: Floats) -> Floats:
    """What to add to each piece's times so that it follows on from the one before, as when a clock is reset."""
    pieces = order(curve)
    paths = Segments(np.append(0, np.bincount(curve).cumsum()))
    start, stop = start[pieces], stop[pieces]
    delay = np.empty(len(curve))
    delay[pieces] = paths.accumulate(paths.shifted(stop, start[paths.bounds[:-1]]) - start)
    return delay
