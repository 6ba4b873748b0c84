"""From a sample to the curves that ``survfit`` returns."""

from typing import Any

import numpy as np

from ..errors import DataError, UnsupportedError, listed
from ..formula import GroupFrame
from ..formula.subjects import FEW_CLUSTERS
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.kaplan_meier import RiskTable, TimeGrid
from ..results.labels import group_labels
from ..results.regression import Sample as Rows
from .aalen_johansen import AalenJohansen
from .competing import CompetingRisks
from .estimated import small_sample_error
from .product_limit import ProductLimit
from .recurrent import RecurrentCurves
from .results import StateCurves, SurvivalCurves
from .sample import Sample


def from_time(sample: Sample, frame: GroupFrame, start_time: float | None) -> Sample:
    """The rows that last until ``start_time`` and have some weight."""
    if start_time is not None:
        sample = sample.take(sample.tied_time >= start_time)
        _check_groups(sample, frame, slice(None), f"no rows that last until start_time={start_time:g}")
    if sample.weights is not None and not sample.weights.all():
        sample = sample.take(sample.weights > 0)
        _check_groups(sample, frame, slice(None), "only weights of zero")
    return sample


def _check_groups(sample: Sample, frame: GroupFrame, rows: Bools | slice, fault: str) -> None:
    empty = np.flatnonzero(np.bincount(sample.group[rows], minlength=frame.groups.max() + 1) == 0)
    if len(empty):
        names = listed(group_labels(frame.grouping)[empty])
        raise DataError(f"The curve {names} has {fault}. Choose other rows with subset=, or a start_time.")


def _degrees_of_freedom(sample: Sample, clustered: bool) -> Floats:
    """Of each curve's robust errors: 0 for one unit, one less than a few clusters, and otherwise infinite."""
    units = sample.n_units
    return np.where(units < (FEW_CLUSTERS if clustered else 2), units - 1, np.inf)


def _layout(
    sample: Sample, table: RiskTable | TimeGrid, frame: GroupFrame, origin: float, df: Floats | None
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
        "facts": [*_describe(sample, frame, origin), ("Variance:", variance)],
    }


def _describe(sample: Sample, frame: GroupFrame, origin: float) -> list[tuple[str, str]]:
    """The lines that open a summary."""
    facts, early = Rows.of(frame).facts(frame.design), len(frame.response) - len(sample.time)
    if frame.sampling.weights is not None:
        early -= int(np.count_nonzero(frame.sampling.weights == 0))
    if origin or early:
        facts.append(("From time:", f"{origin:g}" + f" ({early:,} of the rows end before it)" * (early > 0)))
    return facts


def survival_curves_of(sample: Sample, origin: float | None, shared: dict[str, Any]) -> SurvivalCurves:
    """The curves of one kind of event, which may recur."""
    frame = shared["frame"]
    if origin is None:
        origin = 0.0 if sample.start is None else min(float(sample.start.min()), 0.0)
    estimator, fields = _product_limit(sample, frame.response.event, origin, shared)
    if sample.subjects is None or (first := sample.until_first_event()).all():
        return _survival_curves(estimator, fields)
    if estimator.ctype == 2:
        raise UnsupportedError(
            "With ctype=2, cumhaz would not be the mean number of recurrent events. Leave it out."
        )
    first_estimator, first_fields = _product_limit(
        sample.take(first), np.zeros_like(frame.response.event), origin, shared
    )
    rows = ("Rows:", f"{np.count_nonzero(first):,}, up to each subject's first event")
    first_fields["facts"] = [fields["facts"][0], rows, first_fields["facts"][-1]]
    first_events = _survival_curves(first_estimator, first_fields)
    return RecurrentCurves(title="Recurrent events", first_events=first_events, **fields)


def _product_limit(
    sample: Sample, event: Bools, origin: float, shared: dict[str, Any]
) -> tuple[ProductLimit, dict[str, Any]]:
    """The estimator and the result's fields. ``event`` marks the frame's rows that could be repeated events."""
    frame, options = shared["frame"], shared["options"]
    robust = frame.sampling.needs_robust(event) if options["robust"] is None else options["robust"]
    estimator, df = ProductLimit(sample, options["stype"], options["ctype"], robust), None
    if robust:
        df = _degrees_of_freedom(sample, frame.sampling.cluster is not None or frame.sampling.repeats(event))
    table = estimator.table
    fields = {"n_risk": table.n_risk[sample.reported], "n_event": table.n_event[sample.reported]}
    return estimator, {"estimator": estimator} | fields | _layout(sample, table, frame, origin, df) | shared


def _survival_curves(estimator: ProductLimit, fields: dict[str, Any]) -> SurvivalCurves:
    estimates = {name: values[estimator.sample.reported] for name, values in estimator.estimates().items()}
    return SurvivalCurves(
        title="Kaplan-Meier curves" if estimator.stype == 1 else "Survival curves from the cumulative hazard",
        survival=estimates["survival"],
        std_err=small_sample_error(estimates["std_err"], fields["df"], fields["bounds"]),
        **fields,
    )


def _founding(
    sample: Sample, frame: GroupFrame, previous: Ints | None, origin: float | None
) -> tuple[Sample, Bools, float]:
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
    whole: Sample,
    states: tuple[str, ...],
    previous: Ints | None,
    start_time: float | None,
    shared: dict[str, Any],
) -> StateCurves:
    frame = shared["frame"]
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
        title="Aalen-Johansen curves", estimator=estimator, states=states, **estimates, **layout, **shared
    )
