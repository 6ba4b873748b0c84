"""Accelerated failure time models."""

from .model import AFT, survreg
from .results import AFTResults

__all__ = ["AFT", "AFTResults", "survreg"]
