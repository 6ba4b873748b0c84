"""Compare models on held-out rows, and cross-validate them."""

from .cross_validation import cross_validate
from .tables import compare

__all__ = ["compare", "cross_validate"]
