"""Limited-memory BFGS for a loss that is already well scaled and is cheaper when computed coarsely.

SciPy's line search compares loss values, whose single-precision noise stops it early; ours turns to slopes.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ...numerics.arrays.types import Floats
from ...numerics.optimize.line_search import line_search

#: The squared gradient below which coarse values no longer serve.
_COARSE_FLOOR = 5e-13
_MEMORY = 20

#: The loss and its gradient at a point; the flag asks for full precision.
Loss = Callable[[Floats, bool], tuple[float, Floats]]


class Descent(NamedTuple):
    """Where the search stopped."""

    place: Floats
    loss: float
    iterations: int
    converged: bool


def minimise(loss: Loss, start: Floats, tol: float, max_iter: int, exact: bool) -> Descent:
    """Minimise ``loss`` until the squared length of its gradient is below ``tol``.

    Unless ``exact``, the search begins with coarse values.
    """

    def evaluate(place: Floats) -> tuple[float, Floats, bool]:
        value, gradient = loss(place, exact)
        return -value, -gradient, exact

    place, here, iteration = start, evaluate(start), 0
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for iteration in range(max_iter):
        height, downhill, was_exact = here
        size, step = float(downhill @ downhill), _direction(downhill, history)
        if size < tol and (was_exact or tol > _COARSE_FLOOR):
            return Descent(place + step, -height, iteration, True)
        exact, noise = exact or size < _COARSE_FLOOR, (1e-13 if was_exact else 1e-6) * (1 + abs(height))
        moved = line_search(
            evaluate, place, here, step, noise=noise, shrink=0.4, tries=range(25), extend=True
        )
        if moved is None:
            if was_exact and not history:
                break
            history.clear()
            exact = True
            here = evaluate(place)
            continue
        step, (place, here) = moved[0] - place, moved
        change = downhill - here[1]
        # A change of precision would pass for curvature.
        if exact == was_exact and step @ change > 0:
            history.append((step, change, float(step @ change)))
    return Descent(place, -here[0], iteration + 1, False)


def _direction(downhill: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The two-loop recursion for the quasi-Newton step (Nocedal 1980)."""
    direction, amounts = downhill.copy(), []
    for step, change, curvature in reversed(history):
        amounts.append(step @ direction / curvature)
        direction -= amounts[-1] * change
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / (change @ change)
    for step, change, curvature in history:
        direction += (amounts.pop() - change @ direction / curvature) * step
    return direction
