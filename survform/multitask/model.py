"""Multi-task logistic regression: the model class and its formula function."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ConvergenceWarning, listed, warn
from ..formula import ModelFrame
from ..numerics.arrays import Floats
from ..numerics.blocks import check_memory, single_blas_thread
from ..results.model import Model
from ..surv import Surv
from .inference import Sampling
from .linear import LinearFit, Solver
from .options import read_options
from .problem import Rows, make_plan
from .results import MTLRRecord, MTLRResults
from .selection import choose_folds, validation_losses


class MTLR(Model):
    """Multi-task logistic regression from a formula (``from_formula``) or a ready-made matrix.

    Parameters
    ----------
    endog : Surv
        The response.
    exog : frame or matrix, optional
        The covariates, without a column of ones.
    C1, time_points, nintervals, normalize, smooth, partial_credit
        As in `mtlr`.
    **data
        ``weights``, ``id``, ``cluster`` and ``missing``.

    Examples
    --------
    >>> y = Surv([2, 3, 5, 7, 11, 13], [1, 1, 0, 1, 1, 0])
    >>> MTLR(y, [[1.0], [0], [1], [0], [0], [0]], time_points=[4, 10]).fit().params.shape
    (2, 2)
    """

    name = "mtlr"
    supports = frozenset({"right", "counting", "left", "interval", "cluster"})

    def __init__(
        self,
        endog: Surv | ModelFrame,
        exog: Any = None,
        *,
        C1: float | str | Sequence[float] = 1.0,
        time_points: ArrayLike | None = None,
        nintervals: int | None = None,
        normalize: bool = True,
        smooth: float = 0.0,
        partial_credit: bool = False,
        **data: Any,
    ) -> None:
        self.options = read_options(C1, time_points, nintervals, normalize, smooth, partial_credit)
        frame = self._read(endog, exog, **data)
        n_rows, n_columns = frame.exog.shape
        check_memory(
            8.0 * n_columns * (2 * n_rows + 6 * n_columns),
            f"An MTLR fit of {n_rows:,} rows and {n_columns:,} columns",
            "Use fewer columns or rows.",
        )
        #: The covariates, columns × rows.
        self.columns = np.empty((n_columns, n_rows))
        for position, column in enumerate(self.columns):
            column[:] = frame.exog.column(position)
        weights = np.ones(n_rows) if frame.weights is None else frame.weights
        frequencies = frame.weights is None or bool((weights == weights.round()).all())
        cluster = frame.id if frame.cluster is None else frame.cluster
        # Sampling weights are scaled to a mean of 1, so that their unit changes no grid or deviation.
        self._weight_unit = 1.0 if frequencies else float(weights[weights > 0].mean())
        #: The rows that have a weight, and how they were sampled.
        self.rows = Rows(self.columns, frame.response, weights / self._weight_unit)
        if not weights.all():
            used = np.flatnonzero(weights)
            self.rows, cluster = self.rows[used], None if cluster is None else cluster[used]
        self.sampling = Sampling(frequencies, cluster)

    # The solver's matrices are too small to gain from BLAS's threads; the blocks have their own.
    @single_blas_thread()
    def fit(self) -> MTLRResults:
        """Minimise the penalised loss, after choosing C1 if there are several candidates."""
        options, rows = self.options, self.rows
        plan = make_plan(*rows.describe(), options)
        C1 = options.candidates[0]
        losses: Floats = np.zeros(0)
        if len(options.candidates) > 1:
            folds = choose_folds(rows, plan.moments.scale(normalize=True), self.sampling.cluster)
            losses = validation_losses(rows, folds, options)
            C1 = options.candidates[losses.argmin()]
        problem = plan.in_memory(rows)
        solver = Solver(problem.total, problem.null, problem.gram)
        fit = solver.solve(C1, options.smooth)
        runaway = [] if C1 else list(compress(self.exog_names, solver.runaway(options.smooth)))
        _report(fit, C1, runaway)
        record = MTLRRecord(
            intervals=plan.intervals,
            weights=fit.weights,
            centre=plan.moments.mean,
            scale=plan.scale,
            quartiles=plan.quartiles,
            C1=C1,
            smooth=options.smooth,
            normalize=options.normalize,
            partial_credit=plan.partial_credit,
            candidates=np.array(options.candidates),
            validation_losses=losses,
            llf=fit.loglik * self._weight_unit,
            iterations=fit.iterations,
            converged=fit.converged and not runaway,
        )
        return MTLRResults(self, record, plan)


def _report(fit: LinearFit, C1: float, runaway: list[str]) -> None:
    if runaway:
        warn(
            f"With C1=0 the likelihood keeps rising as the weights of {listed(runaway)} grow, so they are "
            "infinite. Often a group has no event in some interval. Give C1 above 0.",
            ConvergenceWarning,
        )
    elif not fit.converged:
        warn(
            f"MTLR did not converge in {fit.iterations} iterations with C1={C1:g}. Raise C1 or use fewer "
            "time points, and look for extreme values in the covariates.",
            ConvergenceWarning,
        )


def mtlr(
    formula: str,
    data: Any,
    *,
    C1: float | str | Sequence[float] = 1.0,
    time_points: ArrayLike | None = None,
    nintervals: int | None = None,
    normalize: bool = True,
    smooth: float = 0.0,
    partial_credit: bool = False,
    **options: Any,
) -> MTLRResults:
    """Fit a multi-task logistic regression (Yu et al. 2011), as R's ``MTLR::mtlr`` and ``mtlr_cv`` do.

    Time points τ1 < … < τm cut time into m + 1 intervals. With scores ψj = θj·x + bj, the probability of
    interval k is proportional to exp(ψk + … + ψm). The fit minimises the mean negative log-likelihood plus
    (C1 / 2) Σ ‖θj‖² + (smooth / 2) Σ ‖θ(j+1) − θj‖².

    Parameters
    ----------
    formula : str
        As in R. The response may be right-, left- or interval-censored, or have late entry.
    data : pandas or polars frame, Arrow table or dict of arrays
    C1 : number, "cv" or list of numbers
        The ridge penalty. ``"cv"`` chooses among 0.001, 0.01, …, 1000 by the log-likelihood in 5-fold
        cross-validation, and a list among its own values.
    time_points : array, optional
        By default, ``nintervals`` + 1 evenly spaced quantiles of the times, without duplicates.
    nintervals : int, optional
        By default ⌈√n⌉, up to 100.
    normalize : bool
        Standardise the columns, so that the penalty treats them alike.
    smooth : float
        The penalty on differences between neighbouring weights.
    partial_credit : bool
        Count a censored row's own interval only by the share of it after the censoring time. R's rule counts
        all of it, which overstates the hazard when intervals are coarse. Late entry always turns this on.
    **options
        ``weights``, ``subset``, ``id``, ``cluster``, ``missing``, ``engine``, ``context`` and ``time_unit``;
        see `MTLR.from_formula`. Whole-number weights count as repeated rows, and others as sampling weights.

    Examples
    --------
    >>> import survform as sf
    >>> lung = sf.datasets.load("lung")
    >>> fit = sf.mtlr("Surv(time, status) ~ age + sex + ph.ecog", lung)
    >>> fit.params.iloc[0].round(4).tolist()
    [-0.0117, 0.0438, -0.0235, -0.0066]
    """
    return MTLR.from_formula(
        formula,
        data,
        C1=C1,
        time_points=time_points,
        nintervals=nintervals,
        normalize=normalize,
        smooth=smooth,
        partial_credit=partial_credit,
        **options,
    ).fit()
