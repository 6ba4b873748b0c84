"""Curves and tests that assume no model: Kaplan-Meier, Aalen-Johansen and the log-rank family."""

from .recurrent_events import RecurrentCurves
from .survdiff_model import LogRankTest, survdiff
from .survfit_model import survfit
from .survfit_results import StateCurves, SurvfitResults, SurvivalCurves

__all__ = [
    "LogRankTest",
    "RecurrentCurves",
    "StateCurves",
    "SurvfitResults",
    "SurvivalCurves",
    "survdiff",
    "survfit",
]
