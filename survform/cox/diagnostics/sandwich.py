"""The middle of the sandwich variance without a table of all event times, which untied data make as large as X."""

from collections.abc import Iterator

import numpy as np

from ...numerics.arrays.blocks import BLOCK_SIZE, row_blocks
from ...numerics.arrays.grouped import group_sums, order, ranks
from ...numerics.arrays.linear import scale_rows
from ...numerics.arrays.types import Floats, Ints
from ...numerics.risk.risk_sets import RiskSets, Rows
from ..likelihood.partial import PartialLikelihood, State
from . import residuals


def score_variance(
    likelihood: PartialLikelihood, state: State, cluster: Ints | None, copies: Floats | None
) -> Floats:
    """`residuals.score_variance` of the score residuals, by whichever way holds less."""
    sets, (size, width) = likelihood.sets, likelihood.exog.shape
    n_sums = int(cluster.max()) + 1 if cluster is not None else 0 if sets.entry is None else 4 * size
    if (
        type(sets) is not RiskSets
        or len(sets.time) * width <= BLOCK_SIZE
        or 3 * len(sets.time) < n_sums
        or (sets.exit[1:] < sets.exit[:-1]).any()
    ):
        return residuals.score_variance(likelihood, residuals.score(likelihood, state), cluster, copies)
    products, sums = np.zeros((width, width)), np.zeros((n_sums, width))
    for rows, part in _score_parts(likelihood, state):
        part = residuals.weighted_scores(likelihood, part, rows, copies)
        if cluster is None:
            products += part.T.dot(part)
        else:
            present, codes = ranks(cluster[rows])
            sums[present] += group_sums(codes, part)
    return products + sums.T @ sums


def _score_parts(likelihood: PartialLikelihood, state: State) -> Iterator[tuple[Rows, Floats]]:
    """Rows and terms of their score residuals: one where a row leaves, and one where it enters."""
    sets, terms, risk = likelihood.sets, state.terms, state.risk

    def blocks() -> Iterator[tuple[slice, residuals.Means]]:
        for block in likelihood.time_sums(state):
            times = slice(*block.times.indices(len(sets.time))[:2])
            yield times, residuals.means_at(likelihood.ties, terms, block)

    # The blocks come from the last time back, so a first pass finds what each stratum has accrued before them.
    tails = [
        (
            times,
            first := sets.segments.start_of(times.stop),
            means.hazard[max(first - times.start, 0) :].sum(0),
        )
        for times, means in blocks()
    ]
    if len(tails) == 1:
        # Risks that drift far need the exact running sums, which come in one block.
        yield slice(None), residuals.score(likelihood, state)(slice(None))
        return
    accrued = {0: np.zeros(likelihood.exog.shape[1])}
    for times, first, tail in reversed(tails):
        accrued[times.stop] = tail + accrued[times.start] * (first < times.start)
    exposure = likelihood.exposure(terms.hazard, terms.correction)
    by_entry = None if sets.entry is None else order(sets.entry)
    for times, (mean, hazard, correction) in blocks():
        hazard[0] += accrued[times.start]
        running, ends = sets.segments.within(times).accumulate(hazard), [times.start, times.stop]
        first, end = sets.exit.searchsorted(ends, "right")
        for block in row_blocks(end - first, 4 * running.shape[1]):
            rows = slice(first + block.start, first + block.stop)
            at, event = sets.exit[rows] - 1 - times.start, sets.event[rows].astype(float)
            met = running.take(at, axis=0)
            if correction is not None:
                met -= scale_rows(correction.take(at, axis=0), event)
            own = scale_rows(mean.take(at, axis=0), event)
            yield rows, residuals.score_of(likelihood.exog[rows], event, risk[rows], exposure(rows), met, own)
        if sets.entry is not None and by_entry is not None:
            late = by_entry[slice(*sets.entry.searchsorted(ends, "right", by_entry))]
            yield late, scale_rows(running.take(sets.entry[late] - 1 - times.start, axis=0), -risk[late])
