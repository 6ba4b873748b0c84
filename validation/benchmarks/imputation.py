"""A Cox fit to a table with missing cells, and its summary. R fills in the means and adds the flags by hand."""

import numpy as np

import survform as sf
from validation.benchmarks.contenders import Row, printed, printed_r
from validation.benchmarks.samples import cohort, names

COLUMNS = names(20)


def sample(seed):
    d = cohort(100_000, len(COLUMNS), seed)
    d[COLUMNS] = d[COLUMNS].mask(np.random.default_rng(seed).random(d[COLUMNS].shape) < 0.05)
    return d


OURS = printed(lambda d: sf.coxph("Surv(time, event) ~ .", d, missing="impute"), lambda fit: fit.params)
BY_HAND = printed_r(
    f"""{{
        x <- as.matrix(d[1:{len(COLUMNS)}])
        filled <- apply(x, 2, function(v) replace(v, is.na(v), mean(v, na.rm = TRUE)))
        coxph(Surv(time, event) ~ cbind(filled, is.na(x)), d)
    }}""",
    "coef(result)",
)
ROWS = [Row("Cox 100,000 × 20, imputed", sample, {"coxph": OURS}, {"R": BY_HAND})]
