"""The frame that a generator returns: its size, the order of its rows, and its truth."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ..numerics.arrays.blocks import check_memory
from ..numerics.arrays.types import Ints
from .censoring import Censoring


def check_rows(rows: float, width: int) -> None:
    """Refuse a frame that would not fit in memory, counting the arrays it is made from."""
    check_memory(8.0 * rows * (width + 8), f"Simulating {rows:,.0f} rows", "Lower n, or shorten follow-up.")


def with_truth(
    columns: dict[str, Any], model: str, censoring: Censoring, *, index: pd.Index | None = None, **truth: Any
) -> pd.DataFrame:
    """The finished frame. Its truth is plain lists and numbers, which pandas can compare and save."""
    frame = pd.DataFrame(columns, index=index, copy=False)
    plain = {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in truth.items()
    }
    frame.attrs["truth"] = {"model": model, **plain, **asdict(censoring)}
    return frame


def by_subject(rounds: Sequence[Ints], n: int) -> list[Ints]:
    """Where each round's rows go in a table in order of subject; a round's subjects were all in the one before."""
    lengths = np.zeros(n, dtype=np.intp)
    for number, subject in enumerate(rounds):
        lengths[subject] = number + 1
    first = lengths.cumsum() - lengths
    return [first[subject] + number for number, subject in enumerate(rounds)]
