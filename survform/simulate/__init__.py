"""Data with a known truth, which ``frame.attrs["truth"]`` records."""

from .one_row import aft, competing_risks, cox

__all__ = ["aft", "competing_risks", "cox"]
