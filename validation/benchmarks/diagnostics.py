"""What follows a Cox fit: residuals, tests and predictions."""

from functools import partial

import lifelines
import lifelines.statistics
import numpy as np
import survival.r_api as rust

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.samples import cohort, formula

N, TEXT = 100_000, formula(10)
TIMES = np.arange(100.0, 2001, 100)


def after_cox(name, ours, answer, r, r_answer, theirs, their_answer):
    """Work on a Cox fit of 100,000 × 10. Our fit is made anew from its record each time, to drop its caches."""

    def run(state):
        fit, d = state
        return ours(type(fit)(fit.model, fit._record), d)

    return Row(
        name,
        partial(cohort, N, 10),
        {"coxph": Python(run, answer, lambda d: (sf.coxph(TEXT, d), d))},
        {
            "R": R(r, r_answer, f"fit <- coxph({TEXT}, d, model = TRUE)"),
            "survival": Python(lambda s: theirs(*s), their_answer, lambda d: (rust.coxph(TEXT, data=d), d)),
        },
    )


def head(values):
    return np.asarray(getattr(values, "values", values))[:20, 0]


def residuals(kind):
    return after_cox(
        f"Cox {kind} residuals, 100,000 × 10",
        lambda fit, d: fit.residuals(kind),
        lambda found: np.abs(found.to_numpy()).sum(axis=0),
        f'resid(fit, "{kind}")',
        "colSums(abs(result))",
        lambda fit, d: rust.residuals(fit, type=kind),
        lambda found: np.abs(getattr(found, "values", found)).sum(axis=0),
    )


ROWS = [
    *map(residuals, ("score", "dfbeta", "schoenfeld")),
    after_cox(
        "zph, 100,000 × 10",
        lambda fit, d: fit.zph().table,
        lambda table: table["chisq"],
        "cox.zph(fit)",
        "result$table[, 1]",
        lambda fit, d: rust.cox_zph(fit),
        lambda test: [row["chisq"] for row in test.table],
    ),
    after_cox(
        "Cox anova, 100,000 × 10",
        lambda fit, d: fit.anova(),
        lambda table: table["loglik"],
        "anova(fit)",
        "result$loglik",
        lambda fit, d: rust.anova(fit),
        lambda table: [row.loglik for row in table.rows],
    ),
    after_cox(
        "Cox linear predictors with errors, 100,000 rows",
        lambda fit, d: fit.predict(d, se_fit=True),
        lambda found: found["se"][:20],
        "predict(fit, d, se.fit = TRUE)",
        "result$se.fit[1:20]",
        lambda fit, d: rust.predict(fit, d, se_fit=True),
        lambda found: found.se_fit[:20],
    ),
    after_cox(
        "Cox curves with bands, 1,000 rows at 3,650 times",
        lambda fit, d: (curves := fit.survfit(d[:1000]), curves.lower),
        lambda found: found[0].lower[:20],
        "survfit(fit, d[1:1000, ])",
        "result$lower[1:20, 1]",
        lambda fit, d: rust.survfit(fit, newdata=d[:1000]),
        lambda curves: head(curves.lower),
    ),
    after_cox(
        "Cox medians, 10,000 rows",
        lambda fit, d: fit.predict_median(d[:10_000]),
        lambda found: np.nanmean(found),
        "quantile(survfit(fit, d[1:10000, ], se.fit = FALSE), 0.5)",
        "mean(result, na.rm = TRUE)",
        lambda fit, d: rust.quantile_survfit(rust.survfit(fit, newdata=d[:10_000], se_fit=False), [0.5]),
        lambda found: np.nanmean(np.array(found.quantile, dtype=float)),
    ),
    Row(
        "Cox survival, 100,000 rows at 20 times",
        partial(cohort, N, 10),
        {
            "coxph": Python(
                lambda s: s[0].predict_survival(s[1], TIMES), head, lambda d: (sf.coxph(TEXT, d), d)
            )
        },
        {
            "lifelines": Python(
                lambda s: s[0].predict_survival_function(s[1], TIMES),
                lambda found: head(found.T),
                lambda d: (lifelines.CoxPHFitter().fit(d, "time", "event"), d),
            )
        },
    ),
]
