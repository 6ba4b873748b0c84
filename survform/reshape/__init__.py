"""Building start-stop data."""

from .merging import tmerge
from .operations import cumevent, cumtdc, event, tdc
from .splitting import survsplit

__all__ = ["cumevent", "cumtdc", "event", "survsplit", "tdc", "tmerge"]
