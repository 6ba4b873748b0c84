"""A Cox fit to a table with missing cells, and its summary. The peers fill in the means and add the flags by hand."""

import numpy as np
import pandas as pd
import survival.r_api as rust

import survform as sf
from validation.benchmarks.contenders import Row, printed, printed_r, printed_survival
from validation.benchmarks.samples import cohort, formula, names

COLUMNS = names(20)


def sample(seed):
    d = cohort(100_000, len(COLUMNS), seed)
    d[COLUMNS] = d[COLUMNS].mask(np.random.default_rng(seed).random(d[COLUMNS].shape) < 0.05)
    return d


def by_hand(d):
    x, flags = d[COLUMNS], d[COLUMNS].isna().astype(float).add_prefix("no_")
    filled = pd.concat([x.fillna(x.mean()), flags, d[["time", "event"]]], axis=1)
    return rust.coxph(formula(len(COLUMNS), " + " + " + ".join(flags)), data=filled)


OURS = printed(lambda d: sf.coxph("Surv(time, event) ~ .", d, missing="impute"), lambda fit: fit.params)
BY_HAND = printed_r(
    f"""{{
        x <- as.matrix(d[1:{len(COLUMNS)}])
        filled <- apply(x, 2, function(v) replace(v, is.na(v), mean(v, na.rm = TRUE)))
        coxph(Surv(time, event) ~ cbind(filled, is.na(x)), d)
    }}""",
    "coef(result)",
)
PEERS = {"R": BY_HAND, "survival": printed_survival(by_hand, lambda fit: fit.coefficients)}
ROWS = [Row("Cox 100,000 × 20, imputed", sample, {"coxph": OURS}, PEERS)]
