"""Rows that frequency weights count, written out so that their copies can go to different folds."""

import numpy as np
import pandas as pd

from ..formula import ModelFrame
from .splitting import Recipe, sampling_of, shared_rows

#: Past about this many copies, each new row stands for several.
_MOST_ROWS = 100_000


def repeat_rows(
    recipes: dict[str, Recipe], data: pd.DataFrame, frames: list[ModelFrame]
) -> tuple[dict[str, Recipe], pd.DataFrame] | None:
    """The recipes and the data with a row, or a subject, for each copy; None if no weight counts several.

    A table of counts has few rows, and a fit that lacked whole rows of it would lack whole kinds of subject.
    """
    rows = shared_rows(frames)
    sampling = sampling_of(frames, rows)
    if sampling.copies is None or sampling.copies.max() < 2:
        return None
    unit = np.arange(len(rows)) if sampling.id is None else sampling.id
    grain = max(sampling.row_weights.sum() / _MOST_ROWS, 1)
    parts = np.maximum(np.rint(sampling.copies / grain), 1).astype(np.intp)
    own = np.repeat(np.arange(len(rows)), parts[unit])
    options = {"weights": (sampling.copies / parts)[unit[own]], "weight_type": "frequency", "subset": None}
    if sampling.id is not None:
        copy = np.arange(len(own)) - np.searchsorted(own, own)
        options["id"] = (np.cumsum(parts) - parts)[unit[own]] + copy
    repeated = {name: recipe._replace(options=recipe.options | options) for name, recipe in recipes.items()}
    return repeated, data.take(rows[own]).reset_index(drop=True)
