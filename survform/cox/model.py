"""The Cox model: checked input, and the fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..errors import DataError, UnsupportedError, check_choice, listed
from ..formula import ModelFrame
from ..numerics.arrays import Floats, Ints
from ..numerics.blocks import check_memory, map_blocks, row_blocks, single_blas_thread
from ..numerics.covariance import invert, quadratic_test, score_variance
from ..numerics.grouped import group_sums, order
from ..numerics.newton import MAX_ITER, TOL, Optimum, newton
from ..numerics.risk_sets import RiskSets
from ..results.model import Model
from ..results.nested import outside_span
from ..surv import Surv
from . import residuals
from .exact import ExactLikelihood
from .likelihood import PartialLikelihood
from .record import CoxRecord
from .results import CoxResults
from .time_transform import Transform, expand, transforms_by_term


class CoxPH(Model):
    """The proportional hazards model h(t | x) = h₀(t) exp(xβ), before it is fitted.

    Build it with ``CoxPH.from_formula(formula, data, ...)`` or from a matrix.

    Parameters
    ----------
    endog : Surv
        Right-censored or start-stop times.
    exog : frame or array, shape (n, p)
    ties, robust, tt
        As in :func:`coxph`.
    **data
        ``weights``, ``strata``, ``offset``, ``id`` and ``cluster`` as arrays, and ``missing``.

    Examples
    --------
    >>> import survform as sf
    >>> data = sf.datasets.load("lung")
    >>> sf.CoxPH(sf.Surv(data.time, data.status), data[["age", "sex"]]).fit().params.round(4).to_dict()
    {'age': 0.017, 'sex': -0.5132}
    """

    name = "coxph"
    supports = frozenset({"right", "counting", "strata", "cluster", "offset", "tt"})
    results: type[CoxResults] = CoxResults

    def __init__(
        self,
        endog: Surv | ModelFrame,
        exog: Any = None,
        *,
        ties: str = "efron",
        robust: bool | None = None,
        tt: Transform | Sequence[Transform] | None = None,
        **data: Any,
    ) -> None:
        check_choice("ties", ties, ("efron", "breslow", "exact"))
        check_choice("robust", robust, (None, True, False))
        frame = self._read(endog, exog, **data)
        transforms = transforms_by_term(frame.design, tt)
        self.ties, self.tt = ties, tt
        self.robust, self.cluster = _variance_rule(frame, robust)
        _check_combinations(frame, ties, self.robust)
        sets = self._risk_sets(frame)
        #: The frame's row behind each row of the likelihood; None when they are the same rows in the same order.
        self.source: Ints | None = None
        if not transforms and len(row_blocks(*frame.exog.shape)) > 1:
            # In time order every pass reads memory in sequence, which is several times as fast.
            self.source = order(2 * sets.exit + sets.event)
            sets = sets.take(self.source)
        matrix = _working_matrix(frame, self.source)
        if transforms:
            sets, matrix, self.source, design = expand(sets, matrix, frame.design, transforms)
            self.frame = replace(self.frame, design=design)
        weights, offset = self.from_rows(frame.weights), self.from_rows(frame.offset)
        #: What was subtracted from each column, to keep the sums of squares small: its mean, which R weights
        #: except on start-stop rows.
        self.center = _centre(matrix, weights if frame.response.start is None else None)
        self.likelihood = PartialLikelihood(sets, matrix, weights, offset, ties == "efron")

    def from_rows(self, values: Any) -> Any:
        """Values of the frame's rows, or None, for the likelihood's rows."""
        return values if values is None or self.source is None else values.take(self.source, axis=0)

    def to_rows(self, values: Floats) -> Floats:
        """Values of the likelihood's rows, summed for each of the frame's rows."""
        return values if self.source is None else group_sums(self.source, values, len(self.frame.response))

    def _risk_sets(self, frame: ModelFrame) -> RiskSets:
        response = frame.response
        return RiskSets.of(response.start, response.time, response.event, frame.strata)

    def fit(self, init: Any = None, max_iter: int = MAX_ITER, tol: float = TOL) -> CoxResults:
        """Maximise the partial likelihood by Newton's method; the arguments are as in :func:`coxph`."""
        start = read_init(init, self.exog_names)
        with single_blas_thread(self.likelihood.exog.size):
            optimum = self._maximise(self.likelihood, start, max_iter, tol)
            optimum.report(self.exog_names)
            llnull = self.refit([])[0] if start.any() else optimum.first.loglik
            record = CoxRecord.of(optimum, self.ties, start, llnull)
            if self.robust:
                record = self._with_sandwich(record, optimum)
        return self.results(self, record)

    def _maximise(self, likelihood: PartialLikelihood, start: Floats, max_iter: int, tol: float) -> Optimum:
        exact = self.ties == "exact" and likelihood.ties.count.max() > 1
        return newton(
            (ExactLikelihood.of(likelihood) if exact else likelihood).evaluate, start, max_iter, tol
        )

    def refit(self, columns: list[int]) -> tuple[float, int]:
        """The greatest log-likelihood, and the coefficients estimated, with only some of the columns."""
        likelihood = replace(self.likelihood, exog=self.likelihood.exog.take(columns, axis=1))
        optimum = self._maximise(likelihood, np.zeros(len(columns)), MAX_ITER, TOL)
        return optimum.last.loglik, int((~optimum.aliased).sum())

    def not_nested_in(self, other: Self) -> str | None:
        """Why this model is no special case of ``other``, which has the same rows; None if it is one."""
        mine, theirs = self.likelihood, other.likelihood
        if self.ties != other.ties:
            return f"they treat ties as {self.ties!r} and as {other.ties!r}"
        if not np.array_equal(np.asarray(self.frame.strata), np.asarray(other.frame.strata)):
            return "their strata differ"
        if self.frame.design.time_terms and not other.frame.design.time_terms:
            return "only the first has a tt() term"

        def aligned(values: Floats) -> Floats:
            return values if self.frame.design.time_terms else other.from_rows(self.to_rows(values))

        shift = np.zeros(len(theirs.exog)) + (0 if mine.offset is None else aligned(mine.offset))
        shift -= 0 if theirs.offset is None else theirs.offset
        outside = outside_span(np.column_stack([aligned(mine.exog), shift]), theirs.exog)
        names = np.array([*self.exog_names, "the offset"])[outside]
        return f"the second cannot express {listed(names)}" if len(names) else None

    def _with_sandwich(self, record: CoxRecord, optimum: Optimum) -> CoxRecord:
        finite = np.where(np.isfinite(optimum.covariance), optimum.covariance, 0.0)
        sandwich = finite @ self._score_variance(optimum.params) @ finite
        covariance = np.where(np.isfinite(optimum.covariance), (sandwich + sandwich.T) / 2, np.inf)
        clusters = len(self.frame.response) if self.cluster is None else int(self.cluster.max()) + 1
        return replace(record, covariance=covariance, robust=True, n_clusters=clusters)

    def _score_variance(self, beta: Floats) -> Floats:
        likelihood, cluster = self.likelihood, self.cluster
        scores = residuals.score(likelihood, likelihood.state(beta))
        if likelihood.weights is not None:
            scores *= likelihood.weights[:, None]
        if cluster is None and self.frame.design.time_terms:
            return score_variance(scores, self.source)
        return score_variance(scores, self.from_rows(cluster))

    def robust_score(self, beta: Floats) -> float:
        """The score statistic at ``beta`` with the sandwich's variance of the score."""
        point = self.likelihood.evaluate(beta)
        free = np.flatnonzero(~invert(point.information, point.magnitude)[1])
        return quadratic_test(point.gradient[free], self._score_variance(beta)[np.ix_(free, free)])[0]


