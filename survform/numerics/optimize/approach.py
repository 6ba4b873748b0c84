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
    while 0 < (gain := (step := inverse @ gradient) @ gradient) < _SLOWEST * promised:
        if gain * (gain / promised if promised < np.inf else 1) < enough:
            return params + step
        new_loglik, new_gradient = slope(params + step)
        change = gradient - new_gradient
        if not (new_loglik > loglik - 1e-12 * abs(loglik) and (curvature := change @ step) > 0):
            break
        foreseen = inverse @ change
        half = np.outer(step / curvature, step * (1 + change @ foreseen / curvature) / 2 - foreseen)
        params, inverse = params + step, inverse + half + half.T
        loglik, gradient, promised = new_loglik, new_gradient, gain
    return params
