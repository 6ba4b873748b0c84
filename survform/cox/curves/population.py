"""The population that curves are standardised over, with everyone given each value of a column."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ...data import read_column
from ...errors import DataError, listed
from ...formula import Covariates, Sampling
from ...formula.frame.rows import check_overlaps
from ...formula.levels import as_factor, labels
from ...numerics.arrays.types import Floats
from ...results.population import Population
from ...results.regression import Sample
from ..fitted_rows import FittedRows

MOST_GROUPS = 50


def read_population(
    fit: FittedRows, data: pd.DataFrame, by: str | None, weights: Any, id: Any
) -> tuple[dict[str, Covariates], Sampling]:
    """The members, with everyone given each value of ``by``, and their weights."""
    coded = {
        label: fit.frame.design.transform(version) for label, version in _versions(fit, data, by).items()
    }
    complete = np.logical_and.reduce([rows.complete for rows in coded.values()])
    id = False if fit.frame.response.start is None else id
    kept, sampling = _CoxPopulation(fit, data).members(complete & bool(coded), weights, id)
    return {label: rows[kept] for label, rows in coded.items()}, sampling


def _versions(fit: FittedRows, data: pd.DataFrame, by: str | None) -> dict[str, pd.DataFrame]:
    if by is None:
        return {"all": data}
    if by not in (used := fit.frame.design.variables) or by not in data.columns:
        raise DataError(f"by={by!r} must be a column of the data that the model uses: {listed(used)}.")
    column = data[by].reset_index(drop=True)
    values = column.dropna().drop_duplicates().sort_values()
    if len(values) > MOST_GROUPS:
        raise DataError(f"by={by!r} has {len(values):,} values; at most {MOST_GROUPS} groups are drawn.")
    versions = {}
    for row, value in values.items():
        shown = value
        if isinstance(value, float | bytes):
            shown = labels(as_factor(read_column(column.iloc[[row]], by)).levels)[0]
        versions[f"{by}={shown}"] = data.assign(**{by: column.array.take(np.full(len(data), row))})
    return versions


class _CoxPopulation(Population):
    """A population that may be the fitted rows, of which a Cox fit remembers the times, weights and labels."""

    def __init__(self, fit: FittedRows, data: pd.DataFrame) -> None:
        self.fit, self.frame = fit, fit.frame
        super().__init__(fit.frame.design, Sample.of(self.frame), data)

    def _clusters_are_subjects(self) -> bool:
        """Whether no two rows of a cluster overlap in time, as where ``cluster(id)`` names the subjects."""
        sampling = self.frame.sampling
        if sampling.id is None and sampling.cluster is not None and sampling.cluster_labels is not None:
            with suppress(DataError):
                check_overlaps(self.frame.response, sampling.cluster, sampling.cluster_labels)
                return True
        return False

    def _read(self, name: str, given: Any) -> Floats | None:
        values = super()._read(name, given)
        if values is None and name == "id" and self._clusters_are_subjects():
            return super()._read("cluster", None)
        return values

    def _recall(self, name: str) -> Floats | None:
        """Values of the fitted rows, if the frame's index and covariates show its rows to be those."""
        frame, index = self.frame, self.data.index
        times = {"start": frame.response.start, "stop": frame.response.time}
        values = times[name] if name in times else getattr(frame.sampling, name)
        place = np.full(len(index), -1)
        if values is not None and index.equals(frame.data_index):
            place[frame.rows] = np.arange(len(frame.rows))
        elif values is not None and frame.index.is_unique and index.nlevels == frame.index.nlevels:
            place = frame.index.get_indexer(index)
        if values is None or not (found := place >= 0).any():
            return None
        fitted = self.fit.covariates().exog[place[found]]
        if not np.allclose(self.design.transform(self.data).exog[found], fitted):
            return None
        return np.where(found, values[place], np.nan)
