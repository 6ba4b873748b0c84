"""Rows as named arrays, and their exchange between partitions by Dask's shuffle."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..numerics.arrays.grouped import group_sums, order
from ..numerics.arrays.types import Floats, Ints
from .parts import Parts, on_cluster

#: Arrays of one length.
Table = dict[str, NDArray[Any]]

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def take(table: Table, rows: Ints) -> Table:
    """Some rows of a table."""
    return {name: values.take(rows, axis=0) for name, values in table.items()}


def joined(tables: Sequence[Table]) -> Table:
    """Tables end to end."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def row_hashes(columns: Iterable[NDArray[Any]], size: int) -> NDArray[np.uint64]:
    """A hash of each row of columns of 8-byte values. That of pandas takes longer than reading them from Parquet."""
    hashes, spare = np.zeros((2, size), np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64)
        hashes *= _MIXER
        hashes ^= np.right_shift(hashes, 32, out=spare)
    return hashes


def between(cuts_below: Ints, cuts_reached: Ints, source: int) -> Ints:
    """The range of each value, given the cuts below it and up to it.

    Values that equal some cuts are spread over the ranges that these bound, so that no tie swells one range.
    """
    return cuts_below + source % (cuts_reached - cuts_below + 1)


def shuffled(parts: Parts, count: int, route: Callable[[Any, int], tuple[Table, Ints]]) -> Parts:
    """``count`` tables, of the rows that ``route`` makes from each value and its number, and sends to each.

    Where a row goes must not depend on its position, which may differ when a lost partition is read again.
    """
    import dask.dataframe as dd

    parcels = parts.map(partial(_packed, count, route), range(len(parts)))
    meta = _parcels(np.empty(0), np.zeros(1, np.int64), 0)
    frame = dd.from_delayed(list(parcels.delayed), meta=meta, verify_meta=False)
    method = "p2p" if on_cluster() else "disk"
    moved = frame.set_index("to", divisions=[*range(count), count - 1], shuffle_method=method)
    return Parts(moved.to_delayed()).map(_unpacked)


def _packed(count: int, route: Callable[[Any, int], tuple[Table, Ints]], value: Any, source: int) -> Any:
    table, to = route(value, source)
    fields = [(name, values.dtype, values.shape[1:]) for name, values in table.items()]
    records, place = np.empty(len(to), np.dtype(fields, align=True)), np.empty(len(to), np.intp)
    place[order(to)] = np.arange(len(to))
    for name, values in table.items():
        records[name][place] = values
    return _parcels(records, np.append(0, np.bincount(to, minlength=count).cumsum()), source)


def _parcels(records: NDArray[Any], bounds: Ints, source: int) -> pd.DataFrame:
    """The records for each destination as one cell, since the shuffle is slow to take rows and columns apart."""
    import pyarrow

    size = len(bounds) - 1
    buffers = map(pyarrow.py_buffer, (bounds * records.itemsize, records.view(np.uint8)))
    cells = {
        "rows": pyarrow.Array.from_buffers(pyarrow.large_binary(), size, [None, *buffers]),
        "type": pyarrow.repeat(pickle.dumps(records.dtype), size),
    }
    columns = {name: pd.arrays.ArrowExtensionArray(values) for name, values in cells.items()}
    return pd.DataFrame({"to": np.arange(size), "source": np.full(size, source), **columns}, copy=False)


def _unpacked(parcels: pd.DataFrame) -> Table:
    import pyarrow

    cells, kinds = pyarrow.array(parcels["rows"]), parcels["type"].tolist()
    sources = parcels["source"].to_numpy().argsort()
    records = [np.frombuffer(cells[k].as_buffer(), pickle.loads(kinds[k])) for k in sources]
    return joined([{name: each[name] for name in each.dtype.names or ()} for each in records])


def unit_products(parts: Parts, work: Callable[[Any], tuple[Floats, Ints | None]], by_unit: bool) -> Floats:
    """The cross-product of the rows that ``work`` gives, after those that it gives one unit have been summed."""
    if not by_unit:
        return parts.sum(lambda part: [_square(work(part)[0])])[0]
    return unit_sums(parts, work).sum(lambda sums: [_square(sums)])[0]


def unit_sums(parts: Parts, work: Callable[[Any], tuple[Floats, Any]]) -> Parts:
    """A row for each unit, with the sum of the rows that ``work`` gives it in any partition."""
    count = len(parts)

    def route(part: Any, _: int) -> tuple[Table, Ints]:
        table = _by_unit(*work(part))
        return table, (pd.util.hash_array(table["unit"]) % count).astype(np.intp)

    return shuffled(parts, count, route).map(lambda table: _by_unit(**table)["values"])


def _by_unit(values: Floats, unit: Ints) -> Table:
    codes, units = pd.factorize(unit)
    return {"values": group_sums(codes, values, len(units)), "unit": units}


def _square(values: Floats) -> Floats:
    return values.T @ values
