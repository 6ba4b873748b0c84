"""Turnbull's curve and the mean cumulative function, each with its summary, and a frame of rates."""

import numpy as np
import pandas as pd

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.studies.turnbull import inspected

INTERVAL = 'Surv(left, right, type = "interval2") ~ 1'
RECURRENT = "Surv(start, stop, event) ~ 1"
CELLS = "Surv(time, event) ~ sex + tcut(age, seq(0, 120, 5)) + tcut(year, seq(1980, 2100, 5))"


def printed(function, formula, answer, **options):
    def run(d):
        fit = function(formula, d, **options)
        return fit, str(fit)

    return Python(run, lambda found: answer(found[0]))


def turnbull(design, n):
    return Row(
        f"Turnbull's curve, {design}, {n:,} rows",
        lambda seed: inspected(design, n, np.random.default_rng(seed)),
        {"survfit": printed(sf.survfit, INTERVAL, lambda fit: fit.survival_at([2, 4]))},
        {
            "R": R(
                f"fit <- survfit({INTERVAL}, d); capture.output(print(fit)); fit",
                "summary(result, times = c(2, 4))$surv",
            )
        },
        # R stops short of the maximum.
        tolerance=0.02,
    )


def recurrences(seed, n=10_000):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"id": np.arange(n) // 4, "gap": rng.exponential(size=n), "event": np.arange(n) % 4 < 3}
    )
    stop = rows.groupby("id").gap.cumsum()
    return rows.assign(stop=stop, start=stop.groupby(rows.id).shift(fill_value=0), event=1 * rows.event)


def cohort(seed, n=10_000):
    rng = np.random.default_rng(seed)
    entry = {
        "age": rng.uniform(30, 70, n),
        "year": rng.uniform(1990, 2010, n),
        "sex": rng.integers(2, size=n),
    }
    return pd.DataFrame({"time": rng.uniform(0, 20, n), "event": rng.integers(2, size=n), **entry})


ROWS = [
    turnbull("yearly visits", 10_000),
    turnbull("irregular visits", 300),
    Row(
        "Mean cumulative function, 10,000 rows",
        recurrences,
        {"mcf": printed(sf.mcf, RECURRENT, lambda fit: fit.table([2])[["mean", "std_err"]], id="id")},
        {
            "R": R(
                f"fit <- survfit({RECURRENT}, d, id = id); capture.output(print(fit)); fit",
                'unlist(summary(result, times = 2)[c("cumhaz", "std.chaz")])',
            )
        },
    ),
    Row(
        "Person-years by sex, age and year, 10,000 rows",
        cohort,
        {
            "pyears": Python(
                lambda d: sf.pyears(CELLS, d, scale=1).to_frame(), lambda cells: cells["pyears"].max()
            )
        },
        {
            "R": R(
                f"""fit <- pyears({CELLS}, d, scale = 1, data.frame = TRUE)$data
                    cbind(fit, fit$event / fit$pyears, cipoisson(fit$event, fit$pyears))""",
                "max(result$pyears)",
            )
        },
    ),
]
