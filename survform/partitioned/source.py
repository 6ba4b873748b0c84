"""The partitions of a Dask frame, which must hold the same rows at every reading."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from ..errors import DataError
from .parts import Parts


class Source:
    """A fit passes over ``parts`` many times. After the first, reading one fails if its rows have changed."""

    def __init__(self, data: Any) -> None:
        self.parts, self._marked = Parts(data.to_delayed()), False

    def collect(self, work: Callable[[pd.DataFrame], Any]) -> Sequence[Any]:
        """``work`` on each partition."""
        if self._marked:
            return self.parts.collect(work)
        results, marks = zip(*self.parts.collect(lambda rows: (work(rows), _fingerprint(rows))), strict=True)
        self.parts, self._marked = self.parts.map(_unchanged, Parts(marks)), True
        return results


def _fingerprint(partition: pd.DataFrame) -> int:
    # A sum, since a merge or a shuffle gives a partition's rows in any order, which changes no fit.
    return int(pd.util.hash_pandas_object(partition, index=False).to_numpy().sum())


def _unchanged(partition: pd.DataFrame, fingerprint: int) -> pd.DataFrame:
    if _fingerprint(partition) != fingerprint:
        raise DataError(
            "A partition of the Dask frame gave other rows when it was read again, and a fit reads it several "
            "times. Does it draw random numbers without a seed, or read a table that is being written to? "
            "Pass data.persist(), or write it to Parquet and read that."
        )
    return partition
