"""The forward, backward and Viterbi recursions, as a tree of matrix products.

``steps[r, s, i]`` is the log of the chance of moving from r to s and of then seeing row i. At a subject's
first row it does not depend on r, which restarts the chain, so all subjects form one product. Multiplying
neighbours level by level takes linear work in log n array operations, for short histories and long alike.
"""

from collections.abc import Callable

import numpy as np

from ..numerics.arrays import Floats, Ints

#: Stands for log 0, and keeps differences from being NaN.
NEVER = -1e30


def forward_backward(steps: Floats) -> tuple[Floats, Floats]:
    """Each row's log-likelihood given the earlier rows, and P(r before it, s at it | all rows), (k, k, n)."""
    k, _, n = steps.shape
    before, after = np.zeros((k, 1)), np.zeros((k, 1))
    for left, right in reversed(_tree(steps, _log_sum)):
        before, after = before[:, : left.shape[2]], after[:, : left.shape[2]]
        before = _interleaved(before, _log_sum(before[:, None] + left))
        after = _interleaved(_log_sum(right.transpose(1, 0, 2) + after[:, None]), after)
    before, after = before[:, :n], after[:, :n]
    joint = (before - _log_sum(before.copy()))[:, None] + steps
    loglik = _log_sum(joint.reshape(k * k, n).copy())
    joint += after
    joint -= joint.max(axis=(0, 1))
    np.exp(joint, out=joint)
    joint /= joint.sum(axis=(0, 1))
    return loglik, joint


def best_path(steps: Floats) -> Ints:
    """The most probable sequence of states."""
    k, _, n = steps.shape
    # A last step that is free from every state gives the path a known end.
    closed = np.concatenate([steps, np.zeros((k, k, 1))], axis=2)
    first, last = np.zeros(1, dtype=np.intp), np.zeros(1, dtype=np.intp)
    for left, right in reversed(_tree(closed, lambda terms: terms.max(axis=0))):
        nodes = np.arange(left.shape[2])
        first, last = first[: len(nodes)], last[: len(nodes)]
        middle = (left[first, :, nodes] + right[:, last, nodes].T).argmax(axis=1)
        first, last = _interleaved(first, middle), _interleaved(middle, last)
    return last[:n]


def _tree(steps: Floats, add: Callable[[Floats], Floats]) -> list[tuple[Floats, Floats]]:
    """The left and right factors at each level, from the rows up."""
    levels, identity = [], np.where(np.eye(len(steps), dtype=bool), 0, NEVER)[:, :, None]
    while steps.shape[2] > 1:
        left = np.ascontiguousarray(steps[:, :, ::2])
        right = np.concatenate([steps[:, :, 1::2], identity[:, :, : steps.shape[2] % 2]], axis=2)
        levels.append((left, right))
        steps = add(np.add(left.transpose(1, 0, 2)[:, :, None], right[:, None], order="C"))
        steps -= steps.max(axis=(0, 1))
    return levels


def _log_sum(terms: Floats) -> Floats:
    """log Σ exp over the first axis; overwrites ``terms``."""
    top = terms.max(axis=0)
    terms -= top
    # Far smaller terms add nothing, and an exponential that underflows is slow.
    np.exp(np.maximum(terms, -60, out=terms), out=terms)
    top += np.log(terms.sum(axis=0))
    return top


def _interleaved(even: np.ndarray, odd: np.ndarray) -> np.ndarray:
    both = np.empty((*even.shape[:-1], 2 * even.shape[-1]), dtype=even.dtype)
    both[..., ::2], both[..., 1::2] = even, odd
    return both
