"""Kaplan-Meier and Aalen-Johansen curves, and the log-rank test."""

from functools import partial

import lifelines
import lifelines.statistics
import numpy as np
import survival.r_api as rust
from sksurv import nonparametric
from statsmodels.duration import survfunc

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.fits import competing
from validation.benchmarks.samples import cohort

N = 100_000


def like_r(name, n, p, function, text, answers, *, r_options="", options=(), **shape):
    """A call that R, PyPI's survival and survform all spell alike. ``answers`` are in that order."""
    options = dict(options)
    return Row(
        name,
        partial(cohort, n, p, **shape),
        {function: Python(lambda d: getattr(sf, function)(text, d, **options), answers[2])},
        {
            "R": R(f"{function}({text}, d{r_options})", answers[0]),
            "survival": Python(lambda d: getattr(rust, function)(text, data=d, **options), answers[1]),
        },
    )


def kaplan_meier(name, n, **shape):
    def mean(survival):
        return np.mean(np.unique(survival))

    answers = ("mean(unique(result$surv))", lambda fit: mean(fit.surv), lambda fit: mean(fit.survival))
    row = like_r(name, n, 1, "survfit", "Surv(time, event) ~ 1", answers, **shape)
    row.ours["survfit"] = Python(
        lambda d: (fit := sf.survfit("Surv(time, event) ~ 1", d), fit.std_err),
        lambda found: mean(found[0].survival),
    )
    row.peers["lifelines"] = Python(
        lambda d: lifelines.KaplanMeierFitter().fit(d["time"], d["event"]),
        lambda fit: mean(fit.survival_function_),
    )
    row.peers["scikit-survival"] = Python(
        lambda d: nonparametric.kaplan_meier_estimator(d["event"] == 1, d["time"], conf_type="log-log"),
        lambda found: mean(found[1]),
    )
    row.peers["statsmodels"] = Python(
        lambda d: survfunc.SurvfuncRight(d["time"], d["event"]), lambda fit: mean(fit.surv_prob)
    )
    return row


def log_rank():
    answers = ("result$chisq", lambda test: test.chisq, lambda test: test.statistic)
    row = like_r(
        "survdiff 1,000,000, 4 groups", 10**6, 1, "survdiff", "Surv(time, event) ~ group", answers, groups=4
    )
    row.peers["statsmodels"] = Python(lambda d: survfunc.survdiff(d["time"], d["event"], d["group"])[0])
    row.peers["lifelines"] = Python(
        lambda d: (
            lifelines.statistics.multivariate_logrank_test(d["time"], d["group"], d["event"]).test_statistic
        )
    )
    return row


def aalen_johansen(name, data):
    text = "Surv(time, cause) ~ 1"
    return Row(
        f"Aalen-Johansen with errors, {name}",
        data,
        {"survfit": Python(lambda d: sf.survfit(text, d).std_err, lambda errors: errors[1000, 1:])},
        {
            "statsmodels": Python(
                lambda d: survfunc.CumIncidenceRight(d["time"], d["cause"].cat.codes),
                lambda fit: [errors[1000] for errors in fit.cinc_se],
            ),
            "R": R(f"survfit({text}, d)", "result$std.err[1001, -1]"),
            "survival": Python(lambda d: rust.survfit(text, data=d), lambda fit: fit.std_err[1000][1:]),
        },
    )


def fifty_causes(seed):
    data = cohort(50_000, 1, seed, daily=False)
    return data.assign(cause=(data["event"] * (1 + data.index % 50)).astype("category"))


ROWS = [
    kaplan_meier("Kaplan-Meier 100,000, daily times", N),
    kaplan_meier("Kaplan-Meier 100,000, no ties", N, daily=False),
    kaplan_meier("Kaplan-Meier 1,000,000, daily times", 10**6),
    kaplan_meier("Kaplan-Meier 1,000,000, no ties", 10**6, daily=False),
    log_rank(),
    aalen_johansen("100,000", partial(competing, N)),
    aalen_johansen("50,000, 50 causes, no ties", fifty_causes),
]
