"""Known reasons for a fit to differ from R's, each with the quantities that it can move."""

from typing import NamedTuple

import numpy as np

from ..aft.results import AFTResults
from ..cox.results import CoxResults
from ..errors import listed
from ..multitask.results import MTLRResults
from ..nonparametric.results import StateCurves, SurvivalCurves

_FITTED = ("coef", "se", "tests", "concordance", "concordance se", "martingale residuals", "linear predictor")
_ERRORS = ("std_err", "lower", "upper")


class Cause(NamedTuple):
    """A reason, and the quantities, or single rows such as "tests: Wald", that it accounts for."""

    text: str
    moves: tuple[str, ...]

    def explains(self, quantity: str, row: str) -> bool:
        """Whether it can move this row of the table."""
        return quantity in self.moves or f"{quantity}: {row}" in self.moves


def cox_causes(fit: CoxResults) -> list[Cause]:
    """The causes that apply to a Cox fit."""
    causes, robust = _optimum_causes(fit), fit.record.robust
    if fit.bse.max() > 1e4 * fit.bse.min():
        text = (
            "R's Wald test leaves out a column whose variance is tiny beside the others', so it depends on "
            "the columns' units; survform's does not. Rescale the columns to compare."
        )
        causes.append(Cause(text, ("tests: Wald", "tests: Robust score")))
    if robust and fit.model.frame.offset is not None:
        text = "R's robust score test leaves the offset out of its residuals; survform's keeps it."
        causes.append(Cause(text, ("tests: Robust score",)))
    if np.ptp(fit.predict().to_numpy()) > 15:
        text = (
            "The risks span many orders of magnitude. R's running sums then lose digits in the residuals "
            "and the robust variance; survform's keep them."
        )
        causes.append(Cause(text, ("martingale residuals", *("se", "tests: Wald") * robust)))
    return causes


def survreg_causes(fit: AFTResults) -> list[Cause]:
    """The causes that apply to an accelerated failure time fit."""
    causes = _optimum_causes(fit)
    if fit.model.robust and (fit.model.frame.response.status == 3).any():
        text = (
            "R's robust variance rests on a wrong derivative by the scale for interval-censored rows. "
            "survform's derivative agrees with finite differences of the likelihood."
        )
        causes.append(Cause(text, ("se",)))
    if fit.bse.max() > 1e4 * fit.bse.min():
        text = "R can take columns of very different units for aliased. Rescale them to compare."
        causes.append(Cause(text, ("log-likelihood", *_FITTED)))
    return causes


def _optimum_causes(fit: CoxResults | AFTResults) -> list[Cause]:
    if fit.record.runaway.any():
        text = (
            f"The estimate is infinite for {listed(fit.params.index[fit.record.runaway])}, so each program "
            "reports the point at which it gave up. The log-likelihood and the other estimates should agree."
        )
        return [Cause(text, _FITTED)]
    text = "The fit was stopped before it converged. Raise max_iter."
    return [] if fit.converged else [Cause(text, ("log-likelihood", *_FITTED))]


def curve_causes(fit: SurvivalCurves | StateCurves) -> list[Cause]:
    """The causes that apply to the curves of survfit."""
    grouped, causes = len(fit.labels) > 1, []
    if isinstance(fit, StateCurves):
        text = (
            "With groups or clusters, survival 3.8-12's multi-state errors can differ from its own fit "
            "to each group's rows alone, which survform's equal. Check one group at a time."
        )
        return [Cause(text, _ERRORS)] if grouped or fit.frame.sampling.cluster is not None else []
    if grouped and fit.estimator.sample.continues is not None:
        text = (
            "Given both id and groups, survival 3.8-12 can lose events of start-stop rows. survform keeps "
            "every event. Check one group at a time, or use cluster in place of id."
        )
        causes.append(Cause(text, ("events", "time", "n_risk", "n_event", "survival", "cumhaz", *_ERRORS)))
    if fit.robust and fit.options["stype"] == 2:
        text = "With stype=2, R gives the robust error of H as that of S; survform multiplies it by S."
        causes.append(Cause(text, _ERRORS))
    return causes


def mtlr_causes(fit: MTLRResults) -> list[Cause]:
    """The causes that apply to an MTLR fit."""
    y = fit.model.frame.response
    bounds = np.concatenate([y.time[y.status > 1], *([] if y.upper is None else [y.upper[y.status == 3]])])
    text = (
        "A censoring bound falls on a time point. R then also credits an interval that the row cannot lie in; "
        "survform credits only those that overlap it. Give time_points between the bounds to compare."
    )
    return [Cause(text, ("weights", "survival"))] if np.isin(bounds, fit.time_points).any() else []
