"""Multi-task logistic regression: the model class and its formula function."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..formula import ModelFrame, is_dask_frame
from ..numerics.arrays import Floats
from ..numerics.blocks import check_memory, shared_threads
from ..numerics.grouped import ranks
from ..results.model import Model
from ..surv import Surv
from .estimation import estimate
from .options import read_options
from .problem import Rows, make_plan
from .results import MTLRResults
from .sandwich import Clusters, Sampling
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
        weights = frame.sampling.row_weights
        frequencies = frame.sampling.frequencies
        cluster = frame.sampling.units
        # Sampling weights are scaled to a mean of 1, so that their unit changes no grid or deviation.
        self._weight_unit = 1.0 if frequencies else float(weights[weights > 0].mean())
        #: The rows that have a weight, and how they were sampled.
        self.rows = Rows(self.columns, frame.response, weights / self._weight_unit)
        if not weights.all():
            used = np.flatnonzero(weights)
            self.rows, cluster = self.rows[used], None if cluster is None else ranks(cluster[used])[1]
        self.sampling = Sampling(frequencies, None if cluster is None else Clusters(self.rows, cluster))

    def fit(self) -> MTLRResults:
        """Minimise the penalised loss, after choosing C1 if there are several candidates."""
        options, rows = self.options, self.rows
        # The solver's matrices are too small to gain from BLAS's threads; the blocks have their own.
        with shared_threads(np.inf):
            plan = make_plan(*rows.describe(), options)
            losses: Floats = np.zeros(1)
            if len(options.candidates) > 1:
                folds = choose_folds(rows, plan.moments.scale(normalize=True), self.sampling.clusters)
                losses = validation_losses(rows, folds, options)
            record = estimate(plan, plan.in_memory(rows), options, losses, self._weight_unit, self.exog_names)
        return MTLRResults(self, record, plan)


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
    data : pandas, polars or Dask frame, Arrow table or dict of arrays
        A Dask frame takes one ``C1``, and no left or interval censoring, ``id`` or ``cluster``.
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
    chosen: dict[str, Any] = {
        "C1": C1,
        "time_points": time_points,
        "nintervals": nintervals,
        "normalize": normalize,
        "smooth": smooth,
        "partial_credit": partial_credit,
    }
    if is_dask_frame(data):
        from .partitioned import fit_partitions

        return fit_partitions(formula, data, read_options(**chosen), **options)
    return MTLR.from_formula(formula, data, **chosen, **options).fit()
