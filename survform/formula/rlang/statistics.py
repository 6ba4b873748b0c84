"""R's summaries of a column. Each is computed from all rows at the fit, and frozen there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...data import Column, read_column
from ...numerics.arrays.precision import exact_sum
from ...numerics.arrays.types import Floats
from .calls import Function, Site
from .functions import pooled
from .operators import amounts


def quantiles(values: Floats, probabilities: Floats) -> Floats:
    """R's default quantiles (type 7), to the last bit: ``cut`` compares data with them."""
    ordered = np.sort(values)
    position = 1 + (len(ordered) - 1) * probabilities
    share = position - np.floor(position)
    below, above = ordered[np.floor(position).astype(int) - 1], ordered[np.ceil(position).astype(int) - 1]
    return np.where(above == below, below, (1 - share) * below + share * above)


def _summarise(site: Site, x: Column, na_rm: Column | None, statistic: Callable[[Any], Any]) -> Column:
    def compute() -> Any:
        absent = x.missing()
        if absent.all() or (absent.any() and not site.flag(na_rm, "na.rm")):
            raise site.error(f"{x.name} has missing values, so the result is missing. Add na.rm = TRUE.")
        extreme = x.kind in ("date", "number") and site.node.value in ("min", "max", "range")
        return statistic((x.exact() if extreme else amounts(x, site.time_unit))[~absent].ravel())

    result = read_column(site.learn("value", compute), site.text)
    return replace(result, zone=x.zone)


def _summary(statistic: Callable[[Any], Any], pools: bool = False) -> Function:
    def of_one(site: Site, x: Column, *, na_rm: Column | None = None) -> Column:
        return _summarise(site, x, na_rm, statistic)

    def of_several(site: Site, x: Column, *others: Column, na_rm: Column | None = None) -> Column:
        return of_one(site, replace(pooled(site, [x, *others]), name=x.name) if others else x, na_rm=na_rm)

    return of_several if pools else of_one


def _quantile(
    site: Site,
    x: Column,
    probs: Column | None = None,
    na_rm: Column | None = None,
    names: Column | None = None,
) -> Column:
    shares = np.linspace(0, 1, 5) if probs is None else probs.numbers().ravel()
    if not ((shares >= 0) & (shares <= 1)).all():
        raise site.error("probs must lie between 0 and 1.")
    return _summarise(site, x, na_rm, partial(quantiles, probabilities=shares))


def mean(values: Floats) -> float:
    """Rounded once, so that ``x > mean(x)`` splits the rows as in R."""
    return exact_sum(values, len(values))


def _variance(values: Floats) -> float:
    return exact_sum((values - mean(values)) ** 2, len(values) - 1) if len(values) > 1 else np.nan


SUMMARIES: dict[str, Function] = {
    "mean": _summary(mean),
    "median": lambda site, x, na_rm=None: _summarise(site, x, na_rm, np.median),
    "var": _summary(_variance),
    "sd": _summary(lambda values: np.sqrt(_variance(values))),
    "IQR": _summary(lambda values: np.diff(quantiles(values, np.array([0.25, 0.75])))),
    "sum": _summary(exact_sum, pools=True),
    "min": _summary(np.min, pools=True),
    "max": _summary(np.max, pools=True),
    "range": _summary(lambda values: [values.min(), values.max()], pools=True),
    "quantile": _quantile,
}