def coxph(
    formula: str, data: Any, *, init: Any = None, max_iter: int = MAX_ITER, tol: float = TOL, **options: Any
) -> CoxResults:
    """Fit Cox's proportional hazards model, h(t | x) = h₀(t) exp(xβ): R's ``survival::coxph``.

    Parameters
    ----------
    formula : str
        ``Surv(time, event)`` or ``Surv(start, stop, event)``, then ``~`` and the terms, which may include
        ``strata()``, ``cluster()``, ``offset()`` and ``tt()``.
    data : pandas, polars or Dask frame, Arrow table or dict of arrays
    init : array-like, optional
        Starting coefficients. As in R, the three global tests are then tests of β = ``init``.
    max_iter : int
        The most Newton steps. With 0 the result describes the model at ``init``.
    tol : float
        The fit stops after a step that raises twice the log-likelihood by less than this.
    **options
        ``ties`` is "efron" (the default), "breslow" or "exact". ``robust`` chooses the sandwich variance,
        which is the default given a cluster, a weight that is not whole, or an ``id`` with several events.
        ``tt`` is a function of the arrays ``x`` and ``t`` for the ``tt()`` terms, or one for each.
        ``weights``, ``subset``, ``id``, ``cluster``, ``missing``, ``engine``, ``context`` and ``time_unit``
        are as in ``CoxPH.from_formula``.

    Examples
    --------
    >>> import survform as sf
    >>> fit = sf.coxph("Surv(time, status) ~ age + sex", sf.datasets.load("lung"))
    >>> fit.params.round(4).to_dict()
    {'age': 0.017, 'sex': -0.5132}
    """
    return CoxPH.from_formula(formula, data, **options).fit(init, max_iter, tol)


