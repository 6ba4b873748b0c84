"""Multi-task logistic regression, and what it shares with its neural version."""

from .model import MTLR, mtlr
from .results import MTLRResults

__all__ = ["MTLR", "MTLRResults", "mtlr"]
