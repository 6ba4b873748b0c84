"""R's ``predict.coxph``: linear predictors, terms and expected events, with standard errors."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import check_choice, warn
from ..formula import Covariates
from ..numerics.arrays.grouped import ranks, without_cancellation
from ..numerics.arrays.linear import row_variances
from ..numerics.arrays.types import Floats
from ..numerics.inference.covariance import finite_part
from ..results.prediction.terms import labelled_prediction, term_effects
from ..results.saving.blur_report import FEWEST
from .diagnostics.residuals import expected_events
from .record import Reference

if TYPE_CHECKING:
    from .results import CoxResults


def predict(fit: "CoxResults", newdata: Any, type: str, se_fit: bool, reference: str | None) -> Any:
    """See `CoxResults.predict`."""
    check_choice("type", type, ("lp", "risk", "terms", "expected", "survival"))
    check_choice("reference", reference, (None, "strata", "sample", "zero"))
    rows = _training_rows(fit) if newdata is None else fit._design.transform(newdata)
    with np.errstate(over="ignore", invalid="ignore"):
        if type in ("expected", "survival"):
            values, error = _expected(fit, rows, newdata, se_fit)
        else:
            values, error = _linear(fit, rows, type == "terms", se_fit, reference)
        if type in ("risk", "survival"):
            values = np.exp(values if type == "risk" else -values)
            error = error * values

    labels = list(fit._design.terms) if type == "terms" else type
    return labelled_prediction(rows, values, error if se_fit else None, labels)


def _training_rows(fit: "CoxResults") -> Covariates:
    model, frame = fit.model, fit.model._frame
    exog = model._to_rows(model._likelihood.exog) + model._center
    complete = np.ones(len(exog), dtype=bool)
    return Covariates(
        exog=exog, offset=frame.offset, strata=frame.strata, complete=complete, index=frame.index
    )


def _linear(
    fit: "CoxResults", rows: Covariates, by_term: bool, se_fit: bool, reference: str | None
) -> tuple[Floats, Any]:
    beta, covariance = fit._coefficients, finite_part(fit._record.covariance)
    within = rows.strata is not None and (reference or ("sample" if by_term else "strata")) == "strata"
    origin = fit._reference.means * (reference != "zero")
    if not by_term:
        if within and rows.strata is not None and (moved := np.isin(rows.strata, fit._withheld_strata)).any():
            warn(
                f"The saved model holds no mean for a stratum of under {FEWEST} subjects, so {moved.sum():,} row(s) "
                'are measured from the whole sample\'s. Pass reference="sample", or save the fit with exact=True.'
            )
        strata = fit._reference.strata
        values = fit._log_risk(rows) - (
            strata[rows.strata] if within and strata is not None else origin @ beta
        )
        if not se_fit:
            return values, 0.0
    exog = rows.exog - (fit._strata_means[rows.strata] if within else origin)
    if not by_term:
        return values, np.sqrt(row_variances(exog, covariance))
    return term_effects(fit._design, exog, beta, covariance)


def _expected(fit: "CoxResults", rows: Covariates, newdata: Any, se_fit: bool) -> tuple[Floats, Any]:
    """The cumulative hazard over each row's own follow-up."""
    assert fit._steps is not None
    if newdata is None:
        start, stop = fit.model._frame.response.start, fit.model._frame.response.time
    else:
        start, stop = fit._design.follow_up(newdata)
    strata = None if rows.strata is None else np.maximum(rows.strata, 0)
    curves = fit._steps.curves(fit._log_risk(rows), strata)
    ends = [curves.passed(time[:, None]) for time in (stop, start) if time is not None]
    risk = np.where(np.isnan(stop if start is None else stop + start), np.nan, curves.risk[:, 0])
    if (late := stop[:, None] > curves.end).any():
        warn(
            f"{late.sum():,} row(s) go on past the end of the fitted follow-up; no events are expected there."
        )

    def difference(increments: Floats) -> Floats:
        running = curves.baseline.segments.accumulate(increments)
        at_stop, *at_start = (curves.read(running, position)[:, 0] for position in ends)
        return at_stop - at_start[0] if at_start else at_stop

    over_follow_up = difference if start is None else partial(without_cancellation, difference)
    hazard = over_follow_up(fit._steps.hazard)
    # A fitted row that failed among ties was at risk for only part of that time's hazard.
    values = (
        fit.model._to_rows(expected_events(fit.model._likelihood, fit._state))
        if newdata is None
        else risk * hazard
    )
    if not se_fit:
        return values, 0.0
    timeline = fit._timeline
    slope = (rows.exog - fit.model._center) * hazard[:, None] - over_follow_up(timeline.drift)
    if start is None or timeline.influence is None:
        variance = np.maximum(over_follow_up(timeline.variance), 0)
    else:
        size = len(timeline.variance) + 1
        stretches, stretch = ranks(np.minimum(*ends)[:, 0] * size + ends[0][:, 0])
        variance = timeline.span_variances(np.arange(size), np.ones(size), *np.divmod(stretches, size))[
            stretch
        ]
    return values, risk * np.sqrt(variance + row_variances(slope, timeline.covariance))


def find_reference(fit: "CoxResults") -> Reference:
    """R's centres. A column of only −1, 0 and 1 is left at zero; its first rows rule out most others."""
    model, likelihood = fit.model, fit.model._likelihood
    signs = np.array([[-1.0], [0.0], [1.0]]) - model._center
    plain = np.flatnonzero((likelihood.exog[:50, None] == signs).any(axis=1).all(axis=0))
    means = model._center.copy()
    means[[j for j in plain if np.isin(likelihood.exog[:, j], signs[:, j]).all()]] = 0
    offset, strata = likelihood.offset, None
    if fit._design.n_strata and not fit._design.time_terms:
        strata = fit._strata_means @ fit._coefficients + (0.0 if offset is None else offset.mean())
    mean_offset = 0.0 if offset is None else np.average(offset, weights=likelihood.weights)
    return Reference(means, strata, mean_offset)
