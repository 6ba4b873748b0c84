"""What fits on a Dask frame share. Rows stay on the workers, and only sums come to the client."""

from .concordance import concordance_of
from .dataset import Dataset
from .ordering import Ordered
from .parts import Parts
from .times import TimeAxis

__all__ = ["Dataset", "Ordered", "Parts", "TimeAxis", "concordance_of"]
