"""Concordance, Brier score, AUC and calibration, against R's survival and riskRegression."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case
from validation.small import small_table

TIMES = [2.0, 5.0, 9.0, 14.0]
COUNTS = ("concordant", "discordant", "tied_risk", "tied_time", "tied_both")


def drawn(seed, n, *, tied):
    """Rows with a risk score and its curves at TIMES; ``tied`` rounds both times and risks."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=n).round(1 if tied else 12)
    failure, censoring = rng.exponential(10 * np.exp(-0.7 * risk)), rng.uniform(0, 25, n)
    time = np.minimum(failure, censoring)
    time = np.ceil(time) if tied else time
    entry = time * rng.random(n) * (rng.random(n) < 0.6)
    return pd.DataFrame(
        {
            "entry": np.floor(entry) if tied else entry,
            "time": time,
            "event": (failure < censoring).astype(int),
            "risk": risk,
            "w": rng.integers(1, 9, n) / 3,
            "g": rng.integers(0, 4, n),
            "id": rng.integers(0, n // 3, n),
        }
    )


def curves(d, times):
    return pd.DataFrame(np.exp(-np.outer(np.exp(0.6 * d.risk), times) / 9), columns=times)


def concordances(d, *, late, full, kinds):
    y = sf.Surv(d.entry, d.time, d.event) if late else sf.Surv(d.time, d.event)
    options = {"weights": d.w, "strata": d.g, "cluster": d.id} if full else {}
    found = {}
    for timewt, ymax in product(kinds, (None, 8)):
        c = sf.metrics.concordance(y, d.risk, timewt=timewt, ymax=ymax, **options)
        found[f"{timewt} {ymax}"] = [c.estimate, c.se, *(getattr(c, name) for name in COUNTS)]
    return found


def concordance_case(n, tied, late, full):
    kinds = ("n", "S", "I") if late else ("n", "S", "I", "S/G", "n/G2")
    formula = f"Surv({'entry, ' * late}time, event) ~ risk{' + strata(g)' * full}"
    return Case(
        name=f"concordance, {n} rows{', ties' * tied}{', start-stop' * late}{', weights, strata, clusters' * full}",
        data={"d": drawn(n + tied, n, tied=tied)},
        r=f"""out <- list()
              for (timewt in c({", ".join(map(repr, kinds))})) for (ymax in list(NULL, 8)) {{
                fit <- concordance({formula}, d, {"weights = w, cluster = id, " * full}timewt = timewt,
                                   ymax = ymax, reverse = TRUE)
                out[[paste(timewt, if (is.null(ymax)) "None" else ymax)]] <-
                  unname(c(fit$concordance, sqrt(fit$var), colSums(rbind(fit$count))))
              }}
              out""",
        python=partial(concordances, late=late, full=full, kinds=kinds),
        tolerance="round_off",
    )


def briers(d, times, *, formula, weights):
    fit = sf.coxph(formula, d, weights=weights)
    y, survival = fit._design.response(d), fit.predict_survival(d, times, extend=True)
    weights = None if weights is None else d[weights]
    return {
        "brier": sf.metrics.brier_score(y, survival, weights=weights),
        "gain": sf.metrics.brier_gain(y, survival, weights=weights),
    }


def brier_case(name, d, formula, times, weights=None):
    return Case(
        name=f"Brier score, {name}",
        data={"d": d, "times": np.array(times, float)},
        r=f"""fit <- eval(bquote(coxph({formula}, .(d), {f"weights = {weights}, " * bool(weights)}
                                       eps = 1e-12, toler.chol = 1e-13)))
              found <- survival::brier(fit, times)
              list(brier = unname(found$brier), gain = unname(found$rsquared))""",
        python=partial(briers, formula=formula, weights=weights),
    )


def scores(d, times, survival, *, tied):
    y = sf.Surv(d.time, d.event)
    table = sf.metrics.score_table(y, survival, times)
    # riskRegression takes the standard deviation of the influence with n − 1.
    errors = table.se * np.sqrt(len(d) / (len(d) - 1))
    found = {
        name: [table.estimate[f"{name}({time:g})"] for time in times]
        for name in ("brier", "brier_gain", "auc")
    }
    found |= {
        "auc_of_risk": sf.metrics.auc(y, d.risk, times),
        "brier_se": [errors[f"brier({time:g})"] for time in times],
        "auc_se": [errors[f"auc({time:g})"] for time in times],
    }
    return {name: value for name, value in found.items() if not (tied and name == "brier_se")}


def score_case(n, tied):
    d, times = drawn(n, n, tied=tied), np.array(TIMES) + 0.5
    return Case(
        name=f"riskRegression's Score, {n} rows{', ties' * tied}",
        data={"d": d, "times": times, "survival": curves(d, times).to_numpy()},
        r="""found <- Score(list(m = 1 - survival), Surv(time, event) ~ 1, d, times = times, summary = "ipa")
             brier <- subset(as.data.frame(found$Brier$score), model == "m")
             auc <- found$AUC$score
             list(brier = brier$Brier, brier_gain = brier$IPA, auc = auc$AUC, auc_of_risk = auc$AUC,
                  brier_se = brier$se, auc_se = auc$se)"""
        # On tied times R's error of the Brier score differs from the jackknife, which the tests hold ours to.
        + "[-5]" * tied,
        python=partial(scores, tied=tied),
        tolerance="round_off",
        tolerances={"brier_se": "censoring_influence", "auc_se": "censoring_influence"},
        packages=("riskRegression",),
    )


def calibration_case(tied):
    d = drawn(5, 500, tied=tied)

    def table(d, survival):
        found = sf.metrics.calibration(sf.Surv(d.time, d.event), survival, 5.5, groups=5).table
        return {"predicted": found.predicted.to_numpy(), "observed": found.observed.to_numpy()}

    return Case(
        name=f"calibration{', ties' * tied}",
        data={"d": d, "survival": curves(d, [5.5])[5.5].to_numpy()},
        r="""found <- Score(list(m = cbind(1 - survival)), Surv(time, event) ~ 1, d, times = 5.5,
                            plots = "calibration", metrics = "brier", se.fit = FALSE)
             groups <- plotCalibration(found, method = "quantile", q = 5, cens.method = "local",
                                       plot = FALSE)$plotFrames$m
             list(predicted = rev(1 - as.numeric(groups$Pred)), observed = rev(1 - as.numeric(groups$Obs)))""",
        python=table,
        tolerance="round_off",
        packages=("riskRegression",),
    )


def held_out(train, test):
    fit = sf.coxph("Surv(rfstime, status) ~ age + log1p(nodes) + strata(meno)", train)
    row = fit.evaluate(test).table.loc["concordance"]
    return {"concordance": [row.estimate, row.se]}


gbsg = sf.datasets.load("gbsg")
CASES = [
    *(concordance_case(*options) for options in product((60, 1200), *[(False, True)] * 3)),
    brier_case("small table", small_table(), "Surv(time, event) ~ x + z", [3, 5, 6, 8, 12]),
    brier_case("weights", small_table(), "Surv(time, event) ~ x + z", [3, 5, 6, 8, 12], "w"),
    brier_case("daily ties", drawn(1, 600, tied=True), "Surv(time, event) ~ risk", TIMES),
    brier_case("lung", sf.datasets.load("lung"), "Surv(time, status) ~ age + sex", [92, 180, 365, 740]),
    score_case(1500, tied=False),
    score_case(1500, tied=True),
    calibration_case(tied=False),
    calibration_case(tied=True),
    Case(
        name="concordance of a stratified fit on new rows",
        data={"train": gbsg[::2], "test": gbsg[1::2]},
        r="""fit <- coxph(Surv(rfstime, status) ~ age + log1p(nodes) + strata(meno), train)
             found <- concordance(fit, newdata = test)
             list(concordance = unname(c(found$concordance, sqrt(found$var))))""",
        python=held_out,
    ),
]
