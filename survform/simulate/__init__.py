"""Data with a known truth, which ``frame.attrs["truth"]`` records, and the true curves."""

from .multi_state import hidden_markov, markov
from .one_row import aft, competing_risks, cox
from .segments import time_dependent
from .truth import transition_matrix, true_incidence, true_risk, true_survival

__all__ = [
    "aft",
    "competing_risks",
    "cox",
    "hidden_markov",
    "markov",
    "time_dependent",
    "transition_matrix",
    "true_incidence",
    "true_risk",
    "true_survival",
]
