"""Data sets from R's survival package."""

from .bundled import NAMES, load

__all__ = ["NAMES", "load"]
