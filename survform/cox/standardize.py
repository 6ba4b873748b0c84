"""Curves standardised over a population: the mean of its members' Cox curves, by the g-formula."""

from functools import partial
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import DataError, listed, warn
from ..formula import Covariates, as_frame
from ..numerics.arrays import Floats, Ints
from ..numerics.blocks import map_blocks, row_blocks
from ..numerics.grouped import group_sums, ranks
from ..numerics.kaplan_meier import ratio, risk_table
from ..numerics.linear import row_variances
from ..results.step_curves import StepCurves
from .bands import ModelCurves
from .baseline import Baseline

if TYPE_CHECKING:
    from .results import CoxResults

MOST_GROUPS = 50


def standardize(
    fit: "CoxResults", baseline: Baseline, data: Any, by: str | None, conf_type: str, conf_int: float
) -> StepCurves:
    """See `CoxResults.standardize`."""
    frame = fit.model.frame
    populations = _populations(fit, as_frame(data), by)
    counts = risk_table(
        frame.response.time, frame.response.event, start=frame.response.start, weights=frame.sampling.weights
    )
    stratum_end = baseline.time[baseline.bounds[1:] - 1]
    # The mean is known for as long as every member's stratum is followed.
    steps = [
        np.flatnonzero(counts.time <= stratum_end[0 if rows.strata is None else rows.strata].min())
        for rows in populations.values()
    ]
    members = [_Population(fit, baseline, rows) for rows in populations.values()]
    curves = [member.curve(counts.time[kept]) for member, kept in zip(members, steps, strict=True)]
    (survival, std_err), step = np.concatenate(curves, axis=1), np.concatenate(steps)
    with np.errstate(divide="ignore", invalid="ignore"):
        cumhaz, cumhaz_se = -np.log(survival), std_err / survival
    bounds = np.cumsum([0, *map(len, steps)])
    return ModelCurves(
        _variance_of_area=partial(_area_variances, members, bounds, counts.time[step], survival),
        labels=pd.Index(list(populations)),
        bounds=bounds,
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
        unit=fit.sample.unit,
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
        versions = {}
        for row, value in values.items():
            shown = f"{value:.15g}" if isinstance(value, float) else value
            versions[f"{by}={shown}"] = data.assign(**{by: column.array.take(np.full(len(data), row))})
    coded = {label: fit.design.transform(version) for label, version in versions.items()}
    complete = np.logical_and.reduce([rows.complete for rows in coded.values()])
    if not complete.any() or not coded:
        raise DataError("The population has no complete row. Fill in or drop its missing covariates.")
    if not complete.all():
        warn(f"{(~complete).sum():,} row(s) of the population have a missing covariate and are left out.")
    return {label: rows[np.flatnonzero(complete)] for label, rows in coded.items()}


class _Population:
    """The mean curve of some rows, and its variance by the delta method."""

    def __init__(self, fit: "CoxResults", baseline: Baseline, rows: Covariates) -> None:
        self.baseline, self.timeline, self.size = baseline, fit.timeline, len(rows.exog)
        self.exog = rows.exog - fit.model.center
        strata, self.member = ranks(
            np.zeros(self.size, dtype=np.intp) if rows.strata is None else rows.strata
        )
        self.risk = self.baseline.curves(fit.log_risk(rows), rows.strata).risk
        self.each = self.baseline.curves(self.baseline.anchor[strata], strata)
        self.drift = self.baseline.segments.accumulate(self.timeline.drift)
        self.variance = self.baseline.segments.accumulate(self.timeline.variance)
        self.width = max(self.size // 8, len(strata) * self.exog.shape[1])

    def _at(self, times: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The mean; minus its derivatives in β and in each stratum's H₀; and the variance of each H₀."""
        position = self.each.passed(times[None, :])
        cumhaz = self.each.read(self.baseline.cumulative, position).take(self.member, axis=0)
        survival = np.exp(-cumhaz * self.risk)
        pull = survival * (self.risk / self.size)
        by_stratum = group_sums(self.member, pull)
        drift = np.einsum("st,stj->tj", by_stratum, self.each.read(self.drift, position))
        slope = (pull * cumhaz).T @ self.exog - drift
        return survival.mean(axis=0), slope, by_stratum, self.each.read(self.variance, position)

    def curve(self, times: Floats) -> Floats:
        """The mean survival at ``times`` and its standard error, as two rows."""

        def at_times(block: slice) -> Floats:
            mean, slope, by_stratum, variance = self._at(times[block])
            spread = (by_stratum**2 * variance).sum(axis=0) + row_variances(slope, self.timeline.covariance)
            return np.stack([mean, np.sqrt(spread)])

        return np.hstack(map_blocks(at_times, row_blocks(len(times), self.width), "Standardising"))

    def area_variance(self, times: Floats, widths: Floats) -> float:
        """The variance of Σ width · mean. Two times' H₀ covary by the variance at the earlier one."""
        total, gradient, earlier = 0.0, np.zeros(self.exog.shape[1]), np.zeros((1, 1))
        for block in row_blocks(np.flatnonzero(widths).max(initial=0) + 1, self.width):
            _, slope, by_stratum, variance = self._at(times[block])
            gradient += widths[block] @ slope
            by_stratum *= widths[block]
            own = by_stratum * variance
            earlier = earlier[:, -1:] + own.cumsum(axis=1)
            total += (by_stratum * (2 * earlier - own)).sum()
        return float(total + gradient @ self.timeline.covariance @ gradient)


def _area_variances(
    members: list[_Population], bounds: Ints, time: Floats, survival: Floats, beyond: Floats
) -> Floats:
    variances = []
    for population, rows in zip(members, starmap(slice, pairwise(bounds)), strict=True):
        widths = ratio(-np.diff(beyond[rows], append=0.0), survival[rows])
        variances.append(population.area_variance(time[rows], widths))
    return np.array(variances)
