"""Whether a likelihood rises for ever along a ray, decided from the data alone by a linear program."""

import numpy as np
from scipy.optimize import linprog


def has_rising_ray(margins: np.ndarray) -> bool:
    """Whether some direction d has ``margins @ d`` nowhere negative and somewhere positive."""
    size = np.abs(margins).max(axis=0, initial=0)
    margins = np.unique(margins / np.where(size > 0, size, 1), axis=0)
    if not margins.size:
        return False
    found = linprog(-margins.sum(axis=0), A_ub=-margins, b_ub=np.zeros(len(margins)), bounds=(-1, 1))
    return bool(found.success and -found.fun > 1e-6)
