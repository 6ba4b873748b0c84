"""Random folds that share the events out evenly and keep each group of rows together."""

from collections.abc import Iterable

import numpy as np

from ..errors import DataError
from .arrays.types import Bools, Ints


def assign_folds(
    event: Bools, folds: int, *, groups: Ints | None = None, seed: int | np.random.Generator | None = 0
) -> Ints:
    """The fold of each row, from 0 to ``folds`` − 1.

    Parameters
    ----------
    event
        Which rows have an event. Without groups, folds differ by at most one row and one event.
    folds
        The number of folds.
    groups
        Codes from 0; the rows of one code share a fold.
    seed
        A seed, or a generator to draw from.

    Examples
    --------
    >>> event = np.arange(12) < 3
    >>> np.bincount(assign_folds(event, 3)[event])
    array([1, 1, 1])
    """
    order = _line_up(event, groups, seed)
    if isinstance(folds, bool) or not isinstance(folds, int | np.integer) or not 2 <= folds <= len(order):
        units = "rows" if groups is None else "groups of rows"
        raise DataError(
            f"folds={folds!r} must be a whole number from 2 to {len(order)}, the number of {units}."
        )
    lap, place = np.divmod(np.arange(len(order)), folds)
    fold = np.zeros(order.max() + 1, np.intp)
    # Dealing back and forth keeps the first fold from always taking the larger of unequal groups.
    fold[order] = np.where(lap % 2 == 0, place, folds - 1 - place)
    return fold if groups is None else fold.take(groups)


def hold_out(
    event: Bools, fraction: float, *, groups: Ints | None = None, seed: int | np.random.Generator | None = 0
) -> Bools:
    """Mark about ``fraction`` of the rows, and of the events, for validation; groups stay whole.

    >>> event = np.arange(20) < 10
    >>> int(hold_out(event, 0.2)[event].sum())
    2
    """
    order = _line_up(event, groups, seed)
    held = np.zeros(order.max() + 1, bool)
    held[order] = np.diff(np.floor(np.arange(len(order) + 1) * fraction + 0.5)) > 0
    return held if groups is None else held.take(groups)


def confined(labels: Ints, strata: Ints) -> Bools:
    """The rows of the strata in which all rows have one label.

    >>> confined(np.array([4, 4, 4, 5]), np.array([0, 0, 1, 1])).tolist()
    [True, True, False, False]
    """
    some = np.zeros(int(strata.max()) + 1, labels.dtype)
    some[strata] = labels
    return (np.bincount(strata, labels != some.take(strata)) == 0).take(strata)


def spread(fold: Ints, strata: Ints, groups: Ints | None) -> Ints:
    """Move one group of each stratum that lies in a single fold to the next, so that every fit knows it."""
    groups = np.arange(len(fold)) if groups is None else groups
    rows = np.flatnonzero(confined(fold, strata))
    moved = groups.take(rows.take(np.unique(strata.take(rows), return_index=True)[1]))
    return (fold + np.isin(groups, moved)) % (int(fold.max()) + 1)


def linked(given: Iterable[Ints | None]) -> Ints | None:
    """The finest groups that part no group of any of the groupings; None if there is none.

    >>> linked([np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])]).tolist()
    [0, 0, 0, 1]
    """
    groupings = [codes for codes in given if codes is not None]
    if all(np.array_equal(groupings[0], other) for other in groupings[1:]):
        return groupings[0] if groupings else None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offsets = np.cumsum([0, *(int(codes.max()) + 1 for codes in groupings)])
    nodes = np.array(groupings) + offsets[:-1, None]
    edges = (nodes[:-1].ravel(), nodes[1:].ravel())
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(offsets[-1], offsets[-1]))
    return connected_components(graph, directed=False)[1].take(nodes[0])


def _line_up(event: Bools, groups: Ints | None, seed: int | np.random.Generator | None) -> Ints:
    """The rows or groups with the most events first, and at random among equals."""
    generator = np.random.default_rng(seed)
    if groups is None:
        shuffled = generator.permutation(len(event))
        return shuffled.take(np.argsort(~event.take(shuffled), kind="stable"))
    shuffled = generator.permutation(np.flatnonzero(np.bincount(groups)))
    return shuffled.take(np.argsort(-np.bincount(groups, event).take(shuffled), kind="stable"))
