"""The curves of MTLR and N-MTLR.

Their Kaplan-Meier steps tell the weight of each row that leaves. And at the optimum of a linear model the slopes
tell the sum of the covariates of the rows that fail in each interval, which may be one row.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import UnsupportedError
from ...numerics.arrays.segments import Segments
from ...numerics.arrays.types import Floats
from .blur_report import FEWEST, Blur, change_in, events_at
from .blurring import blur

#: In standard errors, how far a curve may move. Rounding the slopes gets what the steps leave of that.
_ALLOWED, _LEAST_ALLOWED = 0.08, 0.02
#: The change is measured on about so many rows, and on those with a column's extremes.
_PROBES = 2000


def blurred_intervals(fit: Any, parts: dict[str, Any]) -> dict[str, Any]:
    """The saved parts that change."""
    record, grid = fit._record, fit._record.intervals
    changed, steps = {}, Blur(0.0, 0.0)
    sizes = np.diff(grid.positions, prepend=0.0)
    if grid.stepwise:
        events = events_at(fit, grid.knots, np.zeros(len(sizes), dtype=np.intp), sizes, sizes > 0)
        positions, steps = _blurred_positions(grid.positions, events)
        record = replace(record, intervals=replace(grid, positions=positions))
        counts = np.bincount(grid.index(grid.knots), events, len(grid)).astype(float)
    else:
        counts = np.full(len(grid), fit.nevents / len(grid))
    record, slopes = _rounded_slopes(fit, record, counts, max(_ALLOWED - steps.std_errs, _LEAST_ALLOWED))
    if slopes.std_errs and "_errors" in parts:
        # From one time point to the next, a weight's variance grows by the squares of the same rows' values.
        changed["_errors"] = replace(parts["_errors"], values=None)
    total = Blur(steps.survival + slopes.survival, steps.std_errs + slopes.std_errs)
    return changed | {"_record": record, "_blur": total}


def _blurred_positions(positions: Floats, events: Floats) -> tuple[Floats, Blur]:
    sizes = np.diff(positions, prepend=0.0)
    rising = sizes > 0
    sizes, reached, events = sizes[rising], positions[rising], events[rising]
    interval = np.ceil(reached).astype(np.intp) - 1
    intervals = Segments(np.append(np.flatnonzero(np.diff(interval, prepend=-1)), len(interval)))
    spent = intervals.accumulate(blur(sizes, events, interval))
    # Each interval keeps its whole share.
    last = intervals.bounds[1:][intervals.codes] - 1
    blurred = interval + (reached[last] - interval) * (spent / spent[last])
    change = change_in(np.abs(blurred - reached), intervals, sizes, np.diff(blurred, prepend=0.0), events)
    return np.append(0.0, blurred)[rising.cumsum()], change


def _rounded_slopes(fit: Any, record: Any, counts: Floats, allowed: float) -> tuple[Any, Blur]:
    """The record of a linear model with `_coarsened` slopes. Hidden layers give no interval its own slope."""
    network = getattr(record, "network", None)
    if network is None:
        logits = np.pad(record.weights[::-1].cumsum(axis=0)[::-1].T, ((0, 0), (0, 1)))
        biases, slopes, scaled = logits[0], logits[None, 1:], record.normalize
    elif not network.architecture.hidden:
        biases, slopes, scaled = network.arrays[0].mean(axis=(0, 1)), network.arrays[1] @ network.basis, True
    else:
        return record, Blur(0.0, 0.0)
    # The last interval also holds the rows that outlast all events.
    counts[-1] = max(counts[-1], fit.nobs * _probabilities(biases)[-1])
    if counts.min() >= FEWEST or not slopes.size:
        return record, Blur(0.0, 0.0)
    slopes, change = _coarsened(biases, slopes, counts, _probes(fit, slopes.shape[1], scaled), allowed)
    if network is None:
        return replace(record, weights=np.column_stack([record.weights[:, 0], -np.diff(slopes[0]).T])), change
    arrays = (network.arrays[0], slopes @ np.linalg.pinv(network.basis))
    return replace(record, network=replace(network, arrays=arrays)), change


def _probes(fit: Any, columns: int, scaled: bool) -> Floats:
    """Rows as the slopes take them: those that were fitted, or else standard normal ones."""
    record = fit._record
    if fit._model is None:
        if not scaled:
            raise UnsupportedError(
                f"With normalize=False and intervals of under {FEWEST} events, a file that is safe to share "
                "needs the training rows. Fit the model to a frame in memory, or save it with exact=True."
            )
        return np.random.default_rng(0).normal(size=(_PROBES, columns))
    x = fit.model.columns.T
    x = x[np.concatenate([np.arange(0, len(x), 1 + len(x) // _PROBES), x.argmin(axis=0), x.argmax(axis=0)])]
    return record.scaling(x) if hasattr(record, "scaling") else (x - record.centre) / record.scale


def _coarsened(
    biases: Floats, slopes: Floats, counts: Floats, rows: Floats, allowed: float
) -> tuple[Floats, Blur]:
    """Round the log-weights' slopes in the intervals of few events, as coarsely as can be.

    The curves of ``rows`` move by at most ``allowed`` standard errors. ``slopes``
    are members × columns × intervals, and 0 in the last interval.
    """
    events, reach = np.maximum(counts, 1), np.abs(rows).max(axis=0)
    relative = slopes - slopes[..., [counts.argmax()]]
    exact = _probabilities(biases + rows @ slopes.mean(axis=0))
    failed, spread = exact.cumsum(axis=1)[:, :-1], (exact**2 / events).cumsum(axis=1)
    # The standard error that the counts alone give, which the slopes' own can only add to.
    std_err = np.sqrt((1 - failed) ** 2 * spread[:, :-1] + failed**2 * (spread[:, -1:] - spread[:, :-1]))
    unit = 2 ** -np.rint(np.log2(np.where(reach > 0, reach, 1)))[:, None] / np.sqrt(events)
    while True:
        rounded = np.where(counts < FEWEST, np.rint(relative / unit) * unit, relative)
        moved = np.abs((_probabilities(biases + rows @ rounded.mean(axis=0)) - exact).cumsum(axis=1)[:, :-1])
        if not (in_errors := float((moved / np.maximum(std_err, 1e-9)).max())) > allowed:
            return rounded - rounded[..., -1:], Blur(float(moved.max()), in_errors)
        unit = unit / np.sqrt(2)


def _probabilities(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
