"""The line search of every optimiser: how much of a proposed step to take."""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ..arrays.types import Floats

#: A tuple that begins with the value of the function that is maximised, and its gradient.
Value = TypeVar("Value", bound=tuple[Any, ...])


def line_search(
    evaluate: Callable[[Floats], Value],
    params: Floats,
    here: Value,
    step: Floats,
    *,
    noise: float,
    shrink: float,
    tries: Iterable[int],
    extend: bool = False,
) -> tuple[Floats, Value] | None:
    """Multiply ``step`` by ``shrink`` until it gains a share of what it promises (Armijo 1966).

    A change below ``noise`` is round-off, so it is judged by the slopes at both ends (Hager and Zhang 2005).
    With ``extend``, a step that leaves the slope nearly as steep is lengthened. None if the ``tries`` run out.
    """
    slope, length, best = float(here[1].dot(step)), 1.0, None
    for _ in tries:
        moved = params + length * step
        trial = evaluate(moved)
        gain, new_slope = trial[0] - here[0], float(trial[1].dot(step))
        if abs(gain) < noise:
            gain = length * (slope + new_slope) / 2
        if gain >= 1e-4 * length * max(slope, 0) and math.isfinite(gain + new_slope):
            if not extend or new_slope <= 0.95 * slope or length < 1:
                return moved, trial
            best, length = (moved, trial), length * 4
        elif best is not None:
            break
        else:
            length *= shrink
    return best
