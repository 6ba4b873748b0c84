"""Values that lie in partitions, with the few operations that a fit needs."""

import operator
import pickle
import shutil
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from tempfile import NamedTemporaryFile, mkdtemp
from typing import Any

from ..errors import needs_extra
from ..numerics.arrays.blocks import free_memory, single_blas_thread, single_thread
from .allocator import reusing_memory

#: Partial results that one task merges.
_FAN_IN = 16


@dataclass(frozen=True)
class Parts:
    """One lazy value for each partition. Every step is a task, so the scheduler can redo a lost worker's."""

    sources: Sequence[Any]
    #: What is still to be done to each source, in one task: functions, each with the columns of its other arguments.
    steps: tuple[tuple[Callable[..., Any], list[Sequence[Any]]], ...] = ()

    def __len__(self) -> int:
        return len(self.sources)

    def map(self, work: Callable[..., Any], *others: Sequence[Any]) -> "Parts":
        """``work`` on each value, with the matching item of any ``others``. It is sent to each worker once."""
        return Parts(self.sources, (*self.steps, (work, list(others))))

    @cached_property
    def delayed(self) -> Sequence[Any]:
        """The values as Dask's tasks."""
        import dask

        if not self.steps:
            return self.sources
        functions, run = dask.delayed([work for work, _ in self.steps], traverse=False), dask.delayed(_run)
        return [
            run(functions, source, [[column[k] for column in others] for _, others in self.steps])
            for k, source in enumerate(self.sources)
        ]

    def persist(self) -> "Parts":
        """Compute the values and keep them; a cluster's workers spill them to disk as needed."""
        import dask

        with single_blas_thread():
            return Parts(dask.persist(*self.map(_Held).delayed))

    def collect(self, work: Callable[[Any], Any] | None = None) -> list[Any]:
        """The values, or ``work`` on each, brought back as a list."""
        return _compute((self.map(work) if work else self).delayed)

    def reduce(self, work: Callable[[Any], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """``work`` on each value, merged in a fixed tree on the workers, so that one result comes back."""
        import dask

        level, fold = self.map(work).delayed, dask.delayed(partial(reduce, merge))
        while len(level) > 1:
            level = [fold(level[first : first + _FAN_IN]) for first in range(0, len(level), _FAN_IN)]
        return _compute(level)[0]

    def sum(self, work: Callable[[Any], Sequence[Any]]) -> list[Any]:
        """Sum, over the partitions, each of the several numbers or arrays that ``work`` returns."""
        return list(self.reduce(work, lambda first, second: list(map(operator.add, first, second))))


class Store:
    """Computes and holds what a fit passes over several times.

    A cluster spills it to disk as needed. The local scheduler cannot, so there a value that is over its share of an
    eighth of the free memory goes to a temporary file, which lasts as long as the store.
    """

    def __init__(self) -> None:
        self._folder = None if on_cluster() else mkdtemp(prefix="survform")
        if self._folder:
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def __call__(self, parts: Parts) -> Parts:
        if self._folder is None:
            return parts.persist()
        room = free_memory() / 8 / len(parts)
        return parts.map(partial(_stored, self._folder, room)).persist().map(operator.call)


def _stored(folder: str, room: float, value: Any) -> Callable[[], Any]:
    import cloudpickle

    if _Held(value).__sizeof__() <= room:
        return lambda: value
    with NamedTemporaryFile(dir=folder, delete=False) as file:
        cloudpickle.dump(value, file, 5)
    return partial(_load, file.name)


def _load(path: str) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)


@dataclass(frozen=True)
class _Held:
    """A kept value that tells its size, without which a worker would not spill it until memory ran short."""

    value: Any

    def __sizeof__(self) -> int:
        import cloudpickle

        arrays: list[pickle.PickleBuffer] = []
        rest = cloudpickle.dumps(self.value, 5, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


def on_cluster() -> bool:
    """Whether work goes to a cluster. There are many ways to choose a scheduler, so a trial task finds out."""
    with needs_extra("dask", "A fit to a Dask frame"):
        import dask
        from distributed import futures_of

    return bool(futures_of(dask.delayed(int)().persist()))


def _compute(delayed: Sequence[Any]) -> list[Any]:
    import dask

    # Held here for the local scheduler, where the first task to end would lift the limit under the others.
    with single_blas_thread():
        return list(dask.compute(*delayed))


def _run(functions: list[Callable[..., Any]], value: Any, others: list[list[Any]]) -> Any:
    value = value.value if isinstance(value, _Held) else value
    # The scheduler already runs one task on each core.
    with single_thread(), single_blas_thread(), reusing_memory():
        for function, arguments in zip(functions, others, strict=True):
            value = function(value, *arguments)
    return value
