"""What a saved file holds by default: a result from which no training row can be read."""

from .parts import shareable
from .report import FEWEST, WITHHELD, Blur

__all__ = ["FEWEST", "WITHHELD", "Blur", "shareable"]
