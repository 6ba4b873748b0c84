"""Penalised splines and ridges, with the summary. The answers are log-likelihoods, as R's searches stop loosely."""

from functools import partial

import survival.r_api as rust

import survform as sf
from validation.benchmarks.contenders import Row, printed, printed_r, printed_survival
from validation.benchmarks.samples import cohort, names

SPLINES = "Surv(time, event) ~ pspline(x1) + pspline(x2) + x3 + x4 + x5"


def row(name, n, p, function, text, in_r=None, **shape):
    ours = printed(lambda d: getattr(sf, function)(text, d), lambda fit: fit.llf)
    setup = f"d$genes <- as.matrix(d[1:{p}])" if in_r else ""
    peers = {"R": printed_r(f"{function}({in_r or text}, d)", "result$loglik[2]", setup)}
    peers["survival"] = printed_survival(
        lambda d: getattr(rust, function)(text, data=d), lambda fit: fit.loglik[1], penalised=True
    )
    return Row(name, partial(cohort, n, p, **shape), {function: ours}, peers)


ROWS = [
    row("Two pspline terms, 100,000 rows", 100_000, 5, "coxph", SPLINES),
    row("Two pspline terms, 300 rows", 300, 5, "coxph", SPLINES),
    row("Two pspline terms in survreg, 100,000 rows", 100_000, 5, "survreg", SPLINES),
    row("pspline by AIC, 20,000 rows", 20_000, 5, "coxph", "Surv(time, event) ~ pspline(x1, df = 0) + x2"),
    row(
        "ridge of 400 columns, 200 rows",
        200,
        400,
        "coxph",
        f"Surv(time, event) ~ ridge({', '.join(names(400))}, df = 20)",
        in_r="Surv(time, event) ~ ridge(genes, df = 20)",
    ),
]
