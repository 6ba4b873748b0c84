"""``survfit``: curves by group, from a formula."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import DataError, UnsupportedError, check_choice, listed
from ..formula import ARRAY, GroupFrame, group_frame
from ..formula.evaluate import Scope
from ..formula.rows import read_argument
from ..formula.table import Table
from ..numerics.arguments import number
from ..numerics.arrays import Bools, Ints
from ..numerics.kaplan_meier import RiskTable, TimeGrid
from ..results.bands import check_band
from ..results.regression import Sample as Rows
from .aalen_johansen import AalenJohansen
from .competing import CompetingRisks
from .histories import previous_rows, read_sample, with_states
from .product_limit import ProductLimit
from .results import StateCurves, SurvivalCurves
from .sample import Sample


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
        ``Surv(start, stop, event)`` gives late entry. A categorical status has the censored level first.
    data : pandas or polars frame, Arrow table or dict of arrays
    weights, id, cluster : column name or array, optional
        Case weights; the subject of each row; groups of correlated rows, by default the subjects.
    istate : column name or array, optional
        In multi-state data, the state that each row starts in. By default all subjects start in "(s0)".
    robust : bool, optional
        Whether to use the infinitesimal jackknife. By default it is used for multi-state data, a cluster,
        a fractional weight, or an ``id`` with several events.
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
    SurvivalCurves or StateCurves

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
        weight_type=weight_type,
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
    shared = {"frame": frame, "options": options, "conf_type": conf_type, "conf_int": conf_int}
    previous = previous_rows(frame)
    sample = read_sample(frame, previous)
    if frame.response.states is None:
        if istate is not None:
            raise UnsupportedError("istate is for multi-state data. Make the status categorical.")
        sample = _from_time(sample, frame, start_time)
        estimator = ProductLimit(sample, stype, ctype, _is_robust(sample, frame, robust))
        return _survival_curves(estimator, start_time, shared)
    for name, refused in (("robust", robust is False), ("stype", stype == 2), ("ctype", ctype == 2)):
        if refused:
            raise UnsupportedError(f"Multi-state curves cannot honour {name}={options[name]}. Leave it out.")
    if istate is not None:
        istate = read_argument(istate, "istate", Scope(Table(data), context, time_unit)).take(frame.rows)
    sample, states = with_states(sample, frame, previous, istate)
    return _state_curves(sample, states, previous, start_time, shared)


def _is_robust(sample: Sample, frame: GroupFrame, robust: bool | None) -> bool:
    if robust is None:
        fractional = (
            sample.weights is not None and not replace(frame.sampling, weights=sample.weights).frequencies
        )
        repeated = sample.clusters is not None and np.bincount(sample.clusters, sample.event).max() > 1
        return bool(frame.sampling.cluster is not None or fractional or repeated)
    if (
        robust
        and frame.response.start is not None
        and frame.sampling.id is None
        and frame.sampling.cluster is None
    ):
        raise DataError("robust=True on start-stop rows needs id= or cluster=, to tell whose rows they are.")
    if not robust and frame.sampling.cluster is not None:
        raise DataError("robust=False would ignore the cluster. Leave out one of the two.")
    return robust


def _from_time(sample: Sample, frame: GroupFrame, start_time: float | None) -> Sample:
    """The rows that last until ``start_time``."""
    if start_time is not None:
        sample = sample.take(sample.tied_time >= start_time)
        _check_groups(sample, frame, slice(None), f"no rows that last until start_time={start_time:g}")
    if sample.weights is not None:
        _check_groups(sample, frame, sample.weights > 0, "only weights of zero")
    return sample


def _check_groups(sample: Sample, frame: GroupFrame, rows: Bools | slice, fault: str) -> None:
    empty = np.flatnonzero(np.bincount(sample.group[rows], minlength=frame.groups.max() + 1) == 0)
    if len(empty):
        names = listed(frame.group_names[group] for group in empty)
        raise DataError(f"The curve {names} has {fault}. Choose other rows with subset=, or a start_time.")


def _layout(
    sample: Sample, table: RiskTable | TimeGrid, frame: GroupFrame, origin: float, robust: bool
) -> dict[str, Any]:
    """The fields that say which rows of the arrays belong to which curve."""
    bounds, count, reported = table.segments.bounds, len(table.segments), sample.reported
    variance = "robust (infinitesimal jackknife)" if robust else "model-based"
    return {
        "bounds": bounds if isinstance(reported, slice) else np.searchsorted(reported, bounds),
        "time": table.time[reported],
        "origin": np.full(count, origin),
        "n": np.array([len(sample.time)]) if sample.groups is None else np.bincount(sample.groups),
        "robust": robust,
        "unit": frame.response.unit,
        "facts": [*_describe(sample, frame, origin), ("Variance:", variance)],
    }


def _describe(sample: Sample, frame: GroupFrame, origin: float) -> list[tuple[str, str]]:
    """The lines that open a summary."""
    facts, early = Rows.of(frame).facts(frame.design), len(frame.response) - len(sample.time)
    if origin or early:
        facts.append(("From time:", f"{origin:g}" + f" ({early:,} of the rows end before it)" * (early > 0)))
    return facts


def _survival_curves(estimator: ProductLimit, origin: float | None, shared: dict[str, Any]) -> SurvivalCurves:
    sample, table = estimator.sample, estimator.table
    if origin is None:
        origin = 0.0 if sample.start is None else min(float(sample.start.min()), 0.0)
    columns = {"n_risk": table.n_risk, "n_event": table.n_event, **estimator.estimates()}
    reported: dict[str, Any] = {name: values[sample.reported] for name, values in columns.items()}
    return SurvivalCurves(
        title="Kaplan-Meier curves" if estimator.stype == 1 else "Survival curves from the cumulative hazard",
        estimator=estimator,
        **reported,
        **_layout(sample, table, shared["frame"], origin, estimator.robust),
        **shared,
    )


def _founding(
    sample: Sample, frame: GroupFrame, previous: Ints | None, origin: float | None
) -> tuple[Sample, Bools, float]:
    """The rows from the origin on, those among them whose states give p(0), and the origin.

    If subjects enter in several states, p(0) is the mix among those at risk at the first event, as in R.
    """
    if sample.start is None or sample.source is None or previous is None:
        sample = _from_time(sample, frame, origin)
        return sample, np.ones(len(sample.time), dtype=bool), origin or 0.0
    entry = float(sample.start.min())
    if origin is None and np.ptp(sample.source[previous < 0]) == 0:
        return _from_time(sample, frame, None), previous < 0, entry
    if origin is None:
        origin = float(sample.time[sample.event].min()) if sample.event.any() else entry
    sample = _from_time(sample, frame, origin)
    assert sample.start is not None
    founders = sample.start < origin if origin > entry else sample.start == entry
    _check_groups(sample, frame, founders & (sample.weight > 0), f"no one at risk at its start, {origin:g}")
    return sample, founders, origin


def _state_curves(
    whole: Sample,
    states: tuple[str, ...],
    previous: Ints | None,
    start_time: float | None,
    shared: dict[str, Any],
) -> StateCurves:
    frame = shared["frame"]
    sample, founders, origin = _founding(whole, frame, previous, start_time)
    kind = CompetingRisks if CompetingRisks.suits(whole) else AalenJohansen
    estimator = kind(sample, len(states), founders, whole)
    estimates: dict[str, Any] = estimator.estimates()
    estimates |= {name: estimates[name][sample.reported] for name in ("pstate", "std_err")}
    layout = _layout(sample, estimator.grid, frame, origin, robust=True)
    if start_time is None and sample.start is not None:
        layout["n"] = np.bincount(frame.groups)
    return StateCurves(
        title="Aalen-Johansen curves", estimator=estimator, states=states, **estimates, **layout, **shared
    )
