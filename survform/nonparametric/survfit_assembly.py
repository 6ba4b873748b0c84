"""From a sample to the curves that ``survfit`` returns."""

from typing import Any

import numpy as np

from ..errors import DataError, listed
from ..formula import GroupFrame
from ..formula.frame.subjects import FEW_CLUSTERS
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.risk.kaplan_meier import RiskTable, TimeGrid
from ..results.regression import Sample as Rows
from ..results.report.labels import group_labels
from .aalen_johansen import AalenJohansen
from .competing_risks import CompetingRisks
from .kaplan_meier import ProductLimit
from .recurrent_events import RecurrentCurves
from .survfit_base import small_sample_error
from .survfit_results import StateCurves, SurvivalCurves
from .survfit_rows import CurveRows


def from_time(sample: CurveRows, frame: GroupFrame, start_time: float | None) -> CurveRows:
    """The rows that last until ``start_time`` and have some weight."""
    if start_time is not None:
        sample = sample.take(sample.tied_time >= start_time)
        _check_groups(sample, frame, slice(None), f"no rows that last until start_time={start_time:g}")
    if sample.weights is not None and not sample.weights.all():
        sample = sample.take(sample.weights > 0)
        _check_groups(sample, frame, slice(None), "only weights of zero")
    return sample


def _check_groups(sample: CurveRows, frame: GroupFrame, rows: Bools | slice, fault: str) -> None:
    empty = np.flatnonzero(np.bincount(sample.group[rows], minlength=frame.groups.max() + 1) == 0)
    if len(empty):
        names = listed(group_labels(frame.grouping)[empty])
        raise DataError(f"The curve {names} has {fault}. Choose other rows with subset=, or a start_time.")


def _degrees_of_freedom(sample: CurveRows, clustered: bool) -> Floats:
    """Of each curve's robust errors: 0 for one unit, one less than a few clusters, and otherwise infinite."""
    units = sample.n_units
    return np.where(units < (FEW_CLUSTERS if clustered else 2), units - 1, np.inf)


def _layout(
    sample: CurveRows, table: RiskTable | TimeGrid, frame: GroupFrame, origin: float, df: Floats | None
) -> dict[str, Any]:
    """The fields that say which rows of the arrays belong to which curve. ``df`` is None unless robust."""
    bounds, count, reported = table.segments.bounds, len(table.segments), sample.reported
    variance = "model-based" if df is None else "robust (infinitesimal jackknife)"
    return {
        "bounds": bounds if isinstance(reported, slice) else np.searchsorted(reported, bounds),
        "time": table.time[reported],
        "origin": np.full(count, origin),
        "n": np.array([len(sample.time)]) if sample.groups is None else np.bincount(sample.groups),
        "robust": df is not None,
        "df": np.full(count, np.inf) if df is None else df,
        "unit": frame.response.unit,
        "_facts": [*_describe(sample, frame, origin), ("Variance:", variance)],
    }


def _describe(sample: CurveRows, frame: GroupFrame, origin: float) -> list[tuple[str, str]]:
    """The lines that open a summary."""
    facts, early = Rows.of(frame).facts(frame.design), len(frame.response) - len(sample.time)
    if frame.sampling.weights is not None:
        early -= int(np.count_nonzero(frame.sampling.weights == 0))
    if origin or early:
        facts.append(("From time:", f"{origin:g}" + f" ({early:,} of the rows end before it)" * (early > 0)))
    return facts


def survival_curves_of(sample: CurveRows, origin: float | None, shared: dict[str, Any]) -> SurvivalCurves:
    """The curves of one kind of event, which may recur."""
    frame, options, event = shared["_group_frame"], shared["_options"], shared["_group_frame"].response.event
    if origin is None:
        origin = 0.0 if sample.start is None else min(float(sample.start.min()), 0.0)
    robust = frame.sampling.needs_robust(event) if options["robust"] is None else options["robust"]
    estimator, df = ProductLimit(sample, options["stype"], options["ctype"], robust), None
    if robust:
        df = _degrees_of_freedom(sample, frame.sampling.cluster is not None or frame.sampling.repeats(event))
    table, layout = estimator.table, _layout(sample, estimator.table, frame, origin, df)
    estimates = {name: values[sample.reported] for name, values in estimator.estimates().items()}
    kind = SurvivalCurves
    title = "Kaplan-Meier curves" if estimator.stype == 1 else "Survival curves from the cumulative hazard"
    if sample.followed_after_event():
        kind, title = RecurrentCurves, "Recurrent events"
    return kind(
        _title=title,
        _estimator=estimator,
        n_risk=table.n_risk[sample.reported],
        n_event=table.n_event[sample.reported],
        survival=estimates["survival"],
        std_err=small_sample_error(estimates["std_err"], layout["df"], layout["bounds"]),
        **layout,
        **shared,
    )


def _founding(
    sample: CurveRows, frame: GroupFrame, previous: Ints | None, origin: float | None
) -> tuple[CurveRows, Bools, float]:
    """The rows from the origin on, those among them whose states give p(0), and the origin.

    If subjects enter in several states, p(0) is the mix among those at risk at the first event, as in R.
    """
    if sample.start is None or sample.source is None or previous is None:
        sample = from_time(sample, frame, origin)
        return sample, np.ones(len(sample.time), dtype=bool), origin or 0.0
    entering, sample = (previous < 0)[sample.weight > 0], from_time(sample, frame, None)
    assert sample.start is not None and sample.source is not None
    entry = float(sample.start.min())
    if origin is None and len(np.unique(sample.source[entering])) == 1:
        return sample, entering, entry
    if origin is None:
        origin = float(sample.time[sample.event].min()) if sample.event.any() else entry
    sample = from_time(sample, frame, origin)
    assert sample.start is not None
    founders = sample.start < origin if origin > entry else sample.start == entry
    _check_groups(sample, frame, founders, f"no one at risk at its start, {origin:g}")
    return sample, founders, origin


def state_curves_of(
    whole: CurveRows,
    states: tuple[str, ...],
    previous: Ints | None,
    start_time: float | None,
    shared: dict[str, Any],
) -> StateCurves:
    frame = shared["_group_frame"]
    sample, founders, origin = _founding(whole, frame, previous, start_time)
    kind = CompetingRisks if CompetingRisks.suits(whole) else AalenJohansen
    estimator = kind(sample, len(states), founders, from_time(whole, frame, None))
    estimates: dict[str, Any] = estimator.estimates()
    estimates |= {name: estimates[name][sample.reported] for name in ("pstate", "std_err")}
    df = _degrees_of_freedom(sample, frame.sampling.cluster is not None)
    layout = _layout(sample, estimator.grid, frame, origin, df)
    estimates["std_err"] = small_sample_error(estimates["std_err"], df, layout["bounds"])
    estimates["p0_se"] = small_sample_error(estimates["p0_se"], df)
    if start_time is None and sample.start is not None:
        layout["n"] = np.bincount(frame.groups)
    return StateCurves(
        _title="Aalen-Johansen curves", _estimator=estimator, states=states, **estimates, **layout, **shared
    )
