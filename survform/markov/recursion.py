"""The forward, backward and Viterbi recursions, as a tree of matrix products.

``steps[r, s, i]`` is the log of the chance of moving from r to s and of then seeing row i. At a subject's
first row it does not depend on r, which restarts the chain, so all subjects form one product. Multiplying
neighbours level by level takes linear work in log n array operations, for short histories and long alike.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..numerics.arrays.types import Floats, Ints

#: Stands for log 0, and keeps differences from being NaN.
NEVER = -1e30
#: Plain products raise smaller chances to this, so that three of them multiply without underflow.
_FLOOR = 1e-95


def forward_backward(steps: Floats, longest: float = np.inf) -> tuple[Floats, Floats]:
    """Terms that add up to each subject's log-likelihood, and P(r before a row, s at it | all), (k, k, n).

    The first row that is impossible, if any is, has a term near ``NEVER``. No subject has over ``longest`` rows.
    """
    return _by_products(steps, longest) or by_logarithms(steps)


def best_path(steps: Floats) -> Ints:
    """The most probable sequence of states."""
    k, _, n = steps.shape
    # A last step that is free from every state gives the path a known end.
    closed = np.concatenate([steps, np.zeros((k, k, 1))], axis=2)
    first, last = np.zeros(1, dtype=np.intp), np.zeros(1, dtype=np.intp)
    for left, right in reversed(_tree(closed, NEVER, 0.0, partial(_log_product, add=np.maximum.reduce))[0]):
        nodes = np.arange(left.shape[2])
        first, last = first[: len(nodes)], last[: len(nodes)]
        middle = (left[first, :, nodes] + right[:, last, nodes].T).argmax(axis=1)
        first, last = _interleaved(first, middle), _interleaved(middle, last)
    return last[:n]


def _by_products(steps: Floats, longest: float) -> tuple[Floats, Floats] | None:
    """The fast way, or None if the floor could matter.

    Every matrix and vector is scaled to at most 1, so a floored entry holds at most ``_FLOOR`` over the product
    of the forward and backward vectors at its node, as a share of the likelihood.
    """
    (k, _, n), top = steps.shape, steps.max(axis=(0, 1))
    chances = np.exp(np.maximum(steps - top, np.log(_FLOOR)))
    levels, tops = _tree(chances, _FLOOR, 1.0, _product, longest)
    # A product of ``longest`` rows includes a restart, so it has rank one and its neighbours need nothing beyond it.
    before = np.column_stack([np.ones(k), tops[:, :, :-1].sum(axis=0)])
    after = np.column_stack([tops[:, :, 1:].sum(axis=1), np.ones(k)])
    before, after = before / before.sum(axis=0), after / after.sum(axis=0)
    for left, right in reversed(levels):
        before, after = before[:, : left.shape[2]], after[:, : left.shape[2]]
        ahead, behind = np.einsum("rn,rsn->sn", before, left), np.einsum("rsn,sn->rn", right, after)
        if not np.einsum("sn,sn->n", ahead, behind).min() > 1e20 * _FLOOR:
            return None
        before = _interleaved(before, ahead / ahead.sum(axis=0))
        after = _interleaved(behind / behind.sum(axis=0), after)
    joint = before[:, None, :n] * chances * after[:, :n]
    totals = joint.sum(axis=(0, 1))
    # The forward vector's growth is measured along the backward one, in which the floor has no say.
    onward = np.append(np.einsum("sn,sn->n", before[:, 1:n], after[:, : n - 1]), 1 / k)
    return top + np.log(totals / onward), joint / totals


def by_logarithms(steps: Floats) -> tuple[Floats, Floats]:
    """The way that keeps the tiniest probabilities, however strongly the rows contradict one another."""
    k, _, n = steps.shape
    before = after = np.zeros((k, 1))
    for left, right in reversed(_tree(steps, NEVER, 0.0, partial(_log_product, add=_log_sum))[0]):
        before, after = before[:, : left.shape[2]], after[:, : left.shape[2]]
        before = _interleaved(before, _log_sum(before[:, None] + left))
        after = _interleaved(_log_sum(right.transpose(1, 0, 2) + after[:, None]), after)
    seen = (before - _log_sum(before))[:, None, :n] + steps
    joint = seen + after[:, :n]
    return _log_sum(seen.reshape(k * k, n)), np.exp(joint - _log_sum(joint.reshape(k * k, n)))


def _tree(
    steps: Floats, zero: float, one: float, product: Callable[[Floats, Floats], Floats], span: float = np.inf
) -> tuple[list[tuple[Floats, Floats]], Floats]:
    """The left and right factors at each level, from the rows up to products of ``span`` rows, and those products.

    An odd row out meets the identity.
    """
    levels: list[tuple[Floats, Floats]] = []
    identity = np.where(np.eye(len(steps), dtype=bool), one, zero)[:, :, None]
    while steps.shape[2] > 1 and 2 ** len(levels) < span:
        left = np.ascontiguousarray(steps[:, :, ::2])
        right = np.concatenate([steps[:, :, 1::2], identity[:, :, : steps.shape[2] % 2]], axis=2)
        levels.append((left, right))
        steps = product(left, right)
    return levels, steps


def _product(left: Floats, right: Floats) -> Floats:
    product = np.einsum("rjn,jsn->rsn", left, right)
    product /= product.max(axis=(0, 1))
    return np.maximum(product, _FLOOR, out=product)


def _log_product(left: Floats, right: Floats, add: Callable[[Floats], Floats]) -> Floats:
    product = add(np.add(left.transpose(1, 0, 2)[:, :, None], right[:, None], order="C"))
    return product - product.max(axis=(0, 1))


def _log_sum(terms: Floats) -> Floats:
    """log Σ exp over the first axis."""
    top = terms.max(axis=0)
    # Far smaller terms add nothing, and an exponential that underflows is slow.
    return top + np.log(np.exp(np.maximum(terms - top, -60)).sum(axis=0))


def _interleaved(even: np.ndarray, odd: np.ndarray) -> np.ndarray:
    both = np.empty((*even.shape[:-1], 2 * even.shape[-1]), dtype=even.dtype)
    both[..., ::2], both[..., 1::2] = even, odd
    return both
