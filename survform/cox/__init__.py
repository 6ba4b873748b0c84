"""The Cox proportional hazards model."""

from .model import CoxPH, coxph
from .results import CoxResults

__all__ = ["CoxPH", "CoxResults", "coxph"]
