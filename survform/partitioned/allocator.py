"""Letting a task use the memory of its temporary arrays again, as any other process does.

Dask starts its workers with ``MALLOC_TRIM_THRESHOLD_`` set, so glibc gives every freed array back to the system at
once. Taking new pages is then half of a fit's work. A task lifts that setting, and puts it back when it ends.
"""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

#: The numbers of two settings of ``mallopt``, and their values during a task. Larger arrays still go back at once.
_TRIM, _MMAP = -1, -3
_REUSING = {_TRIM: 2**25, _MMAP: 2**23}


@cache
def _settings() -> dict[int, int]:
    """The settings that the process started with, if they give memory back eagerly."""
    # Not os.environ, which a LocalCluster changes in its client too, where glibc has not read it.
    if platform.libc_ver()[0] != "glibc" or not (started := Path("/proc/self/environ")).exists():
        return {}
    given = dict(re.findall(rb"\bMALLOC_(TRIM|MMAP)_THRESHOLD_=(\d+)\0", started.read_bytes()))
    trim = int(given.get(b"TRIM", _REUSING[_TRIM]))
    return {_TRIM: trim, _MMAP: int(given.get(b"MMAP", 2**17))} if trim < _REUSING[_TRIM] else {}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed memory for reuse within. It does nothing in a process that does so already."""
    if not _settings():
        yield
        return
    _apply(_REUSING)
    try:
        yield
    finally:
        _apply(_settings())


def _apply(settings: dict[int, int]) -> None:
    for setting, value in settings.items():
        ctypes.CDLL(None).mallopt(setting, value)
