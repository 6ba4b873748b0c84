"""What the models of MTLR and N-MTLR share: their copy of the covariates, and the rows that they learn from."""

import numpy as np

from ...formula import ModelFrame
from ...model import Model
from ...numerics.arrays.types import Floats, locked
from .spells import Spells


class IntervalModel(Model):
    """A model that gives a probability to each interval of time."""

    _supports = frozenset({"right", "counting", "left", "interval", "cluster"})

    def _read_spells(self, frame: ModelFrame) -> Spells:
        #: The covariates, columns × rows.
        self._columns = np.empty(frame.exog.shape[::-1])
        for position, column in enumerate(self._columns):
            column[:] = frame.exog.column(position)
        return Spells.of(self._columns, frame.response, frame.sampling)

    @property
    def exog(self) -> Floats:
        """The design matrix of the rows used, without a column of ones."""
        return locked(self._columns.T)
