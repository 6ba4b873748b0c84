"""A paper's tables. The peers make the same fits and print their effects; the answers are ratios and p-values."""

import numpy as np
import pandas as pd
import survival.r_api as rust
from scipy.stats import chi2

import survform as sf
from validation.benchmarks.contenders import Python, R, Row, printed
from validation.benchmarks.samples import cohort, formula, names

BY = ["x2 > 0", "x3 > 0", "x4 > 0", "x5", "x6 > 0", "x10"]


def trial(n):
    def data(seed):
        arm = pd.Categorical.from_codes(np.random.default_rng([seed, 1]).integers(2, size=n), ["a", "b"])
        return cohort(n, 10, seed, messy=True).assign(arm=arm)

    return data


SUBGROUPS = f"""shown <- function(d) summary(coxph(Surv(time, event) ~ arm, d))$conf.int[1]
    d <- d[c("time", "event", "arm", paste0("x", c(2:6, 10)))]
    effects <- shown(d); p <- c()
    for (by in c({", ".join(f'"{each}"' for each in BY)})) {{
        d$g <- factor(eval(parse(text = by), d))
        effects <- c(effects, sapply(split(d, d$g), shown)); table(d$g, d$arm, d$event)
        fit <- coxph(Surv(time, event) ~ arm * g, d); k <- grep(":", names(coef(fit))); b <- coef(fit)[k]
        p <- c(p, pchisq(sum(b * solve(vcov(fit)[k, k], b)), length(k), lower.tail = FALSE))
    }}
    capture.output(print(effects), print(p)); c(effects, p)"""
UNIVARIABLE = f"""shown <- function(f) summary(coxph(f, d))$conf.int[, 1]
    alone <- unlist(lapply(paste0("x", 1:10), function(x) shown(reformulate(x, "Surv(time, event)"))))
    effects <- cbind(alone, together = shown({formula(10)})); capture.output(print(effects)); effects"""


def ratios(text, d):
    return [row["exp(coef)"] for row in rust.model_summary(rust.coxph(text, data=d))["conf_int"]]


def subgroups_by_hand(d):
    text, p = "Surv(time, event) ~ arm", []
    effects = ratios(text, d)
    for by in BY:
        name, _, cut = by.partition(" > ")
        own = d[["time", "event", "arm"]].assign(g=pd.Categorical(d[name] > float(cut) if cut else d[name]))
        for _, part in own.groupby("g", observed=True):
            effects += ratios(text, part)
        own.value_counts(["g", "arm", "event"])
        fit, k = rust.coxph(f"{text} * g", data=own), len(own.g.cat.categories) - 1
        b = np.array(fit.coefficients[-k:])
        p.append(chi2.sf(b @ np.linalg.solve(np.array(fit.var)[-k:, -k:], b), k))
    return [*effects, *p]


def univariable_by_hand(d):
    alone = [ratio for name in names(10) for ratio in ratios(f"Surv(time, event) ~ {name}", d)]
    return [alone, ratios(formula(10), d)]


def subgroup_answers(table):
    frame = table.to_frame()
    return [*frame.estimate, *frame.p_interaction.groupby(level=0).first()[BY]]


def univariable_answers(table):
    frame = table.to_frame()
    return frame[frame["univariable", "kind"] == "estimate"].xs("estimate", axis=1, level=1).to_numpy().T


def rows(n):
    subgroups = printed(lambda d: sf.subgroups("Surv(time, event) ~ arm", d, "arm", BY), subgroup_answers)
    alone = printed(lambda d: sf.univariable(formula(10), d), univariable_answers)
    yield Row(
        f"Subgroups of six variables, {n:,} rows",
        trial(n),
        {"subgroups": subgroups},
        {"R": R(SUBGROUPS), "survival": printed(subgroups_by_hand, np.array)},
    )
    yield Row(
        f"Ten covariates alone and together, {n:,} rows",
        trial(n),
        {"univariable": alone},
        {"R": R(UNIVARIABLE), "survival": printed(univariable_by_hand, np.array)},
    )


def table_and_effect(d):
    fit = sf.coxph(formula(10, " + x5 * arm"), d)
    return str(fit.table()), fit.effect("x5", d, at={"arm": "b"})


ROWS = [
    *rows(10_000),
    *rows(500),
    Row(
        "A fit, its table and a factor's effect, 10,000 rows",
        trial(10_000),
        {"coxph": Python(table_and_effect, lambda found: found[1].estimate[1:])},
        {
            "R": R(
                f"""fit <- coxph({formula(10, " + x5 * arm")}, d); capture.output(print(summary(fit))); b <- coef(fit)
                sapply(fit$assign, function(k) sum(b[k] * solve(vcov(fit)[k, k], b[k])))
                exp(b[fit$assign$x5] + b[fit$assign$`x5:arm`])"""
            )
        },
    ),
]
