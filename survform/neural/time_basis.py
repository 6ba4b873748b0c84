"""The courses over time that the network's outputs follow."""

import numpy as np

from ..multitask.discrete.likelihood import log_weights
from ..multitask.discrete.null_model import NullModel
from ..numerics.arrays.types import Floats

#: Outputs of a network with hidden layers: a shift of risk, and five cosines.
OUTPUTS = 6


def smooth_basis(null: NullModel) -> Floats:
    """Outputs × intervals: how each output moves the intervals' log-weights.

    The first multiplies the odds of failure alike at all times, to first order. The others are cosines that
    shrink as they quicken, so effects change with time only as far as the data ask for it.
    """
    probabilities = null.probabilities
    place = (np.arange(len(probabilities)) + 0.5) / len(probabilities)
    waves = np.arange(1, OUTPUTS)[:, None]
    basis = np.vstack(
        [1 + probabilities - 2 * probabilities.cumsum(), np.cos(np.pi * waves * place) / (2 * waves)]
    )
    return basis - (basis @ probabilities)[:, None]


def linear_basis(null: NullModel) -> Floats:
    """Outputs × intervals, for outputs that are a rotation of linear MTLR's scores.

    A rotation keeps the ridge penalty. This one makes the information diagonal, which suits Adam.
    """
    summed = log_weights(np.eye(len(null.probabilities) - 1))
    return (summed @ np.linalg.eigh(summed.T @ null.information @ summed)[1]).T
