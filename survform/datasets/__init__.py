"""Data sets from R's survival package."""

from survform.datasets.bundled import NAMES, load

__all__ = ["NAMES", "load"]
