"""How the rows were sampled: their weights, subjects and clusters. Fits, tests, averages and scores all ask here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import DataError, check_choice
from ...numerics.arrays.grouped import group_sums, ranks
from ...numerics.arrays.types import Bools, Floats, Ints
from ...surv import Surv
from ..levels import Levels

#: How far a weight may lie from a whole number and still be a count, as one that was computed may.
_ROUND_OFF = 1e-6


@dataclass(frozen=True, eq=False)
class Sampling:
    """The weights, subjects and clusters of ``size`` rows."""

    size: int
    weights: Floats | None = None
    #: As the user gave it. A "frequency" weight counts identical, independent rows. A "sampling" weight says how
    #: much of a population one row stands for, so it adds no information and calls for a robust variance.
    weight_type: str = "auto"
    #: Subjects and clusters as codes from 0, with none unused.
    id: Ints | None = None
    cluster: Ints | None = None
    #: The value behind each code.
    id_labels: Levels | None = None
    cluster_labels: Levels | None = None

    def __post_init__(self) -> None:
        check_choice("weight_type", self.weight_type, ("auto", "frequency", "sampling"))
        if self.weights is None and self.weight_type != "auto":
            raise DataError(f"weight_type={self.weight_type!r} was given without weights. Pass weights= too.")

    @cached_property
    def frequencies(self) -> bool:
        """Whether the weights count rows. Unless the user says, whole numbers do; so does having no weights."""
        if self.weights is None or self.weight_type != "auto":
            return self.weight_type != "sampling"
        gap = np.abs(self.weights - np.rint(self.weights))
        return bool((gap <= _ROUND_OFF * np.minimum(self.weights, 1)).all())

    @property
    def row_weights(self) -> Floats:
        """The weights, or ones."""
        return np.ones(self.size) if self.weights is None else self.weights

    @property
    def units(self) -> Ints | None:
        """The independent groups of rows: clusters, else subjects. None if every row is its own."""
        return self.id if self.cluster is None else self.cluster

    @property
    def n_units(self) -> int:
        """The number of independent groups of rows."""
        return self.size if self.units is None else int(self.units.max(initial=-1)) + 1

    @property
    def counts(self) -> Floats:
        """How many rows each row counts as: its frequency weight, and otherwise 1, or 0 if it has no weight."""
        return self.row_weights if self.frequencies else np.sign(self.row_weights)

    @cached_property
    def copies(self) -> Floats | None:
        """How many identical, independent units each unit stands for; None if each is one.

        A frequency weight repeats a row, or a subject if all its rows share the weight. Copies stay in their cluster.
        """
        if self.weights is None or not self.frequencies or self.cluster is not None:
            return None
        if self.id is None:
            return self.weights
        copies = np.zeros(self.n_units)
        copies[self.id] = self.weights
        return copies if np.array_equal(copies[self.id], self.weights) else None

    def unit_sums(self, influence: Floats) -> Floats:
        """From each row's weighted influence, a row per unit; their cross product is the robust variance."""
        sums = influence if self.units is None else group_sums(self.units, influence, self.n_units)
        if self.copies is None:
            return sums
        return np.asarray(sums.T / np.sqrt(np.where(self.copies > 0, self.copies, 1))).T

    def repeats(self, event: Bools) -> bool:
        """Whether some subject has several events."""
        return self.id is not None and bool(np.bincount(self.id, event).max(initial=0) > 1)

    def needs_robust(self, event: Bools) -> bool:
        """Whether a model-based variance is wrong: given clusters, sampling weights or recurrent events."""
        return self.cluster is not None or not self.frequencies or self.repeats(event)

    def entry_rows(self, response: Surv) -> Bools:
        """The rows with which subjects enter. Only start-stop rows with an ``id`` can continue another."""
        if self.id is None or response.start is None:
            return np.ones(self.size, dtype=bool)
        entry = np.full(self.size, np.inf)
        np.minimum.at(entry, self.id, response.start)
        return np.asarray(response.start == entry[self.id])

    def take(self, rows: Ints) -> "Sampling":
        """The record of some rows, whose weights are read as those of all the rows were."""
        weights, reading = self.weights, self.weight_type
        if weights is not None:
            weights, reading = weights[rows], "frequency" if self.frequencies else "sampling"
        subjects, id_labels = _renumbered(self.id, self.id_labels, rows)
        cluster, cluster_labels = _renumbered(self.cluster, self.cluster_labels, rows)
        return Sampling(len(rows), weights, reading, subjects, cluster, id_labels, cluster_labels)


def event_sums(weights: Floats, response: Surv) -> tuple[float, float]:
    """The sum of the events' weights, and of their squares; both add over parts of the data."""
    failed = weights[response.status > 0]
    return float(failed.sum()), float(failed @ failed)


def effective_unit(total: float, squares: float) -> float:
    """The sampling weight that carries one row's worth of information, from `event_sums`.

    Divided by it, the events' weights add up to Kish's effective number, whatever their scale.
    """
    return squares / total if total else 1.0


def declared_weight_type(weight_type: str, weights: object, robust: bool | None) -> str:
    """``weight_type``, where ``robust=True`` says, as in R, that weights of no stated type are sampling weights."""
    return "sampling" if robust and weights is not None and weight_type == "auto" else weight_type


def _renumbered(codes: Ints | None, labels: Levels | None, rows: Ints) -> tuple[Ints | None, Levels | None]:
    if codes is None:
        return None, None
    kept, renumbered = ranks(codes[rows])
    return renumbered, None if labels is None else labels[kept]
