"""What fits on a Dask frame share. Rows stay on the workers, and only sums travel."""

from .concordance import concordance_of
from .dataset import Dataset
from .parts import Parts

__all__ = ["Dataset", "Parts", "concordance_of"]
