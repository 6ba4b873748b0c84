"""Steps towards an optimum that need no second derivatives, which on large data are most of the work."""

from collections.abc import Callable

import numpy as np

from ..arrays.types import Floats

#: A step must leave at most this share of the last one's promised gain, or Newton's method is quicker.
_SLOWEST = 0.3


@np.errstate(all="ignore")
def approach(
    slope: Callable[[Floats], tuple[float, Floats]],
    params: Floats,
    here: tuple[float, Floats],
    inverse: Floats,
    enough: float,
) -> Floats:
    """Take BFGS steps for as long as they converge quickly, or until the next would promise less than ``enough``.

    ``slope`` gives the log-likelihood and its gradient, which at ``params`` are ``here``, and ``inverse`` is a rough
    inverse information. A step promises its squared length in standard errors. The result is only a start.
    """
    (loglik, gradient), promised = here, np.inf
    while 0 < (gain := float((step := inverse @ gradient) @ gradient)) < _SLOWEST * promised:
        if gain * (gain / promised if promised < np.inf else 1) < enough:
            return params + step
        new_loglik, new_gradient = slope(params + step)
        change = gradient - new_gradient
        if not (new_loglik > loglik - 1e-12 * abs(loglik) and change @ step > 0):
            break
        params, inverse = params + step, bfgs_update(inverse, step, change)
        loglik, gradient, promised = new_loglik, new_gradient, gain
    return params


def bfgs_update(inverse: Floats, step: Floats, change: Floats) -> Floats:
    """The ``inverse`` information, corrected by a ``step`` over which the gradient fell by ``change``.

    >>> bfgs_update(np.eye(2), np.array([1.0, 2]), np.array([3.0, 1])) @ np.array([3.0, 1])
    array([1., 2.])
    """
    foreseen, curvature = inverse @ change, change @ step
    half = np.outer(step / curvature, step * (1 + change @ foreseen / curvature) / 2 - foreseen)
    return inverse + half + half.T
