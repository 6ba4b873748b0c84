"""The rows that the networks learn from, which do not depend on how follow-up was cut or subjects were tallied."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..formula import Sampling
from ..formula.frame.sampling import effective_unit, event_sums
from ..multitask.discrete.spells import join_spells
from ..numerics.arrays.types import Floats, Ints
from ..surv import Surv

#: A table of counts is written out as about this many rows at most, which then share the weight.
MOST_COPIES = 2**17


@dataclass(frozen=True)
class TrainingRows:
    """Rows with a positive weight.

    Attributes
    ----------
    columns, response
        The covariates (columns × rows), and the outcome.
    sampling
    weights, unit
        Its weights as numbers of rows, and what they were divided by to become so.
    shares
        The weights, with each subject's shared out among its rows.
    subjects
        The weight of all subjects, each counted once.
    """

    columns: Floats
    response: Surv
    sampling: Sampling
    weights: Floats
    unit: float
    shares: Floats
    subjects: float

    @property
    def per_subject(self) -> float:
        """The mean number of rows of a subject."""
        return float(self.weights.sum() / self.subjects)

    @property
    def groups(self) -> Ints | None:
        """Codes for the rows that are held out together; None if each row is on its own."""
        return self.sampling.units if self.sampling.n_units < self.sampling.size else None


def training_rows(columns: Floats, response: Surv, sampling: Sampling) -> TrainingRows:
    """Join the rows that only continue one another, and write a table of counts out."""
    used, response = join_spells(columns, response, sampling)
    if len(used) < sampling.size:
        columns, sampling = columns[:, used], sampling.take(used)
    unit = 1.0 if sampling.frequencies else effective_unit(*event_sums(sampling.row_weights, response))
    weights = shares = sampling.row_weights / unit
    subjects = float(weights[sampling.entry_rows(response)].sum())
    if sampling.id is not None and response.start is not None:
        shares = weights / np.bincount(sampling.id)[sampling.id]
    if sampling.n_units == sampling.size and sampling.copies is not None:
        copies = _copies(columns, weights)
        rows = np.arange(len(copies)).repeat(copies)
        columns, response = columns[:, rows], response[rows]
        weights = shares = (weights / copies)[rows]
        sampling = Sampling(len(rows), weights, "frequency")
    return TrainingRows(columns, response, sampling, weights, unit, shares, subjects)


def _copies(columns: Floats, counts: Floats) -> Ints:
    """How many rows each count becomes, so that validation holds out subjects and not whole cells of a table.

    In a table, rows with different outcomes share their covariates. Elsewhere a row is kept whole: with copies
    of it on both sides of the split, learning its outcome by heart would pass for progress.
    """
    kinds = pd.util.hash_pandas_object(
        pd.DataFrame(np.vstack([np.zeros(len(counts)), columns]).T), index=False
    )
    shared = kinds.duplicated(keep=False).to_numpy()
    parted = (shared.mean() > 0.5) | (shared & (counts > 20 * counts.mean()))
    most = np.ceil(counts * MOST_COPIES / counts.sum()) + MOST_COPIES // len(counts)
    return np.where(parted, np.rint(counts).clip(1, most), 1).astype(np.intp)
