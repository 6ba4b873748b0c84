"""The G-rho family of rank tests, on arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..errors import DataError
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.blocks import check_memory, row_blocks
from ..numerics.grouped import group_sums, order
from ..numerics.kaplan_meier import ratio, tabulate, time_grid
from .event_grid import EventGrid


@dataclass(frozen=True)
class RankSums:
    """Each group's weighted events, observed and expected, and the covariance of their differences."""

    observed: Floats
    expected: Floats
    variance: Floats

    def test(self) -> tuple[float, int]:
        """The quadratic form, and the number of independent comparisons in it."""
        spread = np.sqrt(self.variance.diagonal())
        scaled = ratio(self.observed - self.expected, spread)
        values, vectors = np.linalg.eigh(ratio(self.variance, np.outer(spread, spread)))
        kept = values > 1e-10
        return float(((scaled @ vectors[:, kept]) ** 2 / values[kept]).sum()), int(kept.sum())


def rank_sums(
    time: Floats, event: Bools, groups: Ints, *, start: Floats | None, strata: Ints | None, rho: float
) -> RankSums:
    """Sum over the event times of each stratum, with the weight S(t−)^rho from its pooled curve."""
    n_groups = int(groups.max()) + 1
    check_memory(48 * n_groups**2, f"A test of {n_groups:,} groups", "Group the values, or use coxph.")
    grid = time_grid(time, start, strata)
    repeats = None
    if start is None and 4 * n_groups * len(grid.time) < len(time):
        # Heavily tied rows are counted once, and all that follows is of the size of that table.
        tally = np.bincount((grid.exit * n_groups + groups) * 2 + event)
        cells = np.flatnonzero(tally)
        exit, groups = np.divmod(cells // 2, n_groups)
        grid, event, repeats = replace(grid, exit=exit), cells % 2 == 1, tally[cells].astype(float)
    table = tabulate(grid, event, repeats)
    events = EventGrid.of(grid, table.n_event > 0)
    n_risk, n_event = events.keep(table.n_risk), events.keep(table.n_event)
    weight: Floats = np.ones(len(events))
    if rho:
        before = events.segments.shifted(
            events.segments.accumulate(1 - ratio(n_event, n_risk), np.multiply), 1.0
        )
        if not before.all():
            raise DataError(
                "With late entry the pooled curve falls to 0 before the last event, so it gives no weights. "
                "Use rho=0, or start follow-up later."
            )
        weight = before**rho
    share = weight * ratio(n_event, n_risk)
    spread = np.sqrt(ratio(weight * share * (n_risk - n_event), n_risk * (n_risk - 1)))

    expected, products = np.zeros(n_groups), np.zeros((n_groups, n_groups))
    for block, at_risk in _groups_at_risk(events, groups, n_groups, repeats):
        expected += share[block] @ at_risk
        at_risk *= spread[block, None]
        products += at_risk.T @ at_risk
    # Each row of the covariance sums to zero, which gives the diagonal with no subtraction.
    np.fill_diagonal(products, 0)
    counted = event * (1.0 if repeats is None else repeats)
    observed = group_sums(groups, weight.take(events.exit) * counted if rho else counted, n_groups)
    return RankSums(observed, expected, np.diag(products.sum(axis=1)) - products)


def _groups_at_risk(
    events: EventGrid, groups: Ints, n_groups: int, repeats: Floats | None
) -> Iterator[tuple[slice, Floats]]:
    """The number at risk by step and group, a block of steps at a time."""
    blocks, present = row_blocks(len(events), n_groups), np.zeros(n_groups)
    entries, exits = (
        _tallies(steps * n_groups + groups, repeats, blocks, n_groups)
        for steps in (events.before, events.exit)
    )
    for block, entering, leaving in zip(blocks, entries, exits, strict=True):
        running = np.vstack([present, entering - leaving]).cumsum(axis=0)
        present = running[-1]
        yield block, running[:-1]


def _tallies(cells: Ints, repeats: Floats | None, blocks: list[slice], width: int) -> Iterator[Ints]:
    """The rows in each cell of a table of steps by groups, block by block."""
    cuts = np.array([0, len(cells)])
    if len(blocks) > 1:
        repeats = None if repeats is None else repeats[order(cells)]
        cells = np.sort(cells)
        cuts = cells.searchsorted([0, *(block.stop * width for block in blocks)])
    for block, first, end in zip(blocks, cuts, cuts[1:], strict=False):
        counts = None if repeats is None else repeats[first:end]
        size = (block.stop - block.start) * width
        yield np.bincount(cells[first:end] - block.start * width, counts, size).reshape(-1, width)
