"""Scores for survival predictions. They take a response and predictions, so they score any model."""

from .ranking import Concordance, concordance

__all__ = ["Concordance", "concordance"]
