"""Continuous-time Markov and hidden Markov models."""

from .model import msm as msm
from .results import MarkovResults as MarkovResults
