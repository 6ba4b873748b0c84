"""Predicted curves as one function of time for each row, as scikit-survival gives them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..checks import read_times
from ..numerics.arrays.types import Floats

# The most predicted values that a batch of curves keeps for its rows to share.
_MOST_SHARED = 2**24


class Batch:
    """The curves of some rows. Callers ask each row for the same times, so all are predicted at the first."""

    def __init__(self, predict: Callable[..., pd.DataFrame], frame: pd.DataFrame, times: Floats) -> None:
        self.predict, self.frame, self.times = predict, frame, times
        self._last: tuple[bytes, Floats] = (b"", np.empty(0))

    def at(self, times: Floats) -> Floats:
        return self.predict(self.frame, times).to_numpy()

    def row(self, row: int, times: Floats) -> Floats:
        if len(self.frame) * len(times) > _MOST_SHARED:
            return self.predict(self.frame.iloc[row : row + 1], times).to_numpy()[0]
        key, values = self._last
        if key != times.tobytes():
            values = self.at(times)
            self._last = (times.tobytes(), values)
        return values[row].copy()


@dataclass(frozen=True, repr=False)
class CurveFunction:
    """One row's curve as a function of time, with its values ``y`` at the training times ``x``."""

    _batch: Batch
    _row: int

    def __call__(self, times: Any) -> Any:
        values = self._batch.row(self._row, read_times(times))
        return values if np.ndim(times) else float(values[0])

    @property
    def x(self) -> Floats:
        return self._batch.times

    @property
    def y(self) -> Floats:
        return self(self.x)
