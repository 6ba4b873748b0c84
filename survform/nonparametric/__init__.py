"""Curves and tests that assume no model: Kaplan-Meier, Aalen-Johansen and the log-rank family."""

from .estimation import survfit
from .recurrent import RecurrentCurves
from .results import StateCurves, SurvivalCurves
from .testing import LogRankTest, survdiff

__all__ = ["LogRankTest", "RecurrentCurves", "StateCurves", "SurvivalCurves", "survdiff", "survfit"]
