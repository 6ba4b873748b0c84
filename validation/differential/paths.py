"""The switches that send a small case down each path of the code, and the faults that show that they do.

This is the one file that names survform's internals for that purpose. A name that no longer exists is an error.
"""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any, NamedTuple
from unittest import mock

import numpy as np


@contextmanager
def changed(target: str, change: Any) -> Iterator[None]:
    """Replace ``"module:name"`` in survform, wherever it is imported, by a number or by ``change(original)``."""
    module, _, attribute = target.partition(":")
    *classes, name = attribute.split(".")
    owner = reduce(getattr, classes, importlib.import_module(f"survform.{module}"))
    old = vars(owner)[name]
    new = change(old) if callable(change) else change

    def swap(before: Any, after: Any) -> None:
        modules = [one for label, one in list(sys.modules.items()) if label.startswith("survform.")]
        for holder in [owner] if classes else modules:
            if vars(holder).get(name) is before:
                setattr(holder, name, after)

    swap(old, new)
    try:
        yield
    finally:
        swap(new, old)


@contextmanager
def along(path: str) -> Iterator[None]:
    """Run survform along one of the `PATHS`."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, SURVFORM_THREADS="2" if path in THREADED else "1"))
        for target, change in PATHS[path].items():
            stack.enter_context(changed(target, change))
        yield


def _with_weights(function: Callable) -> Callable:
    """Weights of one change no number, but rule out the shortcut for unweighted rows."""

    def weighted(time, *arguments, weights=None, **options):
        return function(
            time, *arguments, weights=np.ones(len(time)) if weights is None else weights, **options
        )

    return weighted


NO_SMALL_KERNELS = {"cox.likelihood.small:MOST_CELLS": -1, "numerics.concordance.pairs:_FEW_PAIRS": -1}
NO_SHORTCUTS = {
    "nonparametric.competing:CompetingRisks.suits": lambda _: staticmethod(lambda sample: False),
    "numerics.risk.kaplan_meier:risk_table": _with_weights,
    "nonparametric.log_rank:rank_sums": _with_weights,
    "multitask.fitting.solver:_COARSE_STEPS": 0,
    "multitask.fitting.kernel:_SAFE": 1.0,
}
SMALL_BLOCKS = {
    "numerics.arrays.blocks:BLOCK_SIZE": 96,
    "numerics.arrays.grouped:SPARSE_FROM": 0,
    "numerics.arrays.segments:FEW": 1,
    "numerics.arrays.segments:LONG": 8,
    "numerics.concordance.wavelet:_STRETCH": 16,
    "numerics.concordance.wavelet:_BATCH": 32,
}
PILOTS = {
    "aft.solver:_THINNING": 2,
    "aft.solver:_FEWEST_PILOT_ROWS": 8,
    "aft.solver:_EVENTS_PER_PARAMETER": 2,
}
PATHS: dict[str, Mapping[str, Any]] = {
    "default": {},
    "general": NO_SMALL_KERNELS | NO_SHORTCUTS,
    "blocks": NO_SMALL_KERNELS | SMALL_BLOCKS,
    "threads": NO_SMALL_KERNELS | NO_SHORTCUTS | SMALL_BLOCKS,
    "pilot": NO_SMALL_KERNELS | PILOTS,
}
THREADED = ("default", "threads")
