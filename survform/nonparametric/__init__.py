"""Curves and tests that assume no model: Kaplan-Meier, Aalen-Johansen and the log-rank family."""

from .survfit_model import survfit
from .recurrent_events import RecurrentCurves
from .survfit_results import StateCurves, SurvivalCurves
from .survdiff_model import LogRankTest, survdiff

__all__ = ["LogRankTest", "RecurrentCurves", "StateCurves", "SurvivalCurves", "survdiff", "survfit"]
