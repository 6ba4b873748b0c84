"""Cox curves with their variance.

A curve's cumulative hazard is H = Σ r dH₀ over its steps, with r the risk in force. Its variance is
Σ r² var(dH₀) + q′Vq, where q = Σ r (x − x̄) dH₀ is its derivative in β and V is the coefficients' covariance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..columns import check_row_order
from ..errors import DataError, listed
from ..formula import Covariates, as_frame
from ..numerics.arguments import number
from ..numerics.arrays import Floats, Ints
from ..numerics.blocks import check_memory, map_blocks, row_blocks
from ..numerics.covariance import finite_part
from ..numerics.grouped import group_sums, order, spans
from ..numerics.kaplan_meier import RiskTable, tabulate, time_grid
from ..numerics.linear import row_variances, scale_rows
from ..numerics.segments import Segments
from ..numerics.ties import tie_to
from ..results.step_curves import StepCurves
from .baseline import Baseline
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
        return tabulate(self.grid, frame.response.event, frame.sampling.weights)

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


@dataclass(frozen=True)
class _Pieces:
    """Stretches ``first:end`` of the baseline's times, with one risk and x each.

    Curve c has the pieces ``bounds[c]:bounds[c + 1]``.
    """

    baseline: Baseline
    timeline: Timeline
    curves: Segments
    bounds: Ints
    first: Ints
    end: Ints
    delay: Floats
    risk: Floats
    exog: Floats

    def blocks(self) -> list[slice]:
        return row_blocks(len(self.curves), self.curves.sizes.max() * self.exog.shape[1])

    def _increments(self, block: slice) -> tuple[Segments, Ints, Ints, Floats, Floats]:
        """For the steps of some curves: the piece, the baseline's step, and what each adds to var H and to q."""
        chosen = slice(self.bounds[block.start], self.bounds[block.stop])
        piece, step = spans(self.first[chosen], self.end[chosen])
        piece += chosen.start
        bounds, risk = self.curves.bounds[block.start : block.stop + 1], self.risk.take(piece)
        slope = scale_rows(self.exog.take(piece, axis=0), self.baseline.hazard.take(step))
        slope -= self.timeline.drift.take(step, axis=0)
        variance = risk**2 * self.timeline.variance.take(step)
        return Segments(bounds - bounds[0]), piece, step, variance, scale_rows(slope, risk)

    def cumulate(self, block: slice) -> tuple[Ints, Floats, Floats, Floats]:
        """The baseline's step, the time, H and its standard error along some curves."""
        local, piece, step, variance, slope = self._increments(block)
        variance = local.accumulate(variance) + row_variances(
            local.accumulate(slope), self.timeline.covariance
        )
        cumhaz = local.accumulate(self.risk.take(piece) * self.baseline.hazard.take(step))
        return step, self.baseline.time.take(step) + self.delay.take(piece), cumhaz, np.sqrt(variance)

    def area_variance(self, beyond: Floats) -> Floats:
        """The variance of the curves' areas. A step in H lowers the area ``beyond`` it in proportion."""
        return np.concatenate(map_blocks(partial(self._area_variance, beyond), self.blocks()))

    def _area_variance(self, beyond: Floats, block: slice) -> Floats:
        local, _, _, variance, slope = self._increments(block)
        area = beyond[self.curves.bounds[block.start] : self.curves.bounds[block.stop]]
        gradient = group_sums(local.codes, slope * area[:, None])
        return group_sums(local.codes, variance * area**2) + row_variances(gradient, self.timeline.covariance)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelCurves(StepCurves):
    """Step curves whose restricted means carry the model's uncertainty."""

    _variance_of_area: Callable[[Floats], Floats]

    def _area_variance(self, beyond: Floats) -> Floats:
        return self._variance_of_area(beyond)


def row_curves(
    fit: "CoxResults",
    baseline: Baseline,
    newdata: Any,
    id: Any,
    given: float | None,
    conf_type: str,
    conf_int: float,
) -> StepCurves:
    """A curve for each row or each id's path. Each row is a piece: a stretch of its stratum's times."""
    rows = _typical_rows(fit) if newdata is None else fit.design.transform(newdata)
    n = len(rows.index)
    strata = np.zeros(n, dtype=np.intp) if rows.strata is None else np.maximum(rows.strata, 0)
    first, end = baseline.bounds[strata], baseline.bounds[strata + 1]
    curve: Ints = np.arange(n)
    delay: Floats = np.zeros(n)
    labels = rows.index

    def passed(times: Floats) -> Ints:
        return baseline.segments.search(baseline.time, tie_to(times, baseline.knots), strata, "right")

    if id is not None:
        labels, curve, start, stop = _paths(fit, newdata, id)
        delay = _delays(curve, start, stop)
        first, end = passed(start), passed(stop)
    if given is not None:
        given = number("given", given)
        first = np.maximum(first, passed(given - delay))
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
    log_risk = np.where(rows.complete, fit.log_risk(rows), np.nan) - baseline.anchor[strata]
    with np.errstate(over="ignore", invalid="ignore"):
        columns: tuple[Any, ...] = (first, end, delay, np.exp(log_risk), rows.exog - fit.model.center)
        by_curve, bounds = order(curve), np.append(0, np.bincount(curve).cumsum())
        curves = Segments(np.append(0, sizes.cumsum()))
        pieces = _Pieces(baseline, fit.timeline, curves, bounds, *(column[by_curve] for column in columns))
        parts = map_blocks(pieces.cumulate, pieces.blocks(), "Curves")
        step, time, cumhaz, error = (np.concatenate(part) for part in zip(*parts, strict=True))
        survival = np.exp(-cumhaz)
        std_err = survival * error
    counts, leading = fit.timeline.counts, by_curve[bounds[:-1]]
    facts = [("Formula:", fit.design.formula)]
    if given is not None:
        facts.append(("Given survival to:", f"{given:g}"))
    return ModelCurves(
        _variance_of_area=pieces.area_variance,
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
        origin=np.full(len(sizes), min(0.0, baseline.time.min())) if id is None else start[leading],
        n=np.full(len(sizes), fit.nobs)
        if rows.strata is None
        else np.bincount(fit.model.frame.strata)[strata[leading]],
        conf_type=conf_type,
        conf_int=conf_int,
        unit=fit.sample.unit,
        title="Survival curves from a Cox model",
        facts=facts,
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
    if isinstance(id, pd.Series) and isinstance(newdata, pd.DataFrame):
        check_row_order(id.index, data.index, "id", "newdata")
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
