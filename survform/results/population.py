"""The population that predictions are averaged over: its members and their weights, read as the fit read its own."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data import read_column
from ..errors import DataError, DataWarning, FormulaError, listed, warn
from ..formula import ARRAY, Covariates, ModelFrame, Sampling
from ..formula.design.design import Design
from ..formula.frame.rows import read_argument
from ..formula.levels import as_factor, labels
from ..numerics.arrays.types import Bools, Floats, Ints
from ..surv import Surv
from .regression import Sample

MOST_GROUPS = 50


def fitted_places(frame: ModelFrame, index: pd.Index) -> Ints:
    """For each label of ``index``, the fitted row that has it, or -1."""
    place = np.full(len(index), -1)
    if index.equals(frame.data_index):
        place[frame.rows] = np.arange(len(frame.rows))
    elif frame.index.is_unique and index.nlevels == frame.index.nlevels:
        place = frame.index.get_indexer(index)
    return place


@dataclass(frozen=True)
class Members:
    """A population's members, which are the ``rows`` of a frame with this ``index``."""

    #: Their covariates, with everyone given each value of a column in turn.
    versions: dict[str, Covariates]
    sampling: Sampling
    index: pd.Index
    rows: Ints
    #: A code for each member's cluster, or NaN; None if the clusters are not known.
    clusters: Floats | None

    @cached_property
    def shares(self) -> Floats:
        """The weights, with a sum of 1."""
        return self.sampling.row_weights / self.sampling.row_weights.sum()

    def as_units(self, frame: ModelFrame, exog: Floats, fitted: Ints) -> tuple[Ints, Floats]:
        """Each member's independent unit, and its share as a variance counts it.

        If their labels and covariates show members to be rows of the fit, they have those rows' ``fitted`` units.
        """
        place, size = fitted_places(frame, self.index)[self.rows], len(self.rows)
        found, own = place >= 0, np.arange(size)
        same = [
            np.isclose(rows.exog[found], exog[place[found]]).all(axis=1) for rows in self.versions.values()
        ]
        found &= np.any(same, axis=0).all()
        if self.clusters is not None:
            own = pd.factorize(np.where(np.isnan(self.clusters), -1 - own, self.clusters))[0]
        units = fitted.max() + 1 + np.arange(size)
        units[own[found]] = fitted[place[found]]
        weights = self.sampling.row_weights
        copies = self.sampling.frequencies and self.clusters is None
        shares = (np.sqrt(weights) if copies else weights) / weights.sum()
        return np.where(found, fitted[place], units[own]), shares


