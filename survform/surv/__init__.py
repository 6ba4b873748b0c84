"""The survival response."""

from .arguments import TYPES, response_form
from .response import Surv
from .status import CAUSES_ADVICE, censored_first, check_cdisc, event_code

__all__ = ["CAUSES_ADVICE", "TYPES", "Surv", "censored_first", "check_cdisc", "event_code", "response_form"]
