"""Work on large arrays: cache-sized blocks of rows, threads, progress and the memory limit."""

import contextvars
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ...errors import DataError, TooLargeError
from .types import Ints

Block = TypeVar("Block")
Value = TypeVar("Value")

#: Numbers in one block: a block and its temporaries stay in the cache.
BLOCK_SIZE = 2**18
#: Seconds of work before a progress bar appears.
PATIENCE = 3.0

_pool: contextvars.ContextVar[ThreadPoolExecutor | None] = contextvars.ContextVar("pool", default=None)
_in_worker = contextvars.ContextVar("in_worker", default=False)


def threads() -> int:
    """How many threads to use: ``SURVFORM_THREADS``, or one for each core that the process may use, up to eight."""
    setting = os.environ.get("SURVFORM_THREADS")
    if setting is None:
        return min(_cores(), 8)
    if not setting.isdecimal() or int(setting) < 1:
        raise DataError(f"SURVFORM_THREADS is {setting!r}. Set it to a whole number from 1, or unset it.")
    return int(setting)


@cache
def _cores() -> int:
    """The cores in the process's affinity, within a container's quota. macOS has neither."""
    import proclimits
    import psutil

    cores = psutil.cpu_count() if psutil.MACOS else len(psutil.Process().cpu_affinity())
    return min(cores, math.ceil(proclimits.get_cpu_limit() or cores))


def row_blocks(n_rows: int, width: int = 1) -> list[slice]:
    """Slices that cover ``n_rows`` rows of ``width`` numbers in cache-sized blocks; at least one."""
    step = max(BLOCK_SIZE // max(width, 1), 1)
    return [slice(first, min(first + step, n_rows)) for first in range(0, max(n_rows, 1), step)]


def costed_blocks(bounds: Ints, width: int = 1) -> list[slice]:
    """Like :func:`row_blocks` for items of unequal size: item k has the rows ``bounds[k]:bounds[k + 1]``."""
    step, count = max(BLOCK_SIZE // max(width, 1), 1), len(bounds) - 1
    if bounds[-1] <= step:
        return [slice(0, count)]
    cuts = np.union1d(bounds.searchsorted(np.arange(0, bounds[-1], step)), [count])
    return [slice(*pair) for pair in pairwise(cuts.tolist())]


def map_blocks(
    work: Callable[[Block], Value], blocks: Sequence[Block], label: str | None = None
) -> list[Value]:
    """``work`` on every block, in threads if there are several; the results keep the blocks' order.

    A ``label`` shows a progress bar when the work turns out to be long.
    """
    if len(blocks) == 1:
        return [work(blocks[0])]
    return list(progress(each_block(work, blocks), label, len(blocks)))


def sum_blocks(work: Callable[[Block], Sequence[Any]], blocks: Sequence[Block]) -> list[Any]:
    """Sum, over the blocks, each of the several numbers or arrays that ``work`` returns.

    The order of summation is the blocks', so the number of threads does not change a digit.
    """
    results = each_block(work, blocks)
    totals = list(next(results))
    for parts in results:
        totals = [total + part for total, part in zip(totals, parts, strict=True)]
    return totals


def each_block(work: Callable[[Block], Value], blocks: Sequence[Block], batch: int = 4) -> Iterator[Value]:
    """``work`` on every block in turn, with threads working a bounded way ahead of the caller."""
    count = min(threads(), len(blocks)) if len(blocks) > 1 else 1
    if count <= 1 or _in_worker.get():
        yield from map(work, blocks)
        return
    # The caller's context carries NumPy's error state into the workers.
    with single_thread():
        context = contextvars.copy_context()
    # Up to ``batch`` neighbouring blocks share a task, as each hand-over between threads costs tens of microseconds.
    size = min(-(-len(blocks) // (4 * count)), batch)
    pending: deque[Future[list[Value]]] = deque()
    shared = _pool.get()
    with single_blas_thread(), nullcontext(shared) if shared else ThreadPoolExecutor(count) as pool:
        for first in range(0, len(blocks), size):
            results = map(work, blocks[first : first + size])
            pending.append(pool.submit(context.copy().run, lambda lazy: [*lazy], results))
            if len(pending) > 2 * count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


@contextmanager
def shared_threads(size: float) -> Iterator[None]:
    """Keep one set of threads for the many passes of a fit over ``size`` numbers; it ends with the fit."""
    if size <= BLOCK_SIZE:
        yield
        return
    with single_blas_thread(), ThreadPoolExecutor(threads()) as pool:
        token = _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)


def meanwhile(work: Callable[[], Value]) -> Callable[[], Value]:
    """Start ``work`` on one of the `shared_threads`, if there is one to spare. The result waits for its value."""
    pool = _pool.get()
    if pool is None or threads() == 1 or _in_worker.get():
        return cache(work)
    with single_thread():
        return pool.submit(contextvars.copy_context().run, work).result


@contextmanager
def single_thread() -> Iterator[None]:
    """Start no threads within, for work that is itself one of several in parallel."""
    token = _in_worker.set(True)
    try:
        yield
    finally:
        _in_worker.reset(token)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, so that its idle workers do not spin against ours.

    Only the thread that sets a limit can lift it. So each caller takes just the libraries that no other has
    limited, and restores those itself.
    """
    limit = ExitStack()
    with _blas_lock:
        threaded = [library["filepath"] for library in _blas().info() if library["num_threads"] != 1]
        limit.enter_context(_blas().select(filepath=threaded).limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit.close()


def progress(steps: Iterable[Value], label: str | None, total: int | None = None) -> Iterator[Value]:
    """Pass ``steps`` on, with a bar in a terminal or a notebook once they have taken ``PATIENCE`` seconds."""
    began, remaining = time.monotonic(), iter(steps)
    for done, step in enumerate(remaining, 1):
        yield step
        if label and time.monotonic() - began > PATIENCE:
            from tqdm import tqdm

            yield from tqdm(remaining, label, total, initial=done, leave=False, disable=not _watched())


def _watched() -> bool:
    # tqdm's own test would silence a notebook, whose stream is no terminal, and pass a logger that has no isatty.
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel.", "marimo."))
    return in_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def free_memory() -> float:
    """The bytes that the process can still take: of the machine's, of its container's, and under ``ulimit``."""
    import proclimits
    import psutil

    room = [psutil.virtual_memory().available]
    if budget := proclimits.get_memory_budget():
        room.append(budget.available)
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                room.append(limit - taken)
    return max(min(room), 0)


def check_memory(n_bytes: float, request: str, remedy: str) -> None:
    """Refuse at once a request that needs more than half of the memory that is free."""
    if n_bytes < 2**27:
        return
    allowed = free_memory() / 2
    if n_bytes > allowed:
        raise TooLargeError(
            f"{request} would take {n_bytes / 1e9:,.1f} GB, and the limit is {allowed / 1e9:,.1f} GB "
            f"(half of the memory that is free to this process). {remedy}"
        )
