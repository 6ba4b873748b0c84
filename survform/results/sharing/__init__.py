"""What a saved file holds by default: a result from which no training row can be read."""

from .parts import shareable
from .report import WITHHELD, Blur

__all__ = ["WITHHELD", "Blur", "shareable"]
