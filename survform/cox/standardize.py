"""Curves standardised over a population: the mean of its members' Cox curves, by the g-formula."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import DataError, listed, warn
from ..formula import Covariates, as_frame
from ..numerics.arrays import Floats
from ..numerics.blocks import check_memory, map_blocks, row_blocks
from ..numerics.grouped import group_sums, ranks
from ..numerics.kaplan_meier import risk_table
from ..numerics.linear import row_variances
from ..results.step_curves import StepCurves

if TYPE_CHECKING:
    from .results import CoxResults

MOST_GROUPS = 50


def standardize(fit: "CoxResults", data: Any, by: str | None, conf_type: str, conf_int: float) -> StepCurves:
    """See `CoxResults.standardize`."""
    baseline, frame = fit.steps, fit.model.frame
    assert baseline is not None
    populations = _populations(fit, as_frame(data), by)
    counts = risk_table(
        frame.response.time, frame.response.event, start=frame.response.start, weights=frame.weights
    )
    stratum_end = baseline.time[baseline.bounds[1:] - 1]
    # The mean is known for as long as every member's stratum is followed.
    steps = [
        np.flatnonzero(counts.time <= stratum_end[0 if rows.strata is None else rows.strata].min())
        for rows in populations.values()
    ]
    curves = [
        _mean_curve(fit, rows, counts.time[kept])
        for rows, kept in zip(populations.values(), steps, strict=True)
    ]
    (survival, std_err), step = np.concatenate(curves, axis=1), np.concatenate(steps)
    with np.errstate(divide="ignore", invalid="ignore"):
        cumhaz, cumhaz_se = -np.log(survival), std_err / survival
    return StepCurves(
        labels=pd.Index(list(populations)),
        bounds=np.cumsum([0, *map(len, steps)]),
        time=counts.time[step],
        n_risk=counts.n_risk[step],
        n_event=counts.n_event[step],
        n_censor=counts.n_censor[step],
        survival=survival,
        std_err=std_err,
        cumhaz=cumhaz,
        cumhaz_se=cumhaz_se,
        origin=np.full(len(steps), min(0.0, counts.time[0])),
        n=np.array([len(rows.index) for rows in populations.values()]),
        conf_type=conf_type,
        conf_int=conf_int,
        title="Standardised survival curves from a Cox model",
        facts=[("Formula:", fit.design.formula), ("Counts:", "those of the whole fitted sample")],
    )


def _populations(fit: "CoxResults", data: pd.DataFrame, by: str | None) -> dict[str, Covariates]:
    """The population's complete rows, with everyone given each value of ``by``."""
    versions = {"all": data}
    if by is not None:
        if by not in data.columns or by not in fit.design.variables:
            raise DataError(
                f"by={by!r} must be a column of the data that the model uses: {listed(fit.design.variables)}."
            )
        column = data[by].reset_index(drop=True)
        values = column.dropna().drop_duplicates().sort_values()
        if len(values) > MOST_GROUPS:
            raise DataError(f"by={by!r} has {len(values):,} values; at most {MOST_GROUPS} groups are drawn.")
        versions = {
            f"{by}={f'{value:.15g}' if isinstance(value, float) else value}": data.assign(
                **{by: column.array.take(np.full(len(data), row))}
            )
            for row, value in values.items()
        }
    coded = {label: fit.design.transform(version) for label, version in versions.items()}
    complete = np.logical_and.reduce([rows.complete for rows in coded.values()])
    if not complete.any() or not coded:
        raise DataError("The population has no complete row. Fill in or drop its missing covariates.")
    if not complete.all():
        warn(f"{(~complete).sum():,} row(s) of the population have a missing covariate and are left out.")
    return {label: rows[np.flatnonzero(complete)] for label, rows in coded.items()}


def _mean_curve(fit: "CoxResults", rows: Covariates, times: Floats) -> Floats:
    """The mean survival at ``times`` and its standard error by the delta method, as two rows."""
    baseline, timeline = fit.steps, fit.timeline
    assert baseline is not None
    n, exog = len(rows.exog), rows.exog - fit.model.center
    strata, member = ranks(np.zeros(n, dtype=np.intp) if rows.strata is None else rows.strata)
    check_memory(
        8.0 * 4 * n * exog.shape[1], f"A population of {n:,} rows", "Standardise over a sample of it."
    )
    risk = baseline.curves(fit.log_risk(rows), rows.strata).risk
    each = baseline.curves(baseline.anchor[strata], strata)
    drift, variance = (baseline.segments.accumulate(part) for part in (timeline.drift, timeline.variance))

    def at_times(block: slice) -> Floats:
        position = each.passed(times[None, block])
        cumhaz = each.read(baseline.cumulative, position).take(member, axis=0)
        survival = np.exp(-cumhaz * risk)
        pull = survival * risk
        by_stratum = group_sums(member, pull)
        slope = (pull * cumhaz).T @ exog - np.einsum("st,stj->tj", by_stratum, each.read(drift, position))
        spread = (by_stratum**2 * each.read(variance, position)).sum(axis=0)
        return (
            np.stack([survival.sum(axis=0), np.sqrt(spread + row_variances(slope, timeline.covariance))]) / n
        )

    width = max(n // 8, len(strata) * exog.shape[1])
    return np.concatenate(map_blocks(at_times, row_blocks(len(times), width), "Standardising"), axis=1)
