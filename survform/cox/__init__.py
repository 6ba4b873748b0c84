"""The Cox proportional hazards model."""

from .curves.model_curves import ModelCurves
from .diagnostics.zph import ProportionalHazardsTest
from .finegray import FineGray, crr
from .finegray_results import FineGrayResults
from .model import CoxPH, coxph
from .results import CoxResults

__all__ = [
    "CoxPH",
    "CoxResults",
    "FineGray",
    "FineGrayResults",
    "ModelCurves",
    "ProportionalHazardsTest",
    "coxph",
    "crr",
]
