"""Neural multi-task logistic regression. TensorFlow is imported when a fit starts, and only then."""

from .model import NeuralMTLR, nmtlr
from .results import NeuralMTLRResults

__all__ = ["NeuralMTLR", "NeuralMTLRResults", "nmtlr"]
