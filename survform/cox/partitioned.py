"""The Cox model on a Dask frame, whose rows are first put in order; see `partitioned.ordering`.

An iteration makes three passes. The first sums the risks at the shared steps, from which the client takes the terms
of the knots. In the second each partition takes the terms of its own event times, if there are any. The third gives
the gradient and the information.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataWarning, UnsupportedError, warn
from ..formula import ModelFrame
from ..formula.frame.sampling import declared_weight_type
from ..formula.frame.subjects import FEW_CLUSTERS
from ..numerics.arrays.blocks import row_blocks
from ..numerics.arrays.grouped import group_sums
from ..numerics.arrays.types import Floats, Ints
from ..numerics.inference.covariance import check_clusters
from ..numerics.optimize.newton import Quadratic
from ..numerics.optimize.objective import Objective
from ..numerics.risk.sweep import TimeSums
from ..partitioned import Dataset, Ordered, Parts, TimeAxis, concordance_of
from ..partitioned.ordering import OrderedRows
from ..partitioned.tables import unit_products
from . import checks
from .curves.baseline import Baseline
from .diagnostics.residuals import Means, means_from
from .estimation import estimate, tests_at_start
from .likelihood.ordered import Point, Share
from .likelihood.partial import safe_shift
from .likelihood.ties import Ties, TimeTerms
from .record import Reference
from .results import CoxResults

_SUPPORTS = {"right", "counting", "strata", "offset", "cluster"}


class PartitionedCox:
    """The rows of a Dask frame as a `CoxProblem`."""

    def __init__(self, formula: str, data: Any, ties: str, robust: bool | None, **options: Any) -> None:
        checks.check_options(ties, robust)
        if ties == "exact":
            raise UnsupportedError('ties="exact" is not available on a Dask frame. Use ties="efron".')
        if options["id"] is not None:
            raise UnsupportedError(
                "coxph on a Dask frame has no option 'id'. For a robust variance, use cluster=."
            )
        options["weight_type"] = declared_weight_type(options["weight_type"], options["weights"], robust)
        data = Dataset.read(formula, data, "coxph", _SUPPORTS, **options)
        self.ties, self.exog_names = ties, list(data.design.column_names)
        *sums, units = data.frames.sum(partial(_describe, max(data.design.n_strata, 1), robust))
        units = units and (data.n_clusters or units)
        if 0 < units < FEW_CLUSTERS:
            check_clusters(np.arange(units))
            kind = "clusters" if data.n_clusters else "rows"
            raise UnsupportedError(
                f"A robust variance of {units} {kind} needs the jackknife, which a fit to a Dask frame lacks. "
                "Fit to data.compute()."
            )
        self.totals, self._n_clusters = _Totals(*sums), units or None
        self.center = self.totals.means(weighted=not data.level_counts.start_stop)
        self.axis = axis = TimeAxis.of(data.frames)
        self.ordered = Ordered.of(data, axis, partial(_centred, self.center), len(self.exog_names))
        # Without the frames, a cluster can let go of the rows in their first order.
        self.data = data = replace(data, frames=Parts([]))
        self.last_stretch = axis.last_stretch()
        if robust is None and not data.n_clusters and (sentence := axis.recurrences()):
            warn(f"{sentence} If so, the variance is too small. Pass cluster=.", DataWarning)
        count, weight, inside = self.ordered.parts.sum(_events)
        #: The steps that are knots with events, and those events.
        self.knots, self.has_event = np.flatnonzero(count), count + inside > 0
        self.events = Ties(count[self.knots], weight[self.knots], ties == "efron" and bool(count.max() > 1))

    @property
    def _objective(self) -> Objective:
        return Objective(self, None, float(self.totals.weight.sum() / self.totals.count))

    def fit(self, init: Any, max_iter: int, tol: float) -> CoxResults:
        """Fit, and take from the partitions all that the result will need."""
        record = estimate(self, init, max_iter, tol)
        beta, data = np.nan_to_num(record.params), self.data
        return CoxResults._without_rows(
            _design=data.design,
            _record=record,
            _sample=data.sample,
            _level_counts=data.level_counts,
            concordance=concordance_of(data, self.ordered, beta),
            _steps=self._baseline(beta),
            _reference=self.totals.reference(self.center, beta, bool(data.design.n_strata)),
            _last_stretch=self.last_stretch,
            _at_start=tests_at_start(self, record),
        )

    def _baseline(self, beta: Floats) -> Baseline:
        (point, _, terms, _), axis, ordered = self._gather(beta, columns=False), self.axis, self.ordered
        hazard, inside = np.zeros(len(axis.has_event)), axis.has_event.copy()
        inside[ordered.places] = False
        hazard[ordered.places[self.knots // ordered.knots.stride]] = terms.hazard
        if inside.any():
            hazard[inside] = np.concatenate(ordered.parts.collect(_at(point, Share.own_hazard)))
        ends = np.flatnonzero(axis.counts["stops"])
        time, strata = axis.only(ends)
        anchor = np.full(len(strata), self.center @ np.append(beta, 1))
        return Baseline(
            time, strata.bounds, hazard[ends], anchor if point.shift is None else anchor + point.shift
        )

    def _gather(self, beta: Floats, shift: Floats | None = None, columns: bool = True) -> "_Sums":
        """The first pass. The hazard alone needs no sums of the ``columns``."""
        efron, knots, parts = self.events.efron, self.knots, self.ordered.parts
        point = Point(beta, self.ties == "efron", self.has_event, self._on_steps(self.events.tied), shift)
        reward, extreme, total, failing, sums = parts.sum(_at(point, Share.step_sums, columns))
        if extreme and shift is None:
            return self._gather(
                beta, safe_shift(parts.reduce(_at(point, Share.highest), np.maximum)), columns
            )
        if self.ordered.knots.stride > 1:
            point = point._replace(total=total, sums=sums[0])
        terms = self.events.terms(total[knots], failing[knots] if efron else None)
        return _Sums(
            point,
            float(reward),
            terms,
            TimeSums(slice(None), sums[0, knots], sums[1, knots] if efron else None),
        )

    def _on_steps(self, values: Any) -> Any:
        """Values at the knots with events, or None, with zeros at the other steps."""
        if values is None:
            return None
        result = np.zeros((len(self.has_event), *values.shape[1:]), values.dtype)
        result[self.knots] = values
        return result

    def _over_own_times(self, point: Point, method: Callable[..., Any]) -> list[Any]:
        return [0.0] * 3 if point.total is None else self.ordered.parts.sum(_at(point, method))

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood, gradient and information at ``beta``."""
        return self._evaluate(beta) if beta.any() else self._at_zero

    @cached_property
    def _at_zero(self) -> Quadratic:
        """Newton's method starts here, and the global tests come back to it."""
        return self._evaluate(np.zeros(len(self.exog_names)))

    def _evaluate(self, beta: Floats) -> Quadratic:
        point, reward, terms, sums = self._gather(beta)
        log_total, mean_products, hazard = self._over_own_times(point, Share.own_sums)
        baseline = self._on_steps(terms.hazard) + hazard, self._on_steps(terms.correction)
        gradient, products = self.ordered.parts.sum(_at(point, Share.row_sums, *baseline))
        information = products - mean_products - terms.mean_products(*sums)
        return Quadratic(reward - terms.log_total - log_total, gradient, information, products.diagonal())

    def _score_variance(self, beta: Floats) -> Floats:
        """The middle of the sandwich."""
        point, _, terms, sums = self._gather(beta)
        hazard, moments, *_ = self._over_own_times(point, Share.own_means)
        means = Means(*map(self._on_steps, means_from(self.events, terms, [sums], len(beta))))
        terms = terms._replace(
            hazard=self._on_steps(terms.hazard) + hazard, correction=self._on_steps(terms.correction)
        )
        copies = self.data.sample.weight_type == "frequency" and not self.data.n_clusters
        scores = _at(point, Share.scores, terms, means._replace(hazard=means.hazard + moments), copies)
        return unit_products(self.ordered.parts, scores, self.ordered.by_unit)


