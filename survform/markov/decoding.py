"""The hidden states behind the rows of the fit, or behind new rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.table import DataTable
from ..errors import DataError
from ..formula import Design
from ..formula.frame.rows import FrameOptions
from ..formula.rlang.calls import Memory
from ..formula.rlang.evaluate import Scope
from ..numerics.arrays.types import Bools, Floats, Ints
from .hidden import HiddenLikelihood, Measurements
from .history import measurements
from .rows import ObservationRows, read_rows
from .structure import Emissions, Structure


@dataclass(frozen=True)
class Decoder:
    """How the fit read its rows, and those rows. It holds nothing of the user's own frame."""

    formula: str
    subject: str | None
    memory: Memory
    functions: Mapping[str, Callable[..., Any]]
    time_unit: str
    structure: Structure
    emissions: Emissions
    fitted: tuple[ObservationRows, Measurements, pd.Index]

    def decode(self, params: Floats, design: Design, newdata: Any, subject: Any) -> pd.DataFrame:
        """A row per row of the data."""
        rows, data, index = self.fitted if newdata is None else self._read(design, newdata, subject)
        path, chances, impossible = HiddenLikelihood(self.structure, self.emissions, data).decode(params)
        if impossible.any():
            raise DataError(
                f"The fit gives no probability to {rows.place(impossible.argmax())}. Check that row."
            )
        states = self.structure.states
        codes, values = np.full(len(index), -1), np.full((len(index), len(states)), np.nan)
        codes[rows.position], values[rows.position] = path, chances
        frame = pd.DataFrame(values, index, [f"P({state})" for state in states])
        frame.insert(0, "state", pd.Categorical.from_codes(codes, pd.Index(states), ordered=True))
        return frame

    def _read(
        self, design: Design, newdata: Any, subject: Any
    ) -> tuple[ObservationRows, Measurements, pd.Index]:
        scope = Scope(DataTable(newdata), self.functions, self.time_unit, self.memory)
        options = FrameOptions("msm", (), id=self.subject if subject is None else subject)
        rows = read_rows(self.formula, scope, options, self.structure, self.emissions)[0]
        if not len(rows.position):
            raise DataError("The new data have no complete row to decode. Check them for missing values.")
        coded = design.transform(newdata)

        def code(positions: Ints) -> tuple[Bools, Floats]:
            complete = coded.complete[positions]
            return complete, np.insert(coded.exog[positions[complete]], 0, 1.0, axis=1)

        return *measurements(rows, self.structure, self.emissions, code), scope.table.index
