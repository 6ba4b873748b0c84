"""Compare models on held-out rows, and cross-validate them."""

from .cross_validation import cross_validate as cross_validate
from .tables import compare as compare
