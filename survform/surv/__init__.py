"""The survival response."""

from .arguments import TYPES, event_code, response_form
from .response import Surv

__all__ = ["TYPES", "Surv", "event_code", "response_form"]
