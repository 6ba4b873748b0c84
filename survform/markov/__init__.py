"""Continuous-time Markov and hidden Markov models."""

from .model import msm
from .results import MarkovResults

__all__ = ["MarkovResults", "msm"]
