"""The bridge to R. It alone imports rpy2, and only when R is called."""

from .refit import crosscheck, to_r
from .verdict import Crosscheck

__all__ = ["Crosscheck", "crosscheck", "to_r"]
