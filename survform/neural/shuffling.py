"""The log-weights of rows after a change in a few columns, at the cost of those columns alone.

Every part of the model begins with sums over the columns. So the rows' sums are kept, and only their change is added.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..numerics.arrays.types import Floats
from .additive.record import BENDS, features


class RowSums:
    """The first sums of a `NeuralRecord` for a block of rows."""

    def __init__(self, record: Any, exog: Floats) -> None:
        self.record, inputs, network = record, record.scaling(exog), record.network
        self.log_ratios = record.additive.log_ratios(inputs) if record.additive else None
        self.beyond = None if record.trend is None else record.scaling.excess(exog) @ record.trend
        inputs = record.components(inputs) if record.components else inputs
        biases, linear, *layers = network.arrays
        #: The networks' sums become biases of each row's own.
        self.biases = (biases.mean(axis=0, dtype=float) + inputs @ linear.mean(0, float) @ network.basis)[
            None
        ]
        self.deeper = [layers[1] + inputs @ layers[0], *layers[2:]] if layers else []

    def logits(self, columns: list[int], before: Floats, after: Floats) -> Floats:
        """Intervals × rows, when the values of these ``columns`` go from ``before`` to ``after``."""
        record, network, log_ratios, beyond = self.record, self.record.network, self.log_ratios, self.beyond
        scaling = record.scaling.take(columns)
        old, new = scaling(before), scaling(after)
        if additive := record.additive:
            curved = np.flatnonzero(np.isin(additive.curved, columns))
            bent = np.array([columns.index(column) for column in additive.curved[curved]], np.intp)
            firsts = len(record.scaling.centre) + len(additive.curved) * np.arange(len(BENDS))
            slopes = additive.slopes[[*columns, *(firsts[:, None] + curved).flat]]
            log_ratios = log_ratios + slopes.T @ (features(new, bent) - features(old, bent))
        if beyond is not None:
            change = (scaling.excess(after) - scaling.excess(before)) @ record.trend[columns]
            # A row that comes back within the range must be left with exactly nothing.
            beyond = (beyond + change).round(12)
        if parts := record.components:
            reach = np.hstack([np.equal.outer(columns, parts.kept), parts.axes[columns]])
            kernels = [reach @ kernel for kernel in network.arrays[1:3]]
        else:
            kernels = [kernel[:, columns] for kernel in network.arrays[1:3]]
        logits = replace(network, arrays=(self.biases, *kernels, *self.deeper)).logits(new - old)
        return record.combined(logits, log_ratios, beyond)
