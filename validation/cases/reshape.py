"""survsplit and tmerge."""

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case

# Categories cross as their codes from 1, and flags as 0 and 1.
AS_NUMBERS = "numbers <- function(d) lapply(d, as.numeric)"


def numbers(frame):
    def coded(column):
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = (column.cat.codes + 1).where(column.notna())
        return column.to_numpy(float, na_value=np.nan)

    return {"names": np.array(list(frame))} | {name: coded(column) for name, column in frame.items()}


def tables(seed, tied):
    """Subjects, spans with gaps, and records that are early, late, tied, missing or of unknown subjects."""
    rng = np.random.default_rng(seed)

    def times(low, high, size):
        return rng.integers(low, high, size).astype(float) if tied else rng.uniform(low, high, size)

    base = pd.DataFrame({"id": rng.permutation(6) + 1, "fu": times(4, 12, 6), "st": rng.integers(0, 3, 6)})
    first = base.assign(a=times(0, 3, 6), b=base.fu)
    second = base.assign(a=base.fu + rng.integers(0, 3, 6), b=base.fu + 5)
    records = pd.DataFrame(
        {"id": rng.integers(1, 8, 30), "day": times(-1, 14, 30), "v": rng.integers(0, 4, 30)}
    )
    records["v"] = records.v.mask(rng.random(30) < 0.15)
    records["day"] = records.day.mask(rng.random(30) < 0.05)
    records["f"] = pd.Categorical.from_codes(rng.integers(0, 3, 30), ["no", "mild", "bad"])
    return {"base": base, "spans": pd.concat([first, second[:4]], ignore_index=True), "records": records}


def merge_case(name, data, steps, gaps=False, delay=0, na_rm=True):
    def python(base, spans, records):
        if gaps:
            rows = sf.tmerge(base, spans, tstart="a", tstop="b", end="event(b, st)")
        else:
            rows = sf.tmerge(base, base, end="event(fu, st)")
        for columns in steps:
            rows = sf.tmerge(rows, records, delay=delay, na_rm=na_rm, **columns)
        return numbers(rows)

    first = "spans, tstart = a, tstop = b, end = event(b, st)" if gaps else "base, end = event(fu, st)"
    options = f"options = list(delay = {delay}, na.rm = {str(na_rm).upper()})"
    calls = [", ".join(f"{column} = {text}" for column, text in columns.items()) for columns in steps]
    lines = [f"rows <- tmerge(rows, records, id = id, {call}, {options})" for call in calls]
    lines = [
        AS_NUMBERS,
        f"rows <- tmerge(base, {first}, id = id)",
        *lines,
        "c(list(names = names(rows)), numbers(rows))",
    ]
    return Case(name, data, "\n".join(lines), python, "round_off")


def split_case(name, d, formula, cut, **options):
    listing = "".join(f", {option} = {value!r}" for option, value in options.items())
    r = f"""{AS_NUMBERS}
        rows <- survSplit({formula}, d, cut = c{cut}{listing})
        c(list(names = names(rows)), numbers(rows))"""
    return Case(name, {"d": d}, r, lambda d: numbers(sf.survsplit(formula, d, cut, **options)), "round_off")


COVARIATES = {
    "x1": "tdc(day, v)",
    "x2": "tdc(day)",
    "x3": "tdc(day, f)",
    "x4": "tdc(day, v > 1)",
    "x5": "tdc(day, v, -1)",
}
TOTALS = {"c1": "cumtdc(day)", "c2": "cumtdc(day, v)", "c3": "cumtdc(day, v, 10)"}
EVENTS = {
    "e1": "event(day)",
    "e2": "event(day, v)",
    "e3": "event(day, f)",
    "e4": "cumevent(day)",
    "e5": "cumevent(day, v)",
}
UPDATES = {"x1": "tdc(day + 1, v + 10)", "c1": "cumtdc(day + 2)", "e1": "event(day - 1)"}


def generated(seed=0):
    for tied in (True, False):
        data = tables(seed + tied, tied)
        yield merge_case(f"every kind, tied {tied}", data, [COVARIATES | TOTALS | EVENTS])
        yield merge_case(
            f"gaps and updates, tied {tied}", data, [EVENTS, COVARIATES, TOTALS, UPDATES], gaps=True
        )
        yield merge_case(f"delay, tied {tied}", data, [COVARIATES | TOTALS | EVENTS], gaps=tied, delay=2)
        yield merge_case(
            f"missing kept, tied {tied}", data, [{"x": "tdc(day, v)", "e": "event(day, v)"}], na_rm=False
        )
        d = data["spans"].assign(s=lambda d: d.st.clip(0, 1) + 1, k=lambda d: pd.Categorical(d.st, [0, 1, 2]))
        yield split_case(
            f"right, tied {tied}", d, "Surv(fu, s) ~ .", (8, 2, 5), episode="period", added="new", id="row"
        )
        yield split_case(
            f"start-stop, tied {tied}",
            d,
            "Surv(a, b, st == 2) ~ fu",
            (-1, 4, 6, 30),
            episode="period",
        )
        yield split_case(f"computed status, tied {tied}", d, "Surv(fu, st == 2) ~ .", (3, 7))
        yield split_case(f"states, tied {tied}", d, "Surv(a, b, k) ~ fu + st", (3, 7))
        yield split_case(
            f"expression, tied {tied}", d, "Surv(2 * fu, s) ~ id", (0, 9), zero=-1, start="from", end="to"
        )


veteran = sf.datasets.load("veteran")[:40]

CASES = [*generated(), split_case("veteran", veteran, "Surv(time, status) ~ .", (60, 120), episode="period")]
