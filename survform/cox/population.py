"""The population that curves are standardised over: its members and their weights, read as the fit read its own."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..columns import read_column
from ..errors import DataError, DataWarning, FormulaError, listed, warn
from ..formula import ARRAY, Covariates, Sampling
from ..formula.levels import as_factor, labels
from ..formula.rows import check_overlaps, read_argument
from ..numerics.arrays import Bools, Floats, Ints
from ..surv import Surv

if TYPE_CHECKING:
    from .results import CoxResults

MOST_GROUPS = 50


def read_population(
    fit: "CoxResults", data: pd.DataFrame, by: str | None, weights: Any, id: Any
) -> tuple[dict[str, Covariates], Sampling]:
    """The members, with everyone given each value of ``by``, and their weights."""
    coded = {label: fit.design.transform(version) for label, version in _versions(fit, data, by).items()}
    source, complete = _Source(fit, data), np.logical_and.reduce([rows.complete for rows in coded.values()])
    members, shares = source.entry_rows(id), source.weights(weights)
    if shares is not None:
        complete = complete & ~np.isnan(shares)
    if not coded or not (kept := np.flatnonzero(members & complete)).size:
        raise DataError("The population has no complete row. Fill in or drop its missing covariates.")
    if lost := int(members.sum()) - len(kept):
        warn(f"{lost:,} row(s) of the population have a missing covariate or weight and are left out.")
    sampling = Sampling(len(kept))
    if shares is not None:
        if (shares[kept] < 0).any() or not 0 < shares[kept].sum() < np.inf:
            raise DataError(
                "The population's weights must be finite, not negative and not all zero, but run from "
                f"{shares[kept].min():g} to {shares[kept].max():g}. Correct them, or pass weights=False."
            )
        reading = fit.model.frame.sampling.weight_type if weights is None else "auto"
        sampling = Sampling(len(kept), shares[kept], reading)
    return {label: rows[kept] for label, rows in coded.items()}, sampling


def _versions(fit: "CoxResults", data: pd.DataFrame, by: str | None) -> dict[str, pd.DataFrame]:
    if by is None:
        return {"all": data}
    if by not in data.columns or by not in fit.design.variables:
        raise DataError(
            f"by={by!r} must be a column of the data that the model uses: {listed(fit.design.variables)}."
        )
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


class _Source:
    """A frame in which to find the weights and subjects that a fit had."""

    def __init__(self, fit: "CoxResults", data: pd.DataFrame) -> None:
        self.fit, self.frame, self.data, self.scope = fit, fit.model.frame, data, fit.design.scope(data)

    def weights(self, given: Any) -> Floats | None:
        """Each row's weight, if there are weights."""
        fitted = self.frame.sampling.weights
        if given is False or (given is None and fitted is None):
            return None
        shares = self._read("weights", given, fitted)
        if shares is None:
            warn(
                "The fit has weights, but the population has none, so each of its rows counts once. "
                "Pass weights= for these rows, or weights=False.",
                DataWarning,
            )
        return shares

    def entry_rows(self, given: Any) -> Bools:
        """The rows with which the subjects enter."""
        everyone, fitted = np.ones(len(self.data), dtype=bool), self.frame.response
        if fitted.start is None or given is False:
            return everyone
        subjects = self._read("id", given, self.frame.sampling.id)
        if subjects is None and self._clusters_are_subjects():
            subjects = self._read("cluster", None, self.frame.sampling.cluster)
        stop: Floats | None
        try:
            start, stop = self.fit.design.follow_up(self.data)
        except DataError:
            start, stop = self._as_fitted(fitted.start), self._as_fitted(fitted.time)
        if start is None or stop is None:
            if subjects is not None and pd.Series(subjects).dropna().duplicated().any():
                raise DataError(
                    "Some subjects have several rows in the population, and it lacks the times that say which is "
                    "first. Keep the columns of Surv(), or pass one row for each subject."
                )
            return everyone
        if subjects is None:
            _check_unsplit(start, stop)
            return everyone
        known = np.flatnonzero((start < stop) & ~np.isnan(subjects))
        if lost := len(set(subjects[~np.isnan(subjects)]) - set(subjects[known])) + np.isnan(subjects).sum():
            warn(f"{lost:,} member(s) of the population have no id or no follow-up and are left out.")
        sampling = Sampling(len(known), id=pd.factorize(subjects[known])[0])
        entering = ~everyone
        entering[known] = sampling.entry_rows(Surv(start[known], stop[known], everyone[known]))
        return entering

    def _clusters_are_subjects(self) -> bool:
        """Whether no two rows of a cluster overlap in time, as where ``cluster(id)`` names the subjects."""
        sampling = self.frame.sampling
        if sampling.id is None and sampling.cluster is not None:
            with suppress(DataError):
                check_overlaps(self.frame.response, sampling.cluster, sampling.cluster_labels)
                return True
        return False

    def _read(self, name: str, given: Any, fitted: Floats | Ints | None) -> Floats | None:
        """The weights, or a code for each label, with NaN where missing; None if the frame does not have them."""
        if given is not None:
            column = read_argument(given, name, self.scope)
        else:
            node = self.fit.design.coding.plan.cluster if name == "cluster" else None
            text = self.frame.arguments.get(name) if node is None else node.text
            if text in (None, ARRAY):
                return self._as_fitted(fitted)
            try:
                column = read_argument(text, name, self.scope)
            except FormulaError:
                return self._as_fitted(fitted)
        values = column.numbers() if name == "weights" else pd.factorize(column.values)[0]
        return np.where(column.missing(), np.nan, values)

    def _as_fitted(self, values: Floats | Ints | None) -> Floats | None:
        """Values of the fitted rows, if the frame's index and covariates show its rows to be those."""
        frame, index = self.frame, self.data.index
        place = np.full(len(index), -1)
        if values is not None and index.equals(frame.data_index):
            place[frame.rows] = np.arange(len(frame.rows))
        elif values is not None and frame.index.is_unique and index.nlevels == frame.index.nlevels:
            place = frame.index.get_indexer(index)
        if values is None or not (found := place >= 0).any():
            return None
        model = self.fit.model
        fitted = model.to_rows(model.likelihood.exog)[place[found]] + model.center
        if not np.allclose(self.fit.design.transform(self.data).exog[found], fitted):
            return None
        return np.where(found, values[place], np.nan)


def _check_unsplit(start: Floats, stop: Floats) -> None:
    """Warn if most of the rows that begin late could each continue another."""
    late = pd.Series(start[start > np.nanmin(start, initial=np.inf)]).value_counts()
    matched = np.minimum(late, pd.Series(stop).value_counts().reindex(late.index, fill_value=0)).sum()
    if matched > late.sum() / 2:
        warn(
            f"{matched:,} rows of the population begin just where another ends. If subjects have several rows, pass "
            "id= so that each counts once, at entry; otherwise those who live longer count more. If every row is "
            "a subject, pass id=False.",
            DataWarning,
        )
