"""What follows a fit, and the work that needs none: diagnostics, curves, metrics, reshaping and simulation."""

from functools import partial

import gen_surv
import lifelines
import lifelines.statistics
import numpy as np
import survival.r_api as rust
from sksurv import metrics, nonparametric
from statsmodels.duration import survfunc

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.fits import competing
from validation.benchmarks.samples import cohort, formula, structured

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


def scored(seed):
    """Rows with a risk score and survival at 20 times, as columns."""
    data = cohort(N, 10, seed)
    fit = sf.coxph(TEXT, data)
    survival = fit.predict_survival(data, TIMES).rename(columns=lambda time: f"s{time:.0f}")
    return data[["time", "event"]].assign(risk=fit.predict_risk(data)).join(survival)


def arrays(d):
    return sf.Surv(d["time"], d["event"]), structured(d), d["risk"].to_numpy(), d.iloc[:, 3:].to_numpy()


def metric(name, ours, peers, tolerance=1e-3):
    return Row(
        name, scored, {"metrics": Python(lambda s: ours(*s), setup=arrays)}, peers, tolerance=tolerance
    )


def concordance(name, timewt, **more):
    def ours(y, _, risk, __):
        found = sf.metrics.concordance(y, risk, timewt=timewt)
        return found.estimate, found.se

    call = {"timewt": timewt, "reverse": True}
    peers = {
        "R": R(
            f'concordance(Surv(time, event) ~ risk, d, reverse = TRUE, timewt = "{timewt}")',
            "result$concordance, sqrt(result$var)",
        ),
        "survival": Python(
            lambda d: rust.concordance("Surv(time, event) ~ risk", data=d, **call),
            lambda found: [found.concordance, found.std],
        ),
    }
    return metric(name, ours, peers | more)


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


def records(seed):
    """Five measurements for each of 20,000 subjects."""
    data = cohort(N, 1, seed).assign(id=np.arange(N) // 5)
    data["time"] = data.groupby("id")["time"].transform("first")
    return data.assign(day=data["time"] * (np.arange(N) % 5) / 5)


def merged(d):
    people = d[["id", "time", "event"]][::5]
    return sf.tmerge(sf.tmerge(people, people, death="event(time, event)"), d, level="tdc(day, x1)")


def merged_by_survival(d):
    people = d[["id", "time", "event"]][::5]
    rows = rust.tmerge(people, people, "id", death=rust.event("time", "event"))
    return rust.tmerge(rows, d, "id", level=rust.tdc("day", "x1"))


def simulator(name, ours, theirs):
    """gen_surv's models differ from ours in their details, so only the subjects are counted."""
    made = {"simulate": Python(lambda seed: ours(N, cens_par=5, seed=seed), lambda _: N)}
    return Row(
        f"simulate.{name}, 100,000",
        int,
        made,
        {"gen_surv": Python(lambda seed: theirs(seed=seed), lambda _: N)},
    )


_CAUSES = [[0.5, 0], [-0.3, 0.4]]
_RATES = [[-0.3, 0.2, 0.1], [0, -0.4, 0.4], [0, 0, 0]]
_STEPS = [[0.8, 0.15, 0.05], [0, 0.7, 0.3], [0, 0, 1]]
_CUTS = [365, 730, 1460]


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
    concordance("Harrell's C with its error, 100,000", "n"),
    concordance("Uno's C with its error, 100,000", "n/G2"),
    metric(
        "Brier score, 100,000 at 20 times",
        lambda y, _, __, survival: sf.metrics.brier_score(y, survival, TIMES),
        {"scikit-survival": Python(lambda s: metrics.brier_score(s[1], s[1], s[3], TIMES)[1], setup=arrays)},
        2e-3,
    ),
    metric(
        "AUC, 100,000 at 20 times",
        lambda y, _, risk, __: sf.metrics.auc(y, risk, TIMES),
        {
            "scikit-survival": Python(
                lambda s: metrics.cumulative_dynamic_auc(
                    s[1], s[1][s[1]["time"] < 3650], s[2][s[1]["time"] < 3650], TIMES
                )[0],
                setup=arrays,
            )
        },
    ),
    kaplan_meier("Kaplan-Meier 100,000, daily times", N),
    kaplan_meier("Kaplan-Meier 100,000, no ties", N, daily=False),
    kaplan_meier("Kaplan-Meier 1,000,000, daily times", 10**6),
    kaplan_meier("Kaplan-Meier 1,000,000, no ties", 10**6, daily=False),
    log_rank(),
    aalen_johansen("100,000", partial(competing, N)),
    aalen_johansen("50,000, 50 causes, no ties", fifty_causes),
    Row(
        "survsplit 100,000 × 10",
        partial(cohort, N, 10),
        {"survsplit": Python(lambda d: sf.survsplit(TEXT, d, _CUTS), lambda rows: rows["tstart"].sum())},
        {
            "R": R(f"survSplit({TEXT}, d, cut = c{tuple(_CUTS)})", "sum(result$tstart)"),
            "survival": Python(
                lambda d: rust.survSplit(TEXT, d, cut=_CUTS), lambda rows: sum(rows["tstart"])
            ),
        },
    ),
    Row(
        "tmerge of 100,000 measurements",
        records,
        {"tmerge": Python(merged, lambda rows: rows["tstart"].sum())},
        {
            "R": R(
                """people <- d[seq(1, nrow(d), 5), c("id", "time", "event")]
                tmerge(tmerge(people, people, id, death = event(time, event)), d, id, level = tdc(day, x1))""",
                "sum(result$tstart)",
            ),
            "survival": Python(merged_by_survival, lambda rows: sum(rows["tstart"])),
        },
    ),
    simulator(
        "cox", partial(sf.simulate.cox, coef=[0.5]), partial(gen_surv.gen_cphm, N, "uniform", 5, 0.5, 1)
    ),
    simulator(
        "aft",
        partial(sf.simulate.aft, coef=[0.5, -0.3]),
        partial(gen_surv.gen_aft_log_normal, N, [0.5, -0.3], 1, "uniform", 5),
    ),
    simulator(
        "competing_risks",
        partial(sf.simulate.competing_risks, coef=_CAUSES, rho=[1, 1.5]),
        partial(gen_surv.gen_competing_risks_weibull, N, 2, [1, 1.5], [1, 1], _CAUSES, cens_par=5),
    ),
    simulator(
        "time_dependent",
        partial(sf.simulate.time_dependent, coef=[0.5, 0.7], breaks=[1]),
        partial(gen_surv.gen_tdcm, N, "exponential", 0.5, [1, 1], "uniform", 5, [0.5, 0.7], 1),
    ),
    simulator(
        "markov",
        partial(sf.simulate.markov, generator=_RATES, coef={(1, 2): [0.1], (1, 3): [0.2], (2, 3): [0.3]}),
        partial(gen_surv.gen_cmm, N, "uniform", 5, [0.1, 0.2, 0.3], 1, [0.2, 1, 0.1, 1, 0.4, 1]),
    ),
    simulator(
        "hidden_markov",
        partial(sf.simulate.hidden_markov, transition=_STEPS, means=[0, 2, 4], sds=1, steps=3),
        partial(gen_surv.gen_thmm, N, "uniform", 5, [0.1, 0.2, 0.3], 1, [0.2, 0.1, 0.4]),
    ),
]
