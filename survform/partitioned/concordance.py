"""The exact concordance of rows that lie in partitions.

The rows are dealt into bands of risk, each small enough for one worker. A band compares its own rows as usual.
All other bands enter as stand-in rows: at each event time, one event and one survivor that carry the weight of
the lower risks, and two more for the higher.
"""

from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..metrics.harrell_uno import Concordance
from ..numerics.arrays.types import Floats
from ..numerics.concordance.pairs import Pairs, count_pairs, row_pairs
from ..numerics.risk.risk_sets import RiskSets
from ..results.regression import Sample
from .parts import Parts

#: The rows that a band should hold.
BAND_ROWS = 400_000
_KEYS = ["risk", "entry", "exit", "event"]


def concordance_of(scored: Parts, sample: Sample) -> Concordance:
    """Harrell's C and its standard error, from each partition's (risk sets, risks, weights or None)."""
    import dask

    rows = scored.map(partial(_distinct_rows, sample.weight_type != "sampling")).persist()
    count = -(-sample.nobs // BAND_ROWS)
    quantiles = np.concatenate(
        rows.collect(lambda part: np.quantile(part["risk"], np.linspace(0, 1, 4 * count)))
    )
    edges = np.unique(np.quantile(quantiles, np.arange(1, count) / count))
    pieces = rows.map(partial(_deal, edges)).delayed
    bands = (
        Parts([[part[band] for part in pieces] for band in range(len(edges) + 1)]).map(pd.concat).persist()
    )
    n_times = max(rows.collect(lambda part: int(part["exit"].max())))
    profiles = bands.map(partial(_profile, n_times)).delayed
    zero, add = np.zeros((2, n_times)), dask.delayed(np.add)
    lower = list(accumulate(profiles[:-1], add, initial=dask.delayed(zero)))
    higher = list(accumulate(profiles[:0:-1], add, initial=dask.delayed(zero)))[::-1]
    sums = bands.map(_band_sums, Parts(lower), Parts(higher)).sum(tuple)
    (score, total), products, tied, failing, together, own = sums
    estimate = score / total if total else np.nan
    direction = np.array([1, -estimate])
    return Concordance._from_state(
        {
            "concordant": (score - tied) / 2,
            "discordant": (total - score - tied) / 2,
            "tied_risk": tied,
            "tied_time": (failing @ failing - together) / 2,
            "tied_both": (together - own) / 2,
            "se": float(np.sqrt(max(direction @ products @ direction, 0)) / (total / 2)) if total else np.nan,
        }
    )


def _distinct_rows(frequencies: bool, part: tuple[RiskSets, Floats, Floats | None]) -> pd.DataFrame:
    """Rows by risk, with times as numbers of event times. Equal rows are joined, so that ties swell no band."""
    sets, risk, weights = part
    weights = np.ones(len(risk)) if weights is None else weights
    square = weights if frequencies else weights**2
    times = {"entry": sets.first_time().astype(np.int32), "exit": sets.exit.astype(np.int32)}
    table = pd.DataFrame({"risk": risk, **times, "event": sets.event, "weight": weights, "square": square})
    if len(np.unique(risk)) > 0.9 * len(risk):
        return table.sort_values("risk", ignore_index=True)
    return table.groupby(_KEYS, as_index=False).sum()


def _deal(edges: Floats, rows: pd.DataFrame) -> list[pd.DataFrame]:
    cuts = [0, *rows["risk"].searchsorted(edges), len(rows)]
    return [rows.iloc[first:end] for first, end in pairwise(cuts)]


def _profile(n_times: int, band: pd.DataFrame) -> Floats:
    """At each event time, the weight that fails and the weight that outlasts it."""
    entry, exit, event, weight = (band[name].to_numpy() for name in ("entry", "exit", "event", "weight"))
    failing = np.bincount(exit, weight * event, n_times + 1)[1:]
    change = np.bincount(entry, weight, n_times + 1) - np.bincount(exit - event, weight, n_times + 1)
    return np.stack([failing, change.cumsum()[:-1]]).astype(float)


def _band_sums(band: pd.DataFrame, lower: Floats, higher: Floats) -> list[Any]:
    risk, entry, exit, event, weight, square = (
        band[name].to_numpy() for name in (*_KEYS, "weight", "square")
    )
    n, times = len(risk), np.tile(np.arange(1.0, lower.shape[1] + 1), 4)
    fails = np.tile([True, False], 2).repeat(lower.shape[1])
    events = np.concatenate([event, fails])
    pairs = Pairs(
        np.concatenate([exit, times]) + 0.5 * ~events,
        events,
        start=np.concatenate([entry, times - 1]) + 0.25,
        weights=np.concatenate([weight, lower.ravel(), higher.ravel()]),
    )
    ends = [np.nextafter(risk.min(initial=0), -np.inf), np.nextafter(risk.max(initial=0), np.inf)]
    parts = np.array(row_pairs(pairs, np.concatenate([risk, np.repeat(ends, lower.size)])))[:, :n]
    tied = 0.0
    if event.any() and band["risk"].duplicated().any():
        tied = count_pairs(Pairs(pairs.time[:n], event, start=entry + 0.25, weights=weight), risk)[2]
    together = band[event].groupby(["risk", "exit"])["weight"].sum().to_numpy()
    # A joined row stands for several, each with an influence in proportion to its own weight.
    products = (parts * (square / weight**2)) @ parts.T
    return [
        parts.sum(axis=1),
        products,
        tied,
        _profile(lower.shape[1], band)[0],
        together @ together,
        square @ event,
    ]
