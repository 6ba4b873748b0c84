"""``survfit``: curves by group, from a formula."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..checks import number
from ..data.table import DataTable
from ..errors import DataError, DataWarning, UnsupportedError, check_choice, warn
from ..formula import ARRAY, GroupFrame, group_frame
from ..formula.frame.rows import read_argument
from ..formula.frame.sampling import declared_weight_type
from ..formula.frame.subjects import unnamed_recurrences
from ..formula.rlang.evaluate import Scope
from ..numerics.risk.ties import tie_to
from ..results.curves.bands import check_band
from .subject_histories import previous_rows, read_sample, with_states
from .survfit_assembly import from_time, state_curves_of, survival_curves_of
from .survfit_results import StateCurves, SurvivalCurves


def survfit(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    weight_type: str = "auto",
    subset: Any = None,
    id: Any = None,
    cluster: Any = None,
    istate: Any = None,
    robust: bool | None = None,
    conf_type: str = "log",
    conf_int: float = 0.95,
    stype: int = 1,
    ctype: int = 1,
    start_time: float | None = None,
    missing: str = "drop",
    engine: str = "r",
    context: Mapping[str, Any] | None = None,
    time_unit: str = "days",
) -> SurvivalCurves | StateCurves:
    """Kaplan-Meier and Nelson-Aalen curves by group; Aalen-Johansen's for a categorical status.

    S(t) = Π (1 − d / n) and H(t) = Σ d / n, over the event times up to t. R's ``survival::survfit``.

    Parameters
    ----------
    formula : str
        ``"Surv(time, event) ~ 1"``, or ``~ a + b`` for a curve for each combination.
        ``Surv(start, stop, event)`` gives late entry. A status with causes names the censored label,
        as in ``Surv(time, cause, censored = "none")``.
    data : pandas or polars frame, Arrow table or dict of arrays
    weights, id, cluster : column name or array, optional
        Case weights; the subject of each row; groups of correlated rows, by default the subjects.
    istate : column name or array, optional
        In multi-state data, the state that each row starts in. By default all subjects start in "(s0)".
    robust : bool, optional
        Whether to use the infinitesimal jackknife. By default it is used for multi-state data, a cluster,
        sampling weights, or an ``id`` with several events.
    conf_type : {"log", "log-log", "plain", "logit", "arcsin", "none"}
        The scale on which the pointwise limits are symmetric.
    conf_int : float
        Their level.
    stype : {1, 2}
        Survival as the product limit, or as exp(−H).
    ctype : {1, 2}
        H by Nelson-Aalen, or with Fleming and Harrington's correction for ties.
    start_time : float, optional
        Condition on survival up to this time.
    weight_type, subset, missing, engine, context, time_unit
        As in :func:`survform.coxph`.

    Returns
    -------
    SurvivalCurves, StateCurves or RecurrentCurves
        The last is for start-stop rows that follow an ``id`` after its event.

    Examples
    --------
    >>> fit = survfit("Surv(time) ~ 1", {"time": [1, 2, 4, 7, 9, 13]})
    >>> fit.median()["median"].item()
    5.5
    """
    check_band(conf_type, conf_int)
    check_choice("robust", robust, (None, True, False))
    check_choice("stype", stype, (1, 2))
    check_choice("ctype", ctype, (1, 2))
    start_time = None if start_time is None else number("start_time", start_time)
    frame = group_frame(
        formula,
        data,
        model="survfit",
        supports=("right", "counting", "multistate", "cluster"),
        weights=weights,
        weight_type=declared_weight_type(weight_type, weights, robust),
        subset=subset,
        id=id,
        cluster=cluster,
        missing=missing,
        engine=engine,
        context=context,
        time_unit=time_unit,
    )
    options: dict[str, Any] = {"robust": robust, "stype": stype, "ctype": ctype, "start_time": start_time}
    options["istate"] = istate if istate is None or isinstance(istate, str) else ARRAY
    shared = {"_group_frame": frame, "_options": options, "conf_type": conf_type, "conf_int": conf_int}
    previous = previous_rows(frame)
    sample = read_sample(frame, previous)
    if start_time is not None:
        fitted = np.union1d(sample.tied_time, [] if sample.start is None else sample.start)
        start_time = tie_to(np.array([start_time]), fitted).item()
    if frame.response.states is None:
        if istate is not None:
            raise UnsupportedError("istate is for multi-state data. Make the status categorical.")
        _check_robust(frame, robust)
        if sign := unnamed_recurrences(frame):
            warn(
                f"{sign} If they are, the curve is no survival probability: pass id=, the subject of each row, "
                "for the mean number of events, or keep only the rows up to each subject's first event.",
                DataWarning,
            )
        return survival_curves_of(from_time(sample, frame, start_time), start_time, shared)
    for name, refused in (("robust", robust is False), ("stype", stype == 2), ("ctype", ctype == 2)):
        if refused:
            raise UnsupportedError(f"Multi-state curves cannot honour {name}={options[name]}. Leave it out.")
    if istate is not None:
        istate = read_argument(istate, "istate", Scope(DataTable(data), context, time_unit)).take(frame.rows)
    sample, states = with_states(sample, frame, previous, istate)
    return state_curves_of(sample, states, previous, start_time, shared)


def _check_robust(frame: GroupFrame, robust: bool | None) -> None:
    if robust and frame.response.start is not None and frame.sampling.units is None:
        raise DataError("robust=True on start-stop rows needs id= or cluster=, to tell whose rows they are.")
    if robust is False and frame.sampling.cluster is not None:
        raise DataError("robust=False would ignore the cluster. Leave out one of the two.")
