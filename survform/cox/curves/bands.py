"""Cox curves with their variance.

A curve's cumulative hazard is H = Σ r dH₀ over its steps, with r the risk in force. Its variance is
Σ r² var(dH₀) + q′Vq, where q = Σ r (x − x̄) dH₀ is its derivative in β and V is the coefficients' covariance.
Where the rows are not independent, neither are the steps, and `Influence` gives the first part.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...checks import number
from ...data import check_row_order
from ...errors import DataError, UnsupportedError, listed
from ...formula import Covariates, as_frame
from ...formula.frame.subjects import head_counts
from ...numerics.arrays.blocks import check_memory, map_blocks, row_blocks
from ...numerics.arrays.grouped import group_sums, order, spans
from ...numerics.arrays.linear import row_variances, scale_rows
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Floats, Ints
from ...numerics.inference.tails import normal_quantile, student_quantile
from ...numerics.risk.ties import tie_to
from ...results.curves.survival import StepCurves
from ...results.report.labels import group_labels
from ...results.report.summary import Summary
from .baseline import Baseline
from .timeline import BaselineTimes

if TYPE_CHECKING:
    from ..results import CoxResults


@dataclass(frozen=True)
class _Pieces:
    """Stretches ``first:end`` of the baseline's times, with one risk and x each.

    Curve c has the pieces ``bounds[c]:bounds[c + 1]``. ``variance`` is what each step adds to the variance of
    H₀ since the curves began; None if that depends on a curve's path.
    """

    baseline: Baseline
    timeline: BaselineTimes
    variance: Floats | None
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
        """For the steps of some curves: the piece, the baseline's step, the risk, and what each adds to q."""
        chosen = slice(self.bounds[block.start], self.bounds[block.stop])
        piece, step = spans(self.first[chosen], self.end[chosen])
        piece += chosen.start
        bounds, risk = self.curves.bounds[block.start : block.stop + 1], self.risk.take(piece)
        slope = scale_rows(self.exog.take(piece, axis=0), self.baseline.hazard.take(step))
        slope -= self.timeline.drift.take(step, axis=0)
        return Segments(bounds - bounds[0]), piece, step, risk, scale_rows(slope, risk)

    def cumulate(self, block: slice) -> tuple[Ints, Floats, Floats, Floats]:
        """The baseline's step, the time, H and its standard error along some curves."""
        local, piece, step, risk, slope = self._increments(block)
        if self.variance is None:
            first = local.bounds.take(local.codes)
            variance = self.timeline.span_variances(step, risk, first, np.arange(len(step)) + 1)
        else:
            variance = np.maximum(local.accumulate(risk**2 * self.variance.take(step)), 0)
        variance += row_variances(local.accumulate(slope), self.timeline.covariance)
        cumhaz = local.accumulate(risk * self.baseline.hazard.take(step))
        return step, self.baseline.time.take(step) + self.delay.take(piece), cumhaz, np.sqrt(variance)

    def area_variance(self, beyond: Floats) -> Floats:
        """The variance of the curves' areas. A step in H lowers the area ``beyond`` it in proportion."""
        return np.concatenate(map_blocks(partial(self._area_variance, beyond), self.blocks()))

    def _area_variance(self, beyond: Floats, block: slice) -> Floats:
        local, _, step, risk, slope = self._increments(block)
        area = beyond[self.curves.bounds[block.start] : self.curves.bounds[block.stop]]
        gradient = group_sums(local.codes, slope * area[:, None])
        if self.timeline.influence is None:
            variance = group_sums(local.codes, (risk * area) ** 2 * self.timeline.variance.take(step))
        else:
            variance = self.timeline.span_variances(step, risk * area, local.bounds[:-1], local.bounds[1:])
        return variance + row_variances(gradient, self.timeline.covariance)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelCurves(StepCurves):
    """Step curves whose restricted means carry the model's uncertainty."""

    _variance_of_area: Callable[[Floats], Floats]
    #: Student's degrees of freedom for the limits, if the clusters are few.
    _t_df: float | None = None
    #: Whether the curves were computed only at times that the user chose, and are unknown between them.
    _chosen_times: bool = False

    def _area_variance(self, beyond: Floats) -> Floats:
        return self._variance_of_area(beyond)

    @property
    def _widening(self) -> float:
        return float(student_quantile(1 - self.conf_int, self._t_df) / normal_quantile(1 - self.conf_int))

    def _limits(self, estimate: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        return super()._limits(estimate, std_err * self._widening)

    def _mean_columns(self, mean: Floats, variance: Floats, *rest: Any) -> dict[str, Floats]:
        columns = super()._mean_columns(mean, variance * self._widening**2, *rest)
        return columns | {"std_err": columns["std_err"] / self._widening}

    def _notes(self) -> list[str]:
        return (
            []
            if self._t_df is None
            else [f"The clusters are few: Student's t on {self._t_df:.1f} df is used."]
        )

    def summary(self, times: Any = None, *, extend: bool = False) -> Summary:
        """A line for each curve or, given ``times`` here or to ``standardize``, the :meth:`table` at those times."""
        return super().summary(self._by_default(times), extend=extend)

    def table(self, times: Any = None, *, extend: bool = False) -> pd.DataFrame:
        """The curves at chosen times, as a long frame; see `StepCurves.table`."""
        return super().table(self._by_default(times), extend=extend)

    def _by_default(self, times: Any) -> Any:
        return np.unique(self.time) if times is None and self._chosen_times else times

    def _last_step(self, times: Floats, curves: Ints) -> Ints:
        rows = super()._last_step(times, curves)
        if self._chosen_times:
            between = (times != self.time[rows]) & (times < self.end[curves]) & (times > self.origin[curves])
            if between.any():
                raise self._unknown_between(
                    f"The value at {listed(np.unique((times + 0 * rows)[between]), 3)}"
                )
        return rows

    def _quantiles(self, probs: Floats) -> list[Floats]:
        if self._chosen_times:
            raise self._unknown_between("A quantile")
        return super()._quantiles(probs)

    def _widths(self, horizon: float) -> tuple[Floats, Floats]:
        if self._chosen_times:
            raise self._unknown_between("A restricted mean")
        return super()._widths(horizon)

    def _unknown_between(self, wanted: str) -> UnsupportedError:
        return UnsupportedError(
            f"{wanted} is not known, as the curves were computed only at {listed(np.unique(self.time))}. "
            "Call standardize without times=."
        )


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
    rows = _typical_rows(fit) if newdata is None else fit._design.transform(newdata)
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
    log_risk = np.where(rows.complete, fit._log_risk(rows), np.nan) - baseline.anchor[strata]
    with np.errstate(over="ignore", invalid="ignore"):
        columns: tuple[Any, ...] = (first, end, delay, np.exp(log_risk), rows.exog - fit.model._center)
        by_curve, bounds = order(curve), np.append(0, np.bincount(curve).cumsum())
        curves = Segments(np.append(0, sizes.cumsum()))
        timeline = fit._timeline
        variance: Floats | None = None
        if id is None or timeline.influence is None:
            variance = (
                timeline.variance
                if given is None
                else timeline.variance_after(tie_to(np.array([given]), baseline.knots)[0])
            )
        pieces = _Pieces(baseline, timeline, variance, curves, bounds, *(each[by_curve] for each in columns))
        parts = map_blocks(pieces.cumulate, pieces.blocks(), "Curves")
        step, time, cumhaz, error = (np.concatenate(part) for part in zip(*parts, strict=True))
        survival = np.exp(-cumhaz)
        std_err = survival * error
    counts, leading = fit._timeline.counts, by_curve[bounds[:-1]]
    frame = fit.model._frame
    fitted = np.zeros(fit.nobs, dtype=np.intp) if frame.strata is None else frame.strata
    subjects = head_counts(frame, fitted, len(baseline.segments))
    facts = [("Formula:", fit._design.formula)]
    if given is not None:
        facts.append(("Given survival to:", f"{given:g}"))
    return ModelCurves(
        _variance_of_area=pieces.area_variance,
        _t_df=fit._least_df(fit._estimated),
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
        n=np.rint(subjects).astype(np.intp)[strata[leading]],
        conf_type=conf_type,
        conf_int=conf_int,
        unit=fit._sample.unit,
        _title="Survival curves from a Cox model",
        _facts=facts,
    )


def _typical_rows(fit: "CoxResults") -> Covariates:
    """The reference row, once in each stratum."""
    names, reference = fit._design.strata_names, fit._reference
    n = max(len(names), 1)
    return Covariates(
        exog=np.tile(reference.means, (n, 1)),
        offset=np.full(n, reference.offset),
        strata=np.arange(n) if names else None,
        complete=np.ones(n, dtype=bool),
        index=pd.Index(list(group_labels(fit._design.coding.strata))),
    )


def _paths(fit: "CoxResults", newdata: Any, id: Any) -> tuple[pd.Index, Ints, Floats, Floats]:
    """The ids in order of appearance, and each row's id, start and stop."""
    if newdata is None or fit.model._frame.response.start is None:
        raise DataError("id= needs a model of Surv(start, stop, event), and newdata with those columns.")
    data = as_frame(newdata)
    if (id not in data.columns) if isinstance(id, str) else np.shape(id) != (len(data),):
        raise DataError(f"id must name a column of newdata ({listed(data.columns)}) or give each row's id.")
    if isinstance(id, pd.Series) and isinstance(newdata, pd.DataFrame):
        check_row_order(id.index, data.index, "id", "newdata")
    curve, labels = pd.factorize(data[id] if isinstance(id, str) else pd.Series(id))
    start, stop = fit._design.follow_up(data)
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