def read_init(init: Any, names: Sequence[str]) -> Floats:
    """The starting coefficients. A Series or a mapping is read by name."""
    if init is None:
        return np.zeros(len(names))
    labels = list(init.keys()) if hasattr(init, "keys") else []
    if any(isinstance(label, str) for label in labels):
        init = [init[name] for name in names] if set(labels) == set(names) else labels
    values = np.atleast_1d(init)
    if values.shape != (len(names),) or values.dtype.kind not in "iuf" or np.isinf(values).any():
        raise DataError(f"init must give a number for each of {listed(names)}, but has {listed(values)}.")
    # An earlier fit's aliased coefficients are NaN, and stood for zero.
    return np.nan_to_num(values.astype(float))


def _variance_rule(frame: ModelFrame, robust: bool | None) -> tuple[bool, Ints | None]:
    """Whether the variance is the sandwich, by R's rule, and over which groups of rows."""
    cluster = frame.id if frame.cluster is None else frame.cluster
    if robust is None:
        robust = (
            frame.cluster is not None
            or (frame.weights is not None and bool((frame.weights != np.floor(frame.weights)).any()))
            or (frame.id is not None and bool(np.bincount(frame.id, frame.response.event).max() > 1))
        )
    elif robust and cluster is None and frame.response.start is not None:
        raise DataError(
            "robust=True on start-stop rows must know which rows are one subject's. Pass id= or cluster=."
        )
    return robust, cluster if robust else None


def _check_combinations(frame: ModelFrame, ties: str, robust: bool) -> None:
    if frame.weights is not None and not frame.weights.all():
        raise DataError(
            f"The weight is 0 in the row(s) {listed(frame.index[frame.weights == 0], 5)}, but a Cox model needs "
            "positive weights. Leave those rows out with subset=."
        )
    if ties == "exact" and frame.weights is not None and (frame.weights != 1).any():
        raise UnsupportedError('ties="exact" cannot take weights. Use ties="efron", or repeat the rows.')
    if ties == "exact" and robust:
        raise UnsupportedError('ties="exact" has no robust variance. Use ties="efron", or pass robust=False.')


def _working_matrix(frame: ModelFrame, source: Ints | None) -> Floats:
    """The model's own copy of the covariates, in row-major order, with the rows that ``source`` lists."""
    n, p = frame.exog.shape
    check_memory(
        8.0 * (n * p + 8 * p * p),
        f"A Cox model with {n:,} rows and {p:,} columns",
        "Use fewer columns, or pass a Dask frame.",
    )
    if source is None:
        return np.ascontiguousarray(frame.exog.dense())
    matrix, place = np.empty((n, p)), np.empty_like(source)
    place[source] = np.arange(n)
    map_blocks(lambda rows: matrix.__setitem__(place[rows], frame.exog.dense(rows)), row_blocks(n, p))
    return matrix


def _centre(matrix: Floats, weights: Floats | None) -> Floats:
    """Subtract the columns' means in place, and return them."""
    weights = np.ones(len(matrix)) if weights is None else weights
    means = weights @ matrix / weights.sum()
    map_blocks(lambda rows: np.subtract(matrix[rows], means, out=matrix[rows]), row_blocks(*matrix.shape))
    return means