class Population:
    """A frame in which to find the weights and subjects that a fit had."""

    def __init__(self, design: Design, fitted: Sample, data: pd.DataFrame) -> None:
        self.design, self.fitted, self.data, self.scope = design, fitted, data, design.scope(data)

    def versions(self, by: str | None, values: Any, weights: Any, id: Any) -> Members:
        """The `members`, with everyone given each value of ``by``, and their weights."""
        coded = {label: self.design.transform(each) for label, each in self._assigned(by, values).items()}
        complete = np.logical_and.reduce([rows.complete for rows in coded.values()])
        kept, sampling = self.members(complete & bool(coded), weights, id)
        versions, clusters = {label: rows[kept] for label, rows in coded.items()}, self._read("cluster", None)
        return Members(
            versions, sampling, self.data.index, kept, None if clusters is None else clusters[kept]
        )

    def _assigned(self, by: str | None, chosen: Any) -> dict[str, pd.DataFrame]:
        data = self.data
        if by is None and chosen is None:
            return {"all": data}
        used = self.design.variables
        if by is None or by not in used or by not in data.columns:
            raise DataError(f"by={by!r} must be a column of the data that the model uses: {listed(used)}.")
        column = data[by].reset_index(drop=True)
        values = column.dropna().drop_duplicates().sort_values()
        if chosen is not None:
            column = values = pd.Series(
                np.atleast_1d(np.asarray(chosen, dtype=object)).ravel()
            ).infer_objects()
            if values.empty or values.isna().any() or values.duplicated().any():
                raise DataError(
                    f"values holds [{listed(values)}]. Give distinct values of {by!r}, none missing."
                )
        if len(values) > MOST_GROUPS:
            raise DataError(f"by={by!r} has {len(values):,} values; at most {MOST_GROUPS} groups are drawn.")
        versions = {}
        for row, value in values.items():
            shown = value
            if isinstance(value, float | bytes):
                shown = labels(as_factor(read_column(column.iloc[[row]], by)).levels)[0]
            versions[f"{by}={shown}"] = data.assign(**{by: column.array.take(np.full(len(data), row))})
        return versions

    def members(self, complete: Bools, weights: Any, id: Any) -> tuple[Ints, Sampling]:
        """The ``complete`` rows with which subjects enter, and their weights.

        ``weights`` and ``id`` are by default the fit's; False leaves one out.
        """
        entering = np.ones(len(self.data), dtype=bool) if id is False else self._entry_rows(id)
        shares = self._weights(weights)
        if shares is not None:
            complete = complete & ~np.isnan(shares)
        if not (kept := np.flatnonzero(entering & complete)).size:
            raise DataError("The population has no complete row. Fill in or drop its missing covariates.")
        if lost := int(entering.sum()) - len(kept):
            warn(f"{lost:,} row(s) of the population have a missing covariate or weight and are left out.")
        if shares is None:
            return kept, Sampling(len(kept))
        if (shares[kept] < 0).any() or not 0 < shares[kept].sum() < np.inf:
            raise DataError(
                "The population's weights must be finite, not negative and not all zero, but run from "
                f"{shares[kept].min():g} to {shares[kept].max():g}. Correct them, or pass weights=False."
            )
        reading = self.fitted.weight_type if weights is None else None
        return kept, Sampling(len(kept), shares[kept], reading or "auto")

    def _weights(self, given: Any) -> Floats | None:
        """Each row's weight, if there are weights."""
        if given is False or (given is None and self.fitted.total_weight is None):
            return None
        shares = self._read("weights", given)
        if shares is None:
            warn(
                "The fit has weights, but the population has none, so each of its rows counts once. "
                "Pass weights= for these rows, or weights=False.",
                DataWarning,
            )
        return shares

    def _entry_rows(self, given: Any) -> Bools:
        everyone, subjects = np.ones(len(self.data), dtype=bool), self._read("id", given)
        stop: Floats | None
        try:
            start, stop = self.design.follow_up(self.data)
        except DataError:
            start, stop = self._recall("start"), self._recall("stop")
        if stop is None and subjects is not None and pd.Series(subjects).dropna().duplicated().any():
            raise DataError(
                "Some subjects have several rows in the population, and it lacks the times that say which is "
                "first. Keep the columns of Surv(), or pass one row for each subject."
            )
        if start is None or stop is None:
            return everyone
        if subjects is None:
            return self._entry_rows_without_id(start, stop)
        known = np.flatnonzero((start < stop) & ~np.isnan(subjects))
        if lost := len(set(subjects[~np.isnan(subjects)]) - set(subjects[known])) + np.isnan(subjects).sum():
            warn(f"{lost:,} member(s) of the population have no id or no follow-up and are left out.")
        sampling = Sampling(len(known), id=pd.factorize(subjects[known])[0])
        entering = ~everyone
        entering[known] = sampling.entry_rows(Surv(start[known], stop[known], everyone[known]))
        return entering

    def _entry_rows_without_id(self, start: Floats, stop: Floats) -> Bools:
        """All rows, with a warning if most of those that begin late could each continue another."""
        late = pd.Series(start[start > np.nanmin(start, initial=np.inf)]).value_counts()
        matched = np.minimum(late, pd.Series(stop).value_counts().reindex(late.index, fill_value=0)).sum()
        if matched > late.sum() / 2:
            warn(
                f"{matched:,} rows of the population begin just where another ends. If subjects have several rows, "
                "pass id= so that each counts once, at entry; otherwise those who live longer count more. If every "
                "row is a subject, pass id=False.",
                DataWarning,
            )
        return np.ones(len(start), dtype=bool)

    def _read(self, name: str, given: Any) -> Floats | None:
        """The weights, or a code for each label, with NaN where missing; None if the frame does not have them."""
        column = None if given is None else read_argument(given, name, self.scope)
        node = self.design.coding.plan.cluster if name == "cluster" else None
        text = self.fitted.arguments.get(name) if node is None else node.text
        if column is None and text not in (None, ARRAY):
            with suppress(FormulaError):
                column = read_argument(text, name, self.scope)
        if column is None:
            return self._recall(name)
        values = column.numbers() if name == "weights" else pd.factorize(column.values)[0]
        return np.where(column.missing(), np.nan, values)

    def _recall(self, name: str) -> Floats | None:
        """What the fit remembers of a column that the frame lacks."""
        return None
