"""The Cox proportional hazards model."""

from .finegray import FineGray, FineGrayResults, crr
from .model import CoxPH, coxph
from .results import CoxResults

__all__ = ["CoxPH", "CoxResults", "FineGray", "FineGrayResults", "coxph", "crr"]
