"""The exact concordance of rows that lie in partitions, in order of time.

A partition compares the pairs whose event is at one of its own times. The other pairs depend only on the shared
steps. For them the rows are shuffled into bands of risk, and a band compares its own rows. Of the other bands it
needs only a profile: at each step, the weight that fails and the weight that outlasts it. A risk that is a border
between bands counts as a band of its own, whose rows are all tied and may lie anywhere.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from ..metrics.harrell_uno import Concordance
from ..numerics.arrays.grouped import padded_cumsum
from ..numerics.arrays.linear import linear_predictor
from ..numerics.arrays.types import Bools, Floats, Ints
from ..numerics.concordance.pairs import PairCounter, Pairs
from ..numerics.risk.kaplan_meier import time_grid
from .dataset import Dataset
from .ordering import Ordered, OrderedRows
from .tables import Table, between, shuffled, take, unit_products

#: The rows that a band should hold.
BAND_ROWS = 400_000
#: What a concordant, a tied and a discordant pair add to the top and to the bottom of C.
_SCORE, _WEIGHT = (1, 0.5, 0), (1, 1, 1)


def concordance_of(data: Dataset, ordered: Ordered, beta: Floats) -> Concordance:
    """Harrell's C of xβ + offset, and its standard error."""
    frequencies, stride = data.sample.weight_type != "sampling", ordered.knots.stride
    n_steps, count = stride * len(ordered.knots.time), -(-data.sample.nobs // BAND_ROWS)
    scored = data.keep(ordered.parts.map(partial(_scored, beta, frequencies, stride > 1)))
    thinning = max(data.sample.nobs // (500 * count), 1)
    risks, counts = zip(
        *scored.collect(lambda part: (part[0]["risk"][::thinning].copy(), part[1])), strict=True
    )
    cuts = np.quantile(np.concatenate(risks), np.arange(1, count) / count, method="lower")
    bands = data.keep(shuffled(scored, count, partial(_route, cuts)).map(partial(_compared, cuts, stride)))

    found = bands.collect(lambda band: (_profiles(n_steps, band[0]), band[1]))
    profiles: dict[int, Any] = defaultdict(lambda: np.zeros((2, n_steps)))
    for own, _ in found:
        for number, profile in own.items():
            profiles[number] = profiles[number] + profile
    whole, below, credit = np.sum([*profiles.values()], axis=0), np.zeros((2, n_steps)), {}
    tied, together, both, alone = np.sum([*counts, *(each for _, each in found)], axis=0)
    at_knots = slice(stride - 1, None, stride)
    for number, profile in sorted(profiles.items()):
        half = profile / 2 * (number % 2)
        # A row scores against the failures of higher risk, and its event against the survivors of lower risk.
        credit[number] = np.stack([whole[0] - below[0] - profile[0] + half[0], below[1] + half[1]])
        below += profile
        tied, both = tied + 4 * half[0] @ half[1], both + 4 * half[0, at_knots] @ half[0, at_knots]
    together += whole[0, at_knots] @ whole[0, at_knots]

    credits = [{number: credit[number] for number in own} for own, _ in found]
    pairs = data.keep(bands.map(partial(_row_pairs, whole), credits))
    score, total = pairs.sum(lambda table: table["pairs"].sum(axis=0))
    se = np.nan
    if total and data.n_clusters != 1:
        influence = partial(_influence, score / total, frequencies and not data.n_clusters)
        se = float(np.sqrt(unit_products(pairs, influence, ordered.by_unit).item()) / (total / 2))
    return Concordance._from_state(
        {
            "concordant": (score - tied) / 2,
            "discordant": (total - score - tied) / 2,
            "tied_risk": tied,
            "tied_time": (together - both) / 2,
            "tied_both": (both - alone) / 2,
            "se": se,
            "df": max(data.n_clusters - 1, 0),
        }
    )


def _scored(beta: Floats, frequencies: bool, intervals: bool, rows: OrderedRows) -> tuple[Table, Floats]:
    """The rows on the shared steps, with their pairs at the partition's own times.

    The counts are of those pairs with tied risks; and, with each event paired with itself too, of the ordered pairs
    of events at one time, of these with tied risks, and of the events paired with themselves.
    """
    shared, own, weights = rows.shared, rows.own, rows.weights
    risk = linear_predictor(rows.exog, beta) + (0.0 if rows.offset is None else rows.offset)
    table: dict[str, Any] = {"risk": risk, "weights": weights, "unit": rows.unit}
    time, event, counts = shared.exit, shared.event, np.zeros(4)
    entry = shared.first_time() if shared.entry is not None or len(shared.segments) > 1 else None
    if intervals:
        table["pairs"] = np.zeros((len(risk), 2))
    if own is not None:
        strata = own.stratum() if len(own.segments) > 1 else None
        pairs = Pairs(own.exit, own.event, own.entry, weights=weights, strata=strata)
        table["pairs"], counts[0], counts[2] = _within(pairs, risk, own.event, [_SCORE, _WEIGHT])
        counts[1] = np.square(own.event_totals(np.ones(len(risk)) if weights is None else weights)).sum()
        if rows.tail is not None:
            fails = own.event & (own.exit > rows.tail.start)
            entry = None if entry is None else np.where(fails & (time == 0), rows.step, entry)
            time, event = np.where(fails, rows.step + 1, time), event | fails
    failed = shared.event if own is None else shared.event | own.event
    each = np.ones(1) if weights is None else weights * (np.minimum(weights, 1) if frequencies else weights)
    counts[3] = (each * failed).sum()
    table |= {"time": time.astype(np.int32), "event": event, "entry": entry}
    return {name: values for name, values in table.items() if values is not None}, counts


def _within(pairs: Pairs, risk: Floats, exact: Bools, scorings: list[Any]) -> tuple[Floats, float, float]:
    """The rows' scores; the pairs with tied risks; and the squared weights of the ``exact`` events by time and risk."""
    weights, ordered = np.ones(len(risk)) if pairs.weights is None else pairs.weights, np.sort(risk)
    counter, tied, together = PairCounter(pairs, risk), 0.0, weights[exact]
    if not pairs.event.any():
        return np.zeros((len(risk), len(scorings))), 0.0, 0.0
    if (ordered[1:] == ordered[:-1]).any():
        tied = counter.totals()[2]
        if exact.any():
            together = time_grid(risk[exact], groups=pairs.time[exact]).leaving(together)
    return np.column_stack([*counter.by_row(*scorings)]), tied, float(together @ together)


def _route(cuts: Floats, scored: tuple[Table, Floats], source: int) -> tuple[Table, Ints]:
    risk = scored[0]["risk"]
    return scored[0], between(cuts.searchsorted(risk), cuts.searchsorted(risk, "right"), source)


def _compared(cuts: Floats, stride: int, table: Table) -> tuple[Table, Floats]:
    """The rows with their bands' numbers, which are odd on a border, and with the scores within their band."""
    table = dict(table)
    borders, risk = np.unique(cuts), table.pop("risk")
    table["band"] = (borders.searchsorted(risk) + borders.searchsorted(risk, "right")).astype(np.int32)
    inside = np.flatnonzero(table["band"] % 2 == 0)
    rows = take(
        {name: table[name] for name in ("time", "event", "entry", "weights") if name in table}, inside
    )
    pairs = Pairs(rows["time"], rows["event"], rows.get("entry"), weights=rows.get("weights"))
    found, tied, both = _within(pairs, risk[inside], rows["event"] & (rows["time"] % stride == 0), [_SCORE])
    table["pairs"] = table.get("pairs", 0.0) + np.zeros((len(risk), 2))
    table["pairs"][inside, 0] += found[:, 0]
    return table, np.array([tied, 0, both, 0])


def _profiles(n_steps: int, table: Table) -> dict[int, Floats]:
    """For each band, the weight that fails at each step and the weight that outlasts it."""
    time, event, profiles = table["time"], table["event"], {}
    for number in np.flatnonzero(np.bincount(table["band"])).tolist():
        weights = (table["band"] == number) * table.get("weights", 1.0)
        change = np.bincount(time - event, weights, n_steps + 1)
        if "entry" in table:
            change -= np.bincount(table["entry"], weights, n_steps + 1)
        failing = np.bincount(time, weights * event, n_steps + 1)
        profiles[number] = np.stack([failing[1:], change[:0:-1].cumsum()[::-1]])
    return profiles


def _row_pairs(whole: Floats, band: tuple[Table, Floats], credits: dict[int, Floats]) -> Table:
    """Each row's score and the weight of all its pairs."""
    table = band[0]
    time, event, pairs = table["time"], table["event"], table["pairs"].copy()

    def against(profile: Floats) -> Floats:
        failed = padded_cumsum(profile[0])
        found = (
            failed.take(time - event) - failed.take(table.get("entry", 0)) + profile[1].take(time - 1) * event
        )
        return np.asarray(found * table.get("weights", 1.0))

    pairs[:, 1] += against(whole)
    for number, credit in credits.items():
        pairs[:, 0] += against(credit) * (table["band"] == number)
    return {name: table[name] for name in ("weights", "unit") if name in table} | {"pairs": pairs}


def _influence(estimate: float, copies: bool, table: Table) -> tuple[Floats, Ints | None]:
    values = table["pairs"] @ np.array([1, -estimate])
    if copies and "weights" in table:
        values /= np.sqrt(table["weights"])
    return values[:, None], table.get("unit")
