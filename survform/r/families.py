"""Which fits have a counterpart in R."""

from typing import Any

from ..aft.results import AFTResults
from ..cox.results import CoxResults
from ..errors import UnsupportedError
from ..multitask.results import MTLRResults
from ..nonparametric.recurrent_events import RecurrentCurves
from ..nonparametric.survdiff_model import LogRankTest
from ..nonparametric.survfit_results import StateCurves, SurvivalCurves
from . import curves, multitask, regressions
from .counterpart import Counterpart


def counterpart(fit: Any, data: Any) -> Counterpart:
    """The counterpart of a fitted result."""
    builders: dict[type, Any] = {
        CoxResults: regressions.coxph,
        AFTResults: regressions.survreg,
        SurvivalCurves: curves.survfit,
        RecurrentCurves: curves.survfit,
        StateCurves: curves.survfit,
        LogRankTest: curves.survdiff,
        MTLRResults: multitask.mtlr,
    }
    if type(fit) not in builders:
        raise UnsupportedError(
            f"A {type(fit).__name__} cannot be refitted in R. "
            "Pass the result of coxph, survreg, survfit, survdiff or mtlr."
        )
    return builders[type(fit)](fit, data)
