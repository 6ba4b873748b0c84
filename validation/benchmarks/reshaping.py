"""Cutting and merging follow-up."""

from functools import partial

import numpy as np
import survival.r_api as rust

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.samples import cohort, formula

N, TEXT = 100_000, formula(10)
_CUTS = [365, 730, 1460]


def records(seed):
    """Five measurements for each of 20,000 subjects."""
    data = cohort(N, 1, seed).assign(id=np.arange(N) // 5)
    data["time"] = data.groupby("id")["time"].transform("first")
    return data.assign(day=data["time"] * (np.arange(N) % 5) / 5)


def merged(d):
    people = d[["id", "time", "event"]][::5]
    return sf.tmerge(sf.tmerge(people, people, death="event(time, event)"), d, level="tdc(day, x1)")


def merged_by_survival(d):
    people = d[["id", "time", "event"]][::5]
    rows = rust.tmerge(people, people, "id", death=rust.event("time", "event"))
    return rust.tmerge(rows, d, "id", level=rust.tdc("day", "x1"))


ROWS = [
    Row(
        "survsplit 100,000 × 10",
        partial(cohort, N, 10),
        {"survsplit": Python(lambda d: sf.survsplit(TEXT, d, _CUTS), lambda rows: rows["tstart"].sum())},
        {
            "R": R(f"survSplit({TEXT}, d, cut = c{tuple(_CUTS)})", "sum(result$tstart)"),
            "survival": Python(
                lambda d: rust.survSplit(TEXT, d, cut=_CUTS), lambda rows: sum(rows["tstart"])
            ),
        },
    ),
    Row(
        "tmerge of 100,000 measurements",
        records,
        {"tmerge": Python(merged, lambda rows: rows["tstart"].sum())},
        {
            "R": R(
                """people <- d[seq(1, nrow(d), 5), c("id", "time", "event")]
                tmerge(tmerge(people, people, id, death = event(time, event)), d, id, level = tdc(day, x1))""",
                "sum(result$tstart)",
            ),
            "survival": Python(merged_by_survival, lambda rows: sum(rows["tstart"])),
        },
    ),
]
