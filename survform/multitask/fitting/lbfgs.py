"""Limited-memory BFGS for a loss that is already well scaled and is cheaper when computed coarsely.

SciPy's line search compares loss values, whose single-precision noise stops it early; this one turns to
slopes when the change in the loss is within that noise.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...numerics.arrays.types import Floats

#: The squared gradient below which coarse values no longer serve.
_COARSE_FLOOR = 5e-13
_MEMORY = 20

#: The loss and its gradient at a point; the flag asks for full precision.
Loss = Callable[[Floats, bool], tuple[float, Floats]]


class Point(NamedTuple):
    """A place with its loss and gradient, and whether those are at full precision."""

    place: Floats
    loss: float
    gradient: Floats
    exact: bool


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
    point = Point(start, *loss(start, exact), exact)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    iteration = 0
    for iteration in range(max_iter):
        size, direction = float(point.gradient @ point.gradient), _direction(point.gradient, history)
        if size < tol and (point.exact or tol > _COARSE_FLOOR):
            return Descent(point.place + direction, point.loss, iteration, True)
        exact = exact or size < _COARSE_FLOOR
        moved = _line_search(loss, point, direction, exact)
        if moved is None:
            if point.exact and not history:
                break
            history.clear()
            point, exact = Point(point.place, *loss(point.place, True), True), True
            continue
        step, change = moved.place - point.place, moved.gradient - point.gradient
        # A change of precision would pass for curvature.
        if moved.exact == point.exact and step @ change > 0:
            history.append((step, change, float(step @ change)))
        point = moved
    return Descent(point.place, point.loss, iteration + 1, False)


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The two-loop recursion for the quasi-Newton step."""
    direction, amounts = -gradient, []
    for step, change, curvature in reversed(history):
        amounts.append(step @ direction / curvature)
        direction -= amounts[-1] * change
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / (change @ change)
    for step, change, curvature in history:
        direction += (amounts.pop() - change @ direction / curvature) * step
    return direction


def _line_search(loss: Loss, point: Point, direction: Floats, exact: bool) -> Point | None:
    """A point along ``direction`` that lowers the loss and, if one is near, flattens its slope."""
    slope, length, best = float(point.gradient @ direction), 1.0, None
    noise = (1e-13 if point.exact else 1e-6) * (1 + abs(point.loss))
    for _ in range(25):
        place = point.place + length * direction
        trial = Point(place, *loss(place, exact), exact)
        change, new_slope = trial.loss - point.loss, float(trial.gradient @ direction)
        if abs(change) < noise:
            change = length * (slope + new_slope) / 2
        if change <= 1e-4 * length * slope and np.isfinite(new_slope):
            if new_slope >= 0.95 * slope or length < 1:
                return trial
            best, length = trial, length * 4
        elif best is not None:
            break
        else:
            length *= 0.4
    return best
