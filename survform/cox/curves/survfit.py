"""A Cox curve for each row, with its variance: R's ``survfit.coxph``.

A curve's cumulative hazard is H = Σ r dH₀ over its steps, with r the risk in force. Its variance is
Σ r² var(dH₀) + q′Vq, where q = Σ r (x − x̄) dH₀ is its derivative in β and V is the coefficients' covariance.
Where the rows are not independent, neither are the steps, and `Influence` gives the first part.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...checks import number
from ...data import check_row_order
from ...errors import DataError, listed
from ...formula import Covariates, as_frame
from ...formula.frame.subjects import head_counts
from ...numerics.arrays.blocks import check_memory, map_blocks, row_blocks
from ...numerics.arrays.grouped import group_sums, order, spans
from ...numerics.arrays.linear import row_variances, scale_rows
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Floats, Ints
from ...numerics.risk.ties import tie_to
from ...results.report.labels import group_labels
from ..fitted_rows import FittedRows
from .baseline import Baseline, log_risk_of
from .baseline_variance import BaselineVariance
from .model_curves import ModelCurves


@dataclass(frozen=True)
class _Pieces:
    """Stretches ``first:end`` of the baseline's times, with one risk and x each.

    Curve c has the pieces ``bounds[c]:bounds[c + 1]``. ``step_variance`` is what each step adds to the
    variance of H₀ since the curves began; None if that depends on a curve's path.
    """

    baseline: Baseline
    variance: BaselineVariance
    step_variance: Floats | None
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
        slope -= self.variance.drift.take(step, axis=0)
        return Segments(bounds - bounds[0]), piece, step, risk, scale_rows(slope, risk)

    def cumulate(self, block: slice) -> tuple[Ints, Floats, Floats, Floats]:
        """The baseline's step, the time, H and its standard error along some curves."""
        local, piece, step, risk, slope = self._increments(block)
        if self.step_variance is None:
            first = local.bounds.take(local.codes)
            variance = self.variance.of_spans(step, risk, first, np.arange(len(step)) + 1)
        else:
            variance = np.maximum(local.accumulate(risk**2 * self.step_variance.take(step)), 0)
        variance += row_variances(local.accumulate(slope), self.variance.covariance)
        cumhaz = local.accumulate(risk * self.baseline.hazard.take(step))
        return step, self.baseline.time.take(step) + self.delay.take(piece), cumhaz, np.sqrt(variance)

    def area_variance(self, beyond: Floats) -> Floats:
        """The variance of the curves' areas. A step in H lowers the area ``beyond`` it in proportion."""
        return np.concatenate(map_blocks(partial(self._area_variance, beyond), self.blocks()))

    def _area_variance(self, beyond: Floats, block: slice) -> Floats:
        local, _, step, risk, slope = self._increments(block)
        area = beyond[self.curves.bounds[block.start] : self.curves.bounds[block.stop]]
        gradient = group_sums(local.codes, slope * area[:, None])
        if self.variance.influence is None:
            variance = group_sums(local.codes, (risk * area) ** 2 * self.variance.steps.take(step))
        else:
            variance = self.variance.of_spans(step, risk * area, local.bounds[:-1], local.bounds[1:])
        return variance + row_variances(gradient, self.variance.covariance)


def row_curves(
    variance: BaselineVariance, newdata: Any, id: Any, given: float | None, build: Callable[..., ModelCurves]
) -> ModelCurves:
    """A curve for each row or each id's path. Each row is a piece: a stretch of its stratum's times."""
    fit, baseline = variance.fit, variance.fit.baseline
    rows = _typical_rows(fit) if newdata is None else fit.frame.design.transform(newdata)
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
        "Pass fewer rows, or use predict_survival (for crr, predict_incidence) at the times that you need.",
    )
    log_risk = np.where(rows.complete, log_risk_of(rows, fit.beta), np.nan) - baseline.anchor[strata]
    with np.errstate(over="ignore", invalid="ignore"):
        columns: tuple[Any, ...] = (first, end, delay, np.exp(log_risk), rows.exog - fit.center)
        by_curve, bounds = order(curve), np.append(0, np.bincount(curve).cumsum())
        curves = Segments(np.append(0, sizes.cumsum()))
        after = None if given is None else tie_to(np.array([given]), baseline.knots)[0]
        steps = None
        if id is None or variance.influence is None:
            steps = variance.steps if after is None else variance.steps_after(after)
        pieces = _Pieces(baseline, variance, steps, curves, bounds, *(each[by_curve] for each in columns))
        parts = map_blocks(pieces.cumulate, pieces.blocks(), "Curves")
        step, time, cumhaz, error = (np.concatenate(part) for part in zip(*parts, strict=True))
        survival = np.exp(-cumhaz)
        std_err = survival * error
    frame, counts, leading = fit.frame, fit.counts, by_curve[bounds[:-1]]
    fitted = np.zeros(frame.sampling.size, dtype=np.intp) if frame.strata is None else frame.strata
    subjects = head_counts(frame, fitted, len(baseline.segments))
    return build(
        [] if given is None else [("Given survival to:", f"{given:g}")],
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
        n=np.rint(subjects).astype(np.intp)[strata[leading]],
    )


def _typical_rows(fit: FittedRows) -> Covariates:
    """The reference row, once in each stratum."""
    names, reference = fit.frame.design.strata_names, fit.reference
    n, index = max(len(names), 1), pd.Index(list(group_labels(fit.frame.design.coding.strata)))
    exog, offset = np.tile(reference.means, (n, 1)), np.full(n, reference.offset)
    return Covariates(exog, offset, np.arange(n) if names else None, np.ones(n, dtype=bool), index)


def _paths(fit: FittedRows, newdata: Any, id: Any) -> tuple[pd.Index, Ints, Floats, Floats]:
    """The ids in order of appearance, and each row's id, start and stop."""
    if newdata is None or fit.frame.response.start is None:
        raise DataError("id= needs a model of Surv(start, stop, event), and newdata with those columns.")
    data = as_frame(newdata)
    if (id not in data.columns) if isinstance(id, str) else np.shape(id) != (len(data),):
        raise DataError(f"id must name a column of newdata ({listed(data.columns)}) or give each row's id.")
    if isinstance(id, pd.Series) and isinstance(newdata, pd.DataFrame):
        check_row_order(id.index, data.index, "id", "newdata")
    curve, labels = pd.factorize(data[id] if isinstance(id, str) else pd.Series(id))
    start, stop = fit.frame.design.follow_up(data)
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
