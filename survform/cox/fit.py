"""``coxph``, which chooses the model that suits the data and the response."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from ..errors import UnsupportedError
from ..formula import is_dask_frame
from ..formula.frame.from_formula import build_frame, left_side, open_formula
from ..formula.syntax.transitions import as_text
from ..numerics.optimize.newton import MAX_ITER, TOL
from ..signatures import Context, Data, Engine, Missing, RowValues, TimeUnit, WeightType, public, row_options
from .checks import TieMethod
from .estimation import Init
from .likelihood.time_transform import Transform
from .model import CoxPH
from .results import CoxResults

if TYPE_CHECKING:

    class AnyCoxResults(CoxResults):
        """What ``coxph`` returns. Only the data say which kind, so a type checker allows the members of all."""

        states: tuple[str, ...]
        transitions: pd.DataFrame
        params_by_transition: pd.DataFrame
        predict_incidence: Callable[..., pd.DataFrame]
        plot_incidence: Callable[..., Any]
        frailty_variance: float
        marginal_llf: float
        frailties: pd.Series
        frailty_se: pd.Series
        frailty_interval: Callable[..., tuple[float, float]]
        known_groups: Callable[..., pd.Series]

else:
    AnyCoxResults = CoxResults


@public
def coxph(
    formula: str | Sequence[str],
    data: Data,
    *,
    ties: TieMethod | None = None,
    robust: bool | None = None,
    tt: Transform | Sequence[Transform] | None = None,
    init: Init = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    weights: RowValues = None,
    weight_type: WeightType = "auto",
    subset: RowValues = None,
    id: RowValues = None,
    cluster: RowValues = None,
    istate: RowValues = None,
    missing: Missing = "drop",
    engine: Engine = "r",
    context: Context = None,
    time_unit: TimeUnit = "days",
) -> AnyCoxResults:
    """Fit Cox's proportional hazards model, h(t | x) = h₀(t) exp(xβ): R's ``survival::coxph``.

    With a status of several causes or states, each transition gets its own baseline and coefficients, and the
    result is a `MultiStateCoxResults`.

    Parameters
    ----------
    formula : str or list of str
        ``Surv(time, event)`` or ``Surv(start, stop, event)``, then ``~`` and the terms, which may include
        ``strata()``, ``cluster()``, ``offset()``, ``tt()``, ``pspline()``, ``ridge()``, and ``frailty()``
        or ``(1 | group)``, which give a `FrailtyResults`. With several states, later formulas of a list
        change some transitions, as in ``"1:3 + 2:3 ~ age / common"``. R's ``list(...)`` may be pasted as one text.
    data : pandas, polars or Dask frame, Arrow table or dict of arrays
    ties : {"efron", "breslow", "exact"}
        The rule for tied event times. As in R, the default is Efron's, or with several states Breslow's
        unless the times are so coarse that it is biased.
    robust : bool, optional
        Use the sandwich variance, which is the default given a cluster, sampling weights, or an ``id`` with
        several events, and always with several states. Under 10 clusters it is a jackknife, with Student's t.
    tt : function or list of functions, optional
        A function of the arrays ``x`` and ``t`` for the ``tt()`` terms, or one for each.
    istate : column name or array, optional
        With several states, the one that each row starts in. By default all subjects start in "(s0)".
    init : array-like or mapping, optional
        Starting coefficients. As in R, the three global tests are then tests of β = ``init``.
    max_iter : int
        The most Newton steps. With 0 the result describes the model at ``init``.
    tol : float
        The fit stops after a step that raises twice the log-likelihood by less than this.
    weights, weight_type, subset, id, cluster, missing, engine, context, time_unit
        As in every model.

    References
    ----------
    Cox (1972). Regression models and life-tables. JRSS B 34, 187–220.
    Efron (1977). The efficiency of Cox's likelihood function for censored data. JASA 72, 557–565.

    Examples
    --------
    >>> import survform as sf
    >>> fit = sf.coxph("Surv(time, status) ~ age + sex", sf.datasets.load("lung"))
    >>> fit.params.round(4).to_dict()
    {'age': 0.017, 'sex': -0.5132}
    """
    text, rows = as_text(formula), row_options(locals())
    own: dict[str, Any] = {"ties": "efron" if ties is None else ties, "robust": robust, "tt": tt}
    if is_dask_frame(data):
        from .partitioned import PartitionedCox

        if istate is not None:
            raise UnsupportedError("coxph cannot honour istate on a Dask frame. Use a frame in memory.")
        return cast(AnyCoxResults, PartitionedCox(text, data, **rows, **own).fit(init, max_iter, tol))
    if "Surv2" in str(text):
        from ..reshape.visits import as_start_stop

        text, data, istate = as_start_stop(text, data, istate, rows)
    plan, scope, options = open_formula(
        text, data, model="coxph", supports=CoxPH._supports | {"causes"}, **rows
    )
    response, wanted = left_side(plan, scope, options)
    model: Any
    if response.states is None:
        plan.refuse_unsupported("coxph", CoxPH._supports)
        if istate is not None:
            raise UnsupportedError(
                'istate is for a status of several states, as in Surv(t, state, censored = "none").'
            )
        model = CoxPH(build_frame(text, plan, scope, options, response, wanted), **own)
    else:
        from .multistate.model import MultiStateCox
        from .multistate.rows import state_rows

        if tt is not None:
            raise UnsupportedError(
                "coxph with several states cannot honour tt=. Cut follow-up with sf.survsplit."
            )
        model = MultiStateCox(state_rows(text, plan, scope, options, response, wanted, istate), ties, robust)
    del response  # The model has its own copy of the times.
    return model.fit(init, max_iter, tol)
