"""The switches that send a small case down each path of the code, and the faults that show that they do.

This is the one file that names survform's internals for that purpose. A name that no longer exists is an error.
"""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from validation.differential.draws import LARGE


@cache
def _modules(n_imported: int) -> list[Any]:
    """survform's modules, looked for again only after another import."""
    return [module for name, module in list(sys.modules.items()) if name.startswith("survform.")]


@contextmanager
def changed(target: str, change: Any) -> Iterator[None]:
    """Replace ``"module:name"`` in survform, wherever it is imported, by a number or by ``change(original)``."""
    module, _, attribute = target.partition(":")
    *classes, name = attribute.split(".")
    owner = reduce(getattr, classes, importlib.import_module(f"survform.{module}"))
    if name not in vars(owner):
        raise LookupError(f"survform has no {target}. Give {__name__} the name that has replaced it.")
    old = vars(owner)[name]
    new = change(old) if callable(change) else change

    def swap(before: Any, after: Any) -> None:
        for holder in [owner] if classes else _modules(len(sys.modules)):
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


def _in_one_stratum(evaluate: Callable) -> Callable:
    """One stratum changes no number, but rules out survreg's shortcut for a single scale."""

    def stratified(rows, *arguments):
        single = rows.strata is None and rows.n_scales == 1
        return evaluate(replace(rows, strata=np.zeros(len(rows.lower), int)) if single else rows, *arguments)

    return stratified


_SURVREG = "aft.likelihood:LocationScaleLikelihood"
NO_SMALL_KERNELS = {"cox.likelihood.small:MOST_CELLS": -1, "numerics.concordance.pairs:_FEW_PAIRS": -1}
NO_SHORTCUTS = {
    "nonparametric.competing_risks:CompetingRisks.suits": lambda _: staticmethod(lambda sample: False),
    "numerics.risk.kaplan_meier:risk_table": _with_weights,
    "nonparametric.rank_tests.log_rank:rank_sums": _with_weights,
    f"{_SURVREG}.evaluate": _in_one_stratum,
    # Too large for survreg's start from least squares, yet with too few events for a pilot fit.
    "numerics.optimize.pilot:FEWEST_ROWS": 0,
    "numerics.optimize.pilot:EVENTS_PER_PARAMETER": 10**9,
    "multitask.fitting.solver:_COARSE_STEPS": 0,
    "multitask.fitting.kernel:_SAFE": 1.0,
}
SMALL_BLOCKS = {
    "nonparametric.aalen_johansen:FEW_STATES": 1,
    "numerics.arrays.blocks:BLOCK_SIZE": 96,
    "numerics.arrays.grouped:SPARSE_FROM": 0,
    "numerics.arrays.grouped:PACKED_FROM": 2,
    "numerics.arrays.grouped:LONG_FROM": 2,
    "numerics.arrays.segments:FEW": 1,
    "numerics.arrays.segments:LONG": 8,
    "numerics.concordance.wavelet:_STRETCH": 16,
    "numerics.concordance.wavelet:_BATCH": 32,
}
PILOTS = {
    "numerics.optimize.pilot:THINNING": 2,
    "numerics.optimize.pilot:FEWEST_ROWS": 8,
    "numerics.optimize.pilot:EVENTS_PER_PARAMETER": 2,
}
PATHS: dict[str, Mapping[str, Any]] = {
    "default": {},
    "general": NO_SMALL_KERNELS | NO_SHORTCUTS,
    "blocks": NO_SMALL_KERNELS | SMALL_BLOCKS,
    "threads": NO_SMALL_KERNELS | NO_SHORTCUTS | SMALL_BLOCKS,
    "pilot": NO_SMALL_KERNELS | PILOTS,
}
PILOT_FIT = "numerics.optimize.pilot:pilot_fit"
THREADED = ("default", "threads")


def paths_of(seed: int) -> tuple[str, ...]:
    """The paths that a case is run along. A large one needs no switch to leave the code for small samples."""
    return ("default",) if seed >= LARGE else tuple(PATHS)


class Fault(NamedTuple):
    """A planted fault, and the paths on which a family's check must fail with it. It must pass on the others."""

    family: str
    seed: int
    target: str
    change: Callable
    paths: tuple[str, ...]