class _Sums(NamedTuple):
    """The first pass: the sum of the events' log-risks, and the terms and sums at the knots."""

    point: Point
    reward: float
    terms: TimeTerms
    sums: TimeSums


@dataclass(frozen=True)
class _Totals:
    """Sums of the columns, followed by the offset: plain, and weighted by stratum."""

    count: int
    plain: Floats
    weight: Floats
    weighted: Floats
    #: For each column, the partitions in which it holds a value other than −1, 0 and 1.
    not_signs: Ints

    def means(self, weighted: bool) -> Floats:
        return self.weighted.sum(axis=0) / self.weight.sum() if weighted else self.plain / self.count

    def reference(self, center: Floats, beta: Floats, stratified: bool) -> Reference:
        strata = self.weighted[:, :-1] @ beta / self.weight + self.means(False)[-1] if stratified else None
        return Reference(np.where(self.not_signs > 0, center[:-1], 0.0), strata, float(self.means(True)[-1]))


def _describe(n_strata: int, robust: bool | None, frame: ModelFrame) -> list[Any]:
    checks.check_weights(frame)
    n, p = frame.exog.shape
    weights = frame.sampling.row_weights
    strata = np.zeros(n, dtype=np.intp) if frame.strata is None else frame.strata
    plain, weighted, not_signs = np.zeros(p + 1), np.zeros((n_strata, p + 1)), np.zeros(p, dtype=np.intp)
    for j in range(p + (frame.offset is not None)):
        column: Any = frame.exog.column(j) if j < p else frame.offset
        plain[j] = column.sum()
        weighted[:, j] = (
            column @ weights if frame.strata is None else group_sums(strata, column * weights, n_strata)
        )
        not_signs[j : j + 1] = any((part != np.sign(part)).any() for part in (column[:1], column))
    # The independent rows behind a robust variance; none if the variance is the model's.
    units = int(np.rint(np.maximum(frame.sampling.counts, 1)).sum()) * checks.is_robust(frame, robust)
    return [n, plain, group_sums(strata, weights, n_strata), weighted, not_signs, units]


def _centred(center: Floats, frame: ModelFrame) -> tuple[Floats, Floats | None]:
    exog = np.empty(frame.exog.shape)
    for rows in row_blocks(*exog.shape):
        np.subtract(frame.exog.dense(rows), center[:-1], out=exog[rows])
    return exog, None if frame.offset is None else frame.offset - center[-1]


def _events(rows: OrderedRows) -> list[Any]:
    """At each step, the number and the weight of the events at a knot, and whether an interval has events."""
    sets, ones = rows.shared, np.ones(len(rows.exog))
    inside = (np.arange(len(sets.time)) == rows.step) * int(rows.tail is not None)
    weights = ones if rows.weights is None else rows.weights
    return [sets.event_totals(ones).astype(np.intp), sets.event_totals(weights), inside]


def _at(point: Point, method: Callable[..., Any], *arguments: Any) -> Callable[[OrderedRows], Any]:
    """A method of `Share`, as work on a partition."""

    def work(rows: OrderedRows) -> Any:
        # The client's error state does not reach the workers, and a trial step may overflow.
        with np.errstate(all="ignore"):
            return method(Share(point, rows), *arguments)

    return work
