"""MTLR's weights, time points and predictions against R's MTLR, run to its optimum."""

from functools import partial

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case

TIGHT = "threshold = 1e-14, train_biases = FALSE, train_uncensored = FALSE"
LUNG = sf.datasets.load("lung")[["time", "status", "age", "sex", "ph.ecog", "wt.loss"]]
VETERAN = sf.datasets.load("veteran")
FLCHAIN = sf.datasets.load("flchain")[["futime", "death", "age", "sex"]][5::25]
RIGHT, BOUNDS = "Surv(time, event) ~ x + z", "Surv(lower, upper, type = 'interval2') ~ x + z"


def censored(seed, kinds, n=200):
    """Continuous times, each row observed in one of the ways in ``kinds``."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.integers(2, size=n)
    time = rng.weibull(1.5, n) * np.exp(-0.5 * x + 0.3 * z)
    kind = rng.choice(kinds, n)
    lower = np.where(np.isin(kind, ["right", "interval"]), time * rng.uniform(0.6, 1, n), time)
    upper = np.where(np.isin(kind, ["left", "interval"]), time * rng.uniform(1, 1.5, n), time)
    lower[kind == "left"], upper[kind == "right"] = np.nan, np.nan
    status = pd.Series(kind).map({"right": 0, "exact": 1, "left": 2, "interval": 3})
    columns = {"lower": lower, "upper": upper, "time": np.fmin(lower, upper), "status": status}
    return pd.DataFrame(columns | {"event": kind == "exact", "x": x, "z": z})


def in_r(options):
    def text(value):
        if isinstance(value, list):
            return f"c({', '.join(map(str, value))})"
        return str(value).upper() if isinstance(value, bool) else str(value)

    return "".join(f"{name} = {text(value)}, " for name, value in options.items())


def our_weights(formula, options, d):
    fit = sf.mtlr(formula, d, preset="r", **options)
    return {"time_points": fit.time_points, "weights": fit.params.to_numpy(), "columns": list(fit.params)}


def weights_case(name, data, formula, **options):
    return Case(
        name=name,
        data={"d": data},
        r=f"""fit <- mtlr({formula}, d, {in_r(options)}{TIGHT})
              list(time_points = unname(fit$time_points), weights = unname(fit$weight_matrix),
                   columns = colnames(fit$weight_matrix))""",
        python=partial(our_weights, formula, options),
        tolerance="mtlr_weights",
        tolerances={"time_points": "round_off"},
        packages=("MTLR",),
    )


def our_predictions(formula, options, d, times):
    fit, new = sf.mtlr(formula, d, preset="r", **options), d.head(8)
    return {
        "curves": fit.predict_survival(new, times, extend=True, interpolation="spline").to_numpy(),
        "medians": fit.predict_median(new, extend=True, interpolation="spline").to_numpy(),
        "means": fit.predict_mean(new, extend=True, interpolation="spline").to_numpy(),
    }


def spline_case(name, data, formula, times, **options):
    return Case(
        name=name,
        data={"d": data, "times": np.array(times, dtype=float)},
        r=f"""fit <- mtlr({formula}, d, {in_r(options)}{TIGHT})
              new <- head(d, 8)
              curves <- predict(fit, new, type = "prob_times", times = times)
              list(curves = unname(t(as.matrix(curves[-1, -1]))),
                   medians = unname(predict(fit, new, type = "median_time")),
                   means = unname(predict(fit, new, type = "mean_time")))""",
        python=partial(our_predictions, formula, options),
        tolerance="mtlr_curves",
        tolerances={"means": "mtlr_means"},
        packages=("MTLR",),
    )


BY_THREE, DAYS = "Surv(time, status) ~ age + sex + ph.ecog", [1, 30, 100, 180, 365, 500, 700, 1000, 2000]
BY_CELL = "Surv(time, status) ~ trt + celltype * karno"
ALL_KINDS = ["exact", "right", "left", "interval"]

CASES = [
    weights_case("lung", LUNG, BY_THREE),
    weights_case("lung, small penalty", LUNG, BY_THREE + " + wt.loss", C1=0.01),
    weights_case("lung, large penalty", LUNG, BY_THREE, C1=100, nintervals=6),
    weights_case("lung, events on time points", LUNG, BY_THREE, time_points=[60, 163, 310, 524]),
    weights_case("lung, no penalty", LUNG, "Surv(time, status) ~ age + sex", C1=0, nintervals=3),
    weights_case("lung, one time point", LUNG, BY_THREE, time_points=[300]),
    weights_case("veteran, factor and interaction", VETERAN, BY_CELL, C1=0.1),
    weights_case("not normalized", censored(1, ["exact", "right"]), RIGHT, normalize=False, nintervals=6),
    weights_case("no censoring", censored(2, ["exact"]), RIGHT),
    weights_case(
        "left", censored(3, ["exact", "left"]), "Surv(time, event, type = 'left') ~ x + z", nintervals=7
    ),
    weights_case("interval", censored(4, ["interval"]), BOUNDS, nintervals=4),
    weights_case("left and right", censored(5, ["left", "right", "exact"]), BOUNDS, nintervals=5, C1=0.1),
    weights_case("all four kinds", censored(6, ALL_KINDS), BOUNDS, nintervals=6),
    weights_case(
        "all four kinds, by status",
        censored(7, ALL_KINDS),
        "Surv(time, upper, status, type = 'interval') ~ x + z",
        nintervals=6,
        C1=0.05,
    ),
    spline_case("spline on lung", LUNG, BY_THREE, DAYS),
    spline_case("spline on veteran", VETERAN, BY_CELL, DAYS, C1=0.01),
    spline_case("spline, medians past the grid", LUNG, BY_THREE, DAYS, time_points=[50, 100, 150]),
    spline_case("spline, one time point", LUNG, BY_THREE, DAYS, time_points=[300]),
    spline_case(
        "spline, empty intervals", FLCHAIN, "Surv(futime, death) ~ age + sex", [100, 1000, 3000, 4500]
    ),
    spline_case("spline, two time points", LUNG, BY_THREE, DAYS, time_points=[200, 500]),
    spline_case("spline, all four kinds", censored(6, ALL_KINDS), BOUNDS, [0.1, 0.5, 1, 2, 9], nintervals=6),
]