def _enlarged(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _enlarged(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(map(_enlarged, value))
    return value * 1.1 if np.asarray(value).dtype.kind == "f" else value


def _wrong(field: str | None = None) -> Callable:
    """Make what a function returns, or one field of that, 10% too large."""

    def spoiled(value: Any) -> Any:
        if field is None:
            return _enlarged(value)
        changes = {field: 1.1 * getattr(value, field)}
        return value._replace(**changes) if isinstance(value, tuple) else replace(value, **changes)

    return lambda function: lambda *arguments, **options: spoiled(function(*arguments, **options))


def _wrong_blocks(in_threads: bool) -> Callable:
    """Make the work on each of several blocks 10% wrong: always, or only off the main thread."""

    def spoiled(work: Callable, block: Any) -> Any:
        spared = in_threads and threading.current_thread() is threading.main_thread()
        return work(block) if spared else _enlarged(work(block))

    return lambda each: (
        lambda work, blocks, **options: each(
            partial(spoiled, work) if len(blocks) > 1 else work, blocks, **options
        )
    )


def _without_last(function: Callable) -> Callable:
    """Lose the last of several blocks."""
    return lambda *arguments: function(*arguments)[:-1] or function(*arguments)


def _one_step_short(function: Callable) -> Callable:
    """Leave out the last step of the running sums that short segments take together."""
    return lambda *arguments: (function(*arguments)[0], function(*arguments)[1][:-1])


_EVERY, _LARGER = tuple(PATHS), ("general", "blocks", "threads", "pilot")
_SHORTCUTS, _NO_SHORTCUTS, _BLOCKS = (
    ("default", "blocks", "pilot"),
    ("general", "threads"),
    ("blocks", "threads"),
)
_MAIN_KERNEL, _EACH_BLOCK = (
    "cox.likelihood.partial:PartialLikelihood.evaluate",
    "numerics.arrays.blocks:each_block",
)
_TALLIED, _TABULATED = "numerics.risk.tally:Tally.at_risk", "numerics.risk.kaplan_meier:tabulate"
FAULTS = [
    Fault("cox", 2, "cox.likelihood.small:SmallLikelihood.evaluate", _wrong("information"), ("default",)),
    Fault("cox", 2, _MAIN_KERNEL, _wrong("information"), _LARGER),
    Fault("survfit", 1, _TALLIED, _wrong(), _SHORTCUTS),
    Fault("survfit", 1, _TABULATED, _wrong("n_risk"), _NO_SHORTCUTS),
    Fault("survfit", 0, "nonparametric.competing_risks:CompetingRisks.estimates", _wrong(), _SHORTCUTS),
    Fault("survfit", 0, "nonparametric.aalen_johansen:AalenJohansen.estimates", _wrong(), _NO_SHORTCUTS),
    Fault("survfit", 3, "numerics.arrays.segments:Segments._side_by_side", _one_step_short, _BLOCKS),
    Fault("survdiff", 2, _TALLIED, _wrong(), _SHORTCUTS),
    Fault("survdiff", 2, _TABULATED, _wrong("n_risk"), _NO_SHORTCUTS),
    Fault("survdiff", 1, "numerics.arrays.blocks:row_blocks", _without_last, _BLOCKS),
    Fault("survreg", 1, f"{_SURVREG}._point_sums", _wrong(), _SHORTCUTS),
    Fault("survreg", 1, f"{_SURVREG}._sums", _wrong(), _NO_SHORTCUTS),
    Fault("penalised", 0, "numerics.optimize.penalty:Penalty.block", _wrong(), _EVERY),
    Fault("metrics", 1, "numerics.concordance.pairs:_weights", _wrong(), ("default",)),
    Fault("metrics", 1, "numerics.concordance.wavelet:weight_below", _wrong(), _LARGER),
    Fault("auc", 1, "metrics.roc:_Ranked.below", _wrong(), _EVERY),
    Fault("auc", 1, _EACH_BLOCK, _wrong_blocks(True), THREADED),
    Fault("mtlr", 1, "multitask.fitting.kernel:loss_and_gradient", _wrong(), _EVERY),
    Fault("mtlr", 1, "multitask.fitting.kernel:_by_log_sum_exp", _wrong(), _NO_SHORTCUTS),
    *(
        Fault(family, seed, _EACH_BLOCK, _wrong_blocks(in_threads), ("threads",) if in_threads else _BLOCKS)
        for family, seed in {"cox": 2, "survreg": 1, "metrics": 2, "mtlr": 1}.items()
        for in_threads in (False, True)
    ),
    # A large draw is run as it comes, and must reach these by its size alone.
    Fault("cox", LARGE, _MAIN_KERNEL, _wrong("information"), ("default",)),
    Fault("metrics", LARGE, "numerics.concordance.wavelet:weight_below", _wrong(), ("default",)),
    *(Fault(family, LARGE, _EACH_BLOCK, _wrong_blocks(True), ("default",)) for family in ("cox", "survreg")),
]
