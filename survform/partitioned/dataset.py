"""A Dask frame read through a formula: one design, and a model frame in each partition."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from ..errors import DataError, UnsupportedError
from ..formula import Design, ModelFrame
from ..numerics.arrays.types import Ints
from ..results.regression import Sample
from ..results.report.level_counts import LevelCounts, with_indicators
from .design import columns_read, learn_partitions
from .parts import Parts, Store
from .tables import row_hashes, unit_sums

_OPTIONS = ("weights", "weight_type", "subset", "missing", "engine", "context", "time_unit")


@dataclass(frozen=True)
class Dataset:
    """``frames`` holds a `ModelFrame` for each partition that has complete rows.

    Each reads its weights as those of all the rows are read, which ``sample.weight_type`` gives.
    """

    design: Design
    frames: Parts
    sample: Sample
    level_counts: LevelCounts
    #: 0 if the rows have no clusters.
    n_clusters: int
    keep: Store

    @classmethod
    def read(cls, formula: str, data: Any, model: str, supports: Collection[str], **options: Any) -> Self:
        """Learn the levels over all partitions, and count the rows."""
        known = {*_OPTIONS, *{"cluster"}.intersection(supports)}
        for name, value in options.items():
            if name not in known and value is not None:
                raise UnsupportedError(
                    f"{model} on a Dask frame has no option {name!r}. Leave it out, or fit to data.compute()."
                )
        options = {name: options[name] for name in known if name in options}
        columns = columns_read(formula, list(data.columns), options)
        keep = Store()
        source = _read_once(data[columns], keep)
        whole = learn_partitions(formula, columns, source.collect, model=model, supports=supports, **options)
        frames = keep(source.map(whole.frame))
        del source
        counted = frames.collect(_count)
        used = replace(frames, sources=list(compress(frames.sources, counted)))
        samples, levels = zip(*filter(None, counted), strict=True)
        weight = None if samples[0].total_weight is None else sum(sample.total_weight for sample in samples)
        totals = {"nobs": whole.nobs, "nevents": whole.nevents, "n_dropped": whole.n_dropped}
        shared = [term for term in levels[0].rows if all(term in part.rows for part in levels)]
        rows = {term: np.sum([part.rows[term] for part in levels], 0).tolist() for term in shared}
        events = {term: np.sum([part.events[term] for part in levels], 0).tolist() for term in rows}
        sample = replace(samples[0], total_weight=weight, event_label=whole.event_label, **totals)
        clusters = 0
        if "cluster" in sample.arguments or whole.design.coding.plan.cluster is not None:
            clusters = _count_clusters(used)
        return cls(
            whole.design, used, sample, replace(levels[0], rows=rows, events=events).rounded(), clusters, keep
        )


def _read_once(data: Any, keep: Store) -> Parts:
    """The partitions, held. One that is lost with its worker is read again, and refused if its rows have changed."""
    held = keep(Parts(data.to_delayed()).map(lambda rows: (rows, _fingerprint(rows))))
    return held.map(_unchanged, held.collect(itemgetter(1)))


def _fingerprint(partition: pd.DataFrame) -> int:
    columns = (
        column.to_numpy()
        if column.dtype in (np.float64, np.int64)
        else hash_pandas_object(column, index=False).to_numpy()
        for _, column in partition.items()
    )
    # A sum, since a merge or a shuffle gives a partition's rows in any order, which changes no fit.
    return int(row_hashes(columns, len(partition)).sum())


def _unchanged(held: tuple[pd.DataFrame, int], fingerprint: int) -> pd.DataFrame:
    if held[1] != fingerprint:
        raise DataError(
            "A partition of the Dask frame was lost with its worker, and gave other rows when it was read again. "
            "Does it draw random numbers without a seed, or read a table that is being written to? "
            "Write it to Parquet and read that."
        )
    return held[0]


def cluster_keys(frame: ModelFrame) -> Ints:
    """For each row, a number that its cluster has in every partition."""
    labels, codes = frame.sampling.cluster_labels, frame.sampling.cluster
    assert labels is not None and codes is not None
    if labels.dtype.kind == "f":
        # A partition with a missing value may hold as floats what the others hold as integers.
        whole = (labels == np.rint(labels)) & (np.abs(labels) < 2**63)
        keys = np.where(
            whole, np.where(whole, labels, 0).astype(np.int64), labels.astype(float).view(np.int64)
        )
    else:
        keys = labels if labels.dtype.kind in "iub" else pd.util.hash_array(labels.astype(object))
    return keys.astype(np.int64).take(codes)


def _count_clusters(frames: Parts) -> int:
    if len(set(frames.collect(lambda frame: frame.sampling.cluster_labels.dtype == object))) > 1:
        raise DataError(
            "The cluster holds numbers in some partitions, and text or integers of over 64 bits in others, so its "
            "labels cannot be matched. Make it text in all of them, with astype(str)."
        )
    sums = unit_sums(frames, lambda frame: (np.ones(len(frame.response)), cluster_keys(frame)))
    return int(sums.sum(lambda part: [len(part)])[0])


def _count(frame: ModelFrame) -> tuple[Sample, LevelCounts] | None:
    if not len(frame.response):
        return None
    return Sample.of(frame), LevelCounts.tallied(with_indicators(frame, frame.exog.column))
