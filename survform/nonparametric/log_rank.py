"""The G-rho family of rank tests, on arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import DataError
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.blocks import check_memory, row_blocks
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
    table = tabulate(grid, event)
    events = EventGrid.of(grid, table.n_event > 0)
    n_risk, n_event = events.keep(table.n_risk), events.keep(table.n_event)
    weight = np.ones(len(events))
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
    for block, at_risk in _groups_at_risk(events, groups, n_groups):
        expected += share[block] @ at_risk
        at_risk *= spread[block, None]
        products += at_risk.T @ at_risk
    # Each row of the covariance sums to zero, which gives the diagonal with no subtraction.
    np.fill_diagonal(products, 0)
    observed = np.bincount(groups, weight.take(events.exit) * event if rho else event, n_groups)
    return RankSums(observed, expected, np.diag(products.sum(axis=1)) - products)


def _groups_at_risk(events: EventGrid, groups: Ints, n_groups: int) -> Iterator[tuple[slice, Floats]]:
    """The number at risk by step and group, a block of steps at a time."""
    blocks = row_blocks(len(events), n_groups)
    entries, exits = events.before * n_groups + groups, events.exit * n_groups + groups
    edges = np.array([0, len(groups)])
    cuts = [edges, edges]
    if len(blocks) > 1:
        entries.sort()
        exits.sort()
        edges = np.array([block.start for block in blocks] + [len(events)]) * n_groups
        cuts = [entries.searchsorted(edges), exits.searchsorted(edges)]
    present = np.zeros(n_groups)
    for number, block in enumerate(blocks):
        entering, leaving = (
            np.bincount(
                cells[cut[number] : cut[number + 1]] - block.start * n_groups,
                minlength=(block.stop - block.start) * n_groups,
            )
            for cells, cut in zip((entries, exits), cuts, strict=True)
        )
        running = np.vstack([present, (entering - leaving).reshape(-1, n_groups)]).cumsum(axis=0)
        present = running[-1]
        yield block, running[:-1]
