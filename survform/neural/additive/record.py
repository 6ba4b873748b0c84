"""An additive model of proportional hazards on the intervals: a smooth curve for each input."""

from dataclasses import dataclass

import numpy as np

from ...numerics.arrays.types import Floats, Ints

#: Where a curved input's line bends. The inputs are nearly standard normal.
BENDS = (-1.0, 0.0, 1.0)
#: Each bend is rounded over about this width. Sharper corners stick out below a parabola, and wider
#: ones miss a true corner.
_ROUNDING = 0.25
#: The largest log hazard ratio that is applied.
MOST_LOG_RATIO = 30.0
#: Past this, an interval's rise in −log S grows only by its logarithm. The event is certain either way, and one
#: row that outlives such a prediction would otherwise swamp a mean loss.
_SURE_RISE = 20.0


@dataclass(frozen=True)
class Additive:
    """``baseline`` is the log hazard, time points × causes. ``slopes`` are `features` × causes."""

    baseline: Floats
    curved: Ints
    slopes: Floats

    def logits(self, inputs: Floats) -> Floats:
        """The cells' log-probabilities, cells × rows, in the precision of ``inputs`` (rows × inputs)."""
        return self.logits_at(self.log_ratios(inputs))

    def log_ratios(self, inputs: Floats) -> Floats:
        """The log hazard ratios, causes × rows."""
        return self.slopes.T.astype(inputs.dtype) @ features(inputs, self.curved)

    def logits_at(self, log_ratios: Floats) -> Floats:
        """`logits` from the `log_ratios`."""
        log_hazards = self.baseline.astype(log_ratios.dtype)[..., None] + log_ratios
        return hazard_logits(np.exp(log_hazards.clip(-2 * MOST_LOG_RATIO, MOST_LOG_RATIO)))


def features(inputs: Floats, curved: Ints) -> Floats:
    """Features × rows: the inputs, and then the rounded distance of the ``curved`` ones from each bend."""
    bent = inputs.T[curved]
    return np.concatenate([inputs.T, *(np.sqrt(np.square(bent - bend) + _ROUNDING**2) for bend in BENDS)])


def hazard_logits(hazards: Floats) -> Floats:
    """The cells' log-probabilities, from each cause's part of the rise in −log S (time points × causes × rows)."""
    points, causes, size = hazards.shape
    rise = hazards.sum(axis=1, keepdims=True)
    passed = (np.minimum(rise, _SURE_RISE) + np.log1p(np.maximum(rise - _SURE_RISE, 0))).cumsum(axis=0)
    own = np.log(hazards * (-np.expm1(-rise) / rise) + np.finfo(hazards.dtype).tiny)
    own[1:] -= passed[:-1]
    return np.vstack([own.reshape(points * causes, size), -passed[-1]])
