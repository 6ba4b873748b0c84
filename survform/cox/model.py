"""The Cox model: checked input, and the fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import UnsupportedError, listed
from ..formula import ModelFrame
from ..formula.syntax.penalties import PENALTIES
from ..numerics.arrays.blocks import row_blocks, shared_threads
from ..numerics.arrays.grouped import group_sums, order
from ..numerics.arrays.types import Floats, Ints, counter_type
from ..numerics.optimize import search
from ..numerics.optimize.newton import MAX_ITER, TOL, Quadratic
from ..numerics.optimize.objective import Objective
from ..numerics.optimize.penalty import Penalty
from ..numerics.risk.risk_sets import RiskSets
from ..results.inference.anova import not_expressible, required_columns
from ..results.inference.penalised import with_shrinkage
from ..results.inference.variance import RobustModel
from ..signatures import Context, Data, Engine, Missing, RowValues, TimeUnit, WeightType, public, row_options
from ..surv import Surv
from . import checks
from .checks import TieMethod
from .diagnostics import sandwich
from .estimation import Init, estimate, read_init
from .frailty.checks import checked_frame, frailty_not_nested
from .likelihood import small
from .likelihood.exact import ExactLikelihood
from .likelihood.partial import PartialLikelihood
from .likelihood.sparse import SparseLikelihood
from .likelihood.time_transform import Transform, expand, transforms_by_term
from .matrix import centre, centred_matrix, working_matrix
from .record import CoxRecord
from .results import CoxResults
from .start import close_start


class CoxPH(RobustModel):
    """The proportional hazards model h(t | x) = h₀(t) exp(xβ), before it is fitted.

    Build it with ``CoxPH.from_formula(formula, data, ...)`` or from a matrix.

    Parameters
    ----------
    endog : Surv
        Right-censored or start-stop times.
    exog : frame or array, shape (n, p)
    ties, robust, tt
        As in :func:`coxph`.
    weights, weight_type, strata, offset, id, cluster, missing
        As in :func:`coxph`, but a value for each row stands for a column's name or a term of the formula.

    Examples
    --------
    >>> import survform as sf
    >>> data = sf.datasets.load("lung")
    >>> sf.CoxPH(sf.Surv(data.time, data.status), data[["age", "sex"]]).fit().params.round(4).to_dict()
    {'age': 0.017, 'sex': -0.5132}
    """

    _name = "coxph"
    _supports = frozenset({"right", "counting", "strata", "cluster", "offset", "tt", "frailty", *PENALTIES})
    _results: type[CoxResults] = CoxResults

    @public
    def __init__(
        self,
        endog: Surv | ModelFrame,
        exog: Data = None,
        *,
        ties: TieMethod = "efron",
        robust: bool | None = None,
        tt: Transform | Sequence[Transform] | None = None,
        weights: ArrayLike | None = None,
        weight_type: WeightType = "auto",
        strata: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        id: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        missing: Missing = "drop",
    ) -> None:
        checks.check_options(ties, robust)
        frame = self._read(endog, exog, strata=strata, offset=offset, **row_options(locals()))
        if frame.frailty is not None:
            frame, robust = checked_frame(frame, ties, robust), False
            self._frame = frame.without_exog()
        # A Fine-Gray model is robust without being asked, which says nothing of its weights.
        frame = self._declared(frame, robust and self._name == "coxph")
        transforms = transforms_by_term(frame.design, tt)
        self.ties: str = ties
        self._choose_variance(checks.is_robust(frame, robust))
        checks.check_weights(frame)
        if robust is None:
            checks.check_recurrences(frame)
        if ties == "exact":
            checks.check_exact(frame, self.robust)
        sets = self._risk_sets(frame)
        #: The frame's row behind each row of the likelihood; None when they are the same rows in the same order.
        self._source: Ints | None = None
        if not transforms and len(row_blocks(*frame.exog.shape)) > 1:
            # In time order every pass reads memory in sequence, which is several times as fast.
            self._source = order(2 * sets.exit + sets.event)
            sets = sets.take(self._source)
        # R weights the means except on start-stop rows.
        counted = frame.sampling.weights if frame.response.start is None else None
        if transforms:
            sets, matrix, self._source, design = expand(sets, working_matrix(frame), frame.design, transforms)
            self._frame, center = (
                replace(self._frame, design=design),
                centre(matrix, self._from_rows(counted)),
            )
        else:
            plain = type(sets) is RiskSets and ties != "exact" and frame.frailty is None
            matrix, center = centred_matrix(frame, self._source, counted, may_be_sparse=plain)
            if self._source is not None:
                self._source = self._source.astype(counter_type(len(self._source)))
        #: What was subtracted from each column, to keep the sums of squares small: its mean.
        self._center = center
        weights, offset = self._from_rows(frame.sampling.weights), self._from_rows(frame.offset)
        self._likelihood = PartialLikelihood(sets, matrix, weights, offset, ties == "efron")
        penalty = self._penalty(self._frame.design.terms, matrix.shape[1])
        checks.check_penalty(penalty, ties)
        self._objective = self._objective_of(self._likelihood, penalty)

    @classmethod
    @public
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        ties: TieMethod = "efron",
        robust: bool | None = None,
        tt: Transform | Sequence[Transform] | None = None,
        weights: RowValues = None,
        weight_type: WeightType = "auto",
        subset: RowValues = None,
        id: RowValues = None,
        cluster: RowValues = None,
        missing: Missing = "drop",
        engine: Engine = "r",
        context: Context = None,
        time_unit: TimeUnit = "days",
    ) -> Self:
        """The model of :func:`coxph`, whose help explains the options. Those of the search belong to `fit`."""
        return cls._from_formula(locals())

    @property
    def exog(self) -> Floats:
        """The design matrix in the data's order, rebuilt at each call from the centred one, so exact to round-off."""
        if terms := self._frame.design.time_terms:
            raise UnsupportedError(
                f"There is no one exog, as {listed(terms)} changes over time. Use sf.survsplit."
            )
        return self._to_rows(self._likelihood.exog[:]) + self._center

    def _from_rows(self, values: Any) -> Any:
        """Values of the frame's rows, or None, for the likelihood's rows."""
        return values if values is None or self._source is None else values.take(self._source, axis=0)

    def _to_rows(self, values: Floats) -> Floats:
        """Values of the likelihood's rows, summed for each of the frame's rows."""
        return values if self._source is None else group_sums(self._source, values, len(self._frame.response))

    def _risk_sets(self, frame: ModelFrame) -> RiskSets:
        response = frame.response
        return RiskSets.of(response.start, response.time, response.event, frame.strata)

    @public
    def fit(
        self, init: Init = None, max_iter: int = MAX_ITER, tol: float = TOL, *, start_params: Init = None
    ) -> CoxResults:
        """Maximise the partial likelihood by Newton's method; the arguments are as in :func:`coxph`.

        ``start_params``, which statsmodels' ``MICE`` passes, starts the search and leaves the tests as they are.
        """
        guess = None if start_params is None else read_init(start_params, self.exog_names)
        with shared_threads(self._likelihood.exog.size):
            if self._frame.frailty is not None:
                from .frailty.results import FrailtyResults

                return FrailtyResults._of(self, init, max_iter, tol, guess)
            # Whoever limits the steps wants to see them taken from the start.
            if guess is None and init is None and max_iter == MAX_ITER:
                guess = close_start(self._likelihood, self._objective)
            record = estimate(self, init, max_iter, tol, guess)
            record = self._jackknifed(record, partial(self._reweighted, record))
            return self._results(self, with_shrinkage(record, self._frame.design.terms))

    def _reweighted(self, record: CoxRecord, factor: Floats) -> Quadratic:
        likelihood, penalty = self._likelihood.reweighted(self._from_rows(factor)), self._objective.penalty
        if penalty is not None and record.penalised is not None:
            penalty = penalty.at(record.penalised.strengths)
        return Objective(likelihood, penalty, self._objective.unit).evaluate(np.nan_to_num(record.params))

    def _objective_of(self, likelihood: PartialLikelihood, penalty: Penalty | None) -> Objective:
        """What is maximised, with the kernel that suits the ties and the number of rows."""
        if self.ties == "exact" and likelihood.ties.count.max() > 1:
            return Objective(ExactLikelihood.of(likelihood), penalty, likelihood.unit)
        if likelihood.sparse:
            return Objective(SparseLikelihood(likelihood), penalty, likelihood.unit)
        return Objective(small.quickest(likelihood), penalty, likelihood.unit)

    def _restricted(self, columns: list[int]) -> tuple[PartialLikelihood, Objective]:
        """The likelihood and the objective with only some of the columns."""
        likelihood = replace(self._likelihood, exog=self._likelihood.exog.take(columns, axis=1))
        penalty = self._objective.penalty
        return likelihood, self._objective_of(likelihood, penalty and penalty.take(columns))

    def _refit(self, columns: list[int]) -> tuple[float, float]:
        """The log-likelihood and the degrees of freedom with only some of the columns."""
        likelihood, objective = self._restricted(columns)
        optimum = search.maximise(objective, close_start(likelihood, objective))
        return optimum.loglik, optimum.df()

    def _not_nested_in(self, other: Self) -> str | None:
        """Why this model is no special case of ``other``, which has the same rows; None if it is one."""
        mine, theirs = self._likelihood, other._likelihood
        if self.ties != other.ties:
            return f"they treat ties as {self.ties!r} and as {other.ties!r}"
        if not np.array_equal(np.asarray(self._frame.strata), np.asarray(other._frame.strata)):
            return "their strata differ"
        if self._frame.design.time_terms and not other._frame.design.time_terms:
            return "only the first has a tt() term"
        if reason := frailty_not_nested(self._frame, other._frame):
            return reason

        def aligned(values: Floats) -> Floats:
            return values if self._frame.design.time_terms else other._from_rows(self._to_rows(values))

        offset = None if mine.offset is None else aligned(mine.offset)
        names, columns = required_columns(self._frame.design, aligned(mine.exog[:]), other._frame.design)
        return not_expressible(names, columns, offset, theirs.exog[:], theirs.offset)

    def _score_variance(self, beta: Floats) -> Floats:
        """The middle of the sandwich."""
        likelihood = self._likelihood
        by_row = self._cluster is None and self._frame.design.time_terms
        cluster = self._source if by_row else self._from_rows(self._cluster)
        cluster = None if cluster is None else cluster.astype(counter_type(len(cluster)))
        return sandwich.score_variance(
            likelihood, likelihood.state(beta), cluster, self._from_rows(self._row_copies)
        )
