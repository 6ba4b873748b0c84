"""Writing out a table of counts, so that training does not depend on how subjects were tallied."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..formula import Sampling
from ..multitask.discrete.spells import Spells
from ..numerics.arrays.types import Floats, Ints

#: A table of counts is written out as about this many rows at most, which then share the weight.
MOST_COPIES = 2**17


def written_out(rows: Spells) -> Spells:
    """With a row for each subject, if ``rows`` have frequency weights and are independent."""
    if rows.groups is not None or rows.sampling.copies is None:
        return rows
    copies = _copies(rows.columns, rows.weights)
    at = np.arange(len(copies)).repeat(copies)
    weights = (rows.weights / copies)[at]
    sampling = Sampling(len(at), weights, "frequency")
    return replace(
        rows, columns=rows.columns[:, at], response=rows.response[at], sampling=sampling, weights=weights
    )


def _copies(columns: Floats, counts: Floats) -> Ints:
    """How many rows each count becomes, so that validation holds out subjects and not whole cells of a table.

    In a table, rows with different outcomes share their covariates. Elsewhere a row is kept whole: with copies
    of it on both sides of the split, learning its outcome by heart would pass for progress.
    """
    rows = pd.DataFrame(np.vstack([np.zeros(len(counts)), columns]).T)
    shared = pd.util.hash_pandas_object(rows, index=False).duplicated(keep=False).to_numpy()
    parted = (shared.mean() > 0.5) | (shared & (counts > 20 * counts.mean()))
    most = np.ceil(counts * MOST_COPIES / counts.sum()) + MOST_COPIES // len(counts)
    return np.where(parted, np.rint(counts).clip(1, most), 1).astype(np.intp)
