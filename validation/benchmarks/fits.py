"""Fitting: Cox, MTLR, neural MTLR, survreg, Fine-Gray and msm."""

from functools import partial

import lifelines
import numpy as np
import survival.r_api as rust
from sksurv.linear_model import CoxPHSurvivalAnalysis
from statsmodels.duration.hazard_regression import PHReg

import survform as sf
from survform.sklearn import CoxPHEstimator, MTLREstimator, NeuralMTLREstimator
from validation.benchmarks.contenders import Python, R, Row, Script, printed, printed_r, printed_survival
from validation.benchmarks.samples import cohort, dummies, formula, names, structured
from validation.peers import pycox_mtlr


def with_concordance(fit):
    return fit if fit.concordance.estimate > 0 else None


def params(fit):
    return fit.params


def matrix_and_response(p, d):
    return d[names(p)], structured(d)


def _cox_class(xy):
    return sf.CoxPH(sf.Surv(xy[1]["time"], xy[1]["event"]), xy[0]).fit()


def _cox_estimator(xy):
    return CoxPHEstimator().fit(*xy).result_


def cox(name, n, p, *, interfaces=False, slow_peers=False, **shape):
    late = shape.get("late")
    text = formula(p, response="start, time, event" if late else "time, event")

    def lifelines_fit(d):
        return lifelines.CoxPHFitter().fit(dummies(d), "time", "event", entry_col="start" if late else None)

    def first(fit):
        return np.asarray(fit)[:4]

    ours = {"coxph": printed(partial(sf.coxph, text), lambda fit: first(fit.params))}
    peers = {
        "R": printed_r(f"coxph({text}, d)", "head(coef(result), 4)"),
        "survival": printed_survival(lambda d: rust.coxph(text, data=d), lambda fit: first(fit.coefficients)),
    }
    if shape.get("daily", True) and not late:
        peers["lifelines"] = printed(
            lifelines_fit,
            lambda fit: first(fit.params_),
            lambda fit: (str(fit.summary), fit.concordance_index_),
        )
    if interfaces:
        for interface, fit in (("CoxPH", _cox_class), ("CoxPHEstimator", _cox_estimator)):
            ours[interface] = printed(
                fit, lambda fit: first(fit.params), setup=partial(matrix_and_response, p)
            )
    if slow_peers:
        peers["scikit-survival"] = Python(
            lambda d: CoxPHSurvivalAnalysis(ties="efron").fit(d[names(p)], structured(d)),
            lambda fit: first(fit.coef_),
        )
        peers["statsmodels"] = Python(
            lambda d: PHReg(d["time"], d[names(p)], d["event"], ties="efron").fit(),
            lambda fit: first(fit.params),
        )
    return Row(name, partial(cohort, n, p, **shape), ours, peers)


def survreg(name, n, p, dist="weibull", summary=True):
    text = formula(p)
    ours, theirs, in_r = (printed, printed_survival, printed_r) if summary else (Python, Python, R)
    peers = {
        "R": in_r(f'survreg({text}, d, dist = "{dist}")', "coef(result)"),
        "survival": theirs(lambda d: rust.survreg(text, data=d, dist=dist), lambda fit: fit.coefficients),
    }
    fit = ours(lambda d: sf.survreg(text, d, dist=dist), lambda fit: fit.params.iloc[: p + 1])
    return Row(name, partial(cohort, n, p), {"survreg": fit}, peers)


def cox_variant(name, n, p, text, *, r_options="", options=(), **shape):
    options = dict(options)
    return Row(
        name,
        partial(cohort, n, p, **shape),
        {"coxph": printed(lambda d: sf.coxph(text, d, **options), lambda fit: fit.bse)},
        {
            "R": printed_r(f"coxph({text}, d{r_options})", "sqrt(diag(result$var))"),
            "survival": printed_survival(
                lambda d: rust.coxph(text, data=d, **options), lambda fit: np.sqrt(np.diag(fit.var))
            ),
        },
    )


def mtlr(name, n, p, *, interfaces=False, **shape):
    text = formula(p)

    def ranking(fit):
        return fit.concordance.estimate

    ours = {"mtlr": printed(lambda d: sf.mtlr(text, d), ranking)}
    if interfaces:
        ours["MTLR"] = printed(lambda d: sf.MTLR(sf.Surv(d["time"], d["event"]), d[names(p)]).fit(), ranking)
        ours["MTLREstimator"] = printed(
            lambda d: MTLREstimator().fit(d[names(p)], structured(d)).result_, ranking
        )
        ours['mtlr(preset="r")'] = printed(lambda d: sf.mtlr(text, d, preset="r"), ranking)
    index = "c(result$x %*% colSums(result$weight_matrix[, -1]))"
    answer = f"concordance(Surv(time, event) ~ {index}, na.omit(d), reverse = TRUE)$concordance"
    # The two programs' defaults are different models, so the answer is the concordance.
    return Row(
        name,
        partial(cohort, n, p, **shape),
        ours,
        {"R": R(f"MTLR::mtlr({text}, d)", answer)},
        tolerance=0.02,
    )


def nmtlr(name, n, first=False, imported=True):
    p, text = 20, formula(20)

    def sample(seed):
        return cohort(n + 10_000, p, seed)

    def split(library, data):
        if imported:
            __import__(library)
        return data[:n], data[n:]

    def score(result):
        risk, test = result
        return sf.metrics.concordance(sf.Surv(test["time"], test["event"]), risk(test)).estimate

    def shown(fit):
        str(getattr(fit, "result_", fit))
        return fit

    def ours(fit):
        return Python(
            lambda d: (shown(fit(d[0])).predict_risk, d[1]),
            score,
            partial(split, "survform.neural.compiled"),
            first,
        )

    def pycox(d):
        predict = pycox_mtlr(d[0][names(p)], d[0]["time"], d[0]["event"])
        return lambda test: predict(test[names(p)], np.array([1.0]))[0], d[1]

    interfaces = {"nmtlr": ours(partial(sf.nmtlr, text))}
    if n <= 10_000 and not first:
        interfaces["NeuralMTLR"] = ours(
            lambda d: sf.NeuralMTLR(sf.Surv(d["time"], d["event"]), d[names(p)]).fit()
        )
        interfaces["NeuralMTLREstimator"] = Python(
            lambda d: (shown(NeuralMTLREstimator().fit(d[0][names(p)], structured(d[0]))), d[1]),
            lambda result: score((lambda test: result[0].predict(test[names(p)]), result[1])),
            partial(split, "survform.neural.compiled"),
        )
    peers = {"pycox": Python(pycox, score, partial(split, "pycox.models"), first)}
    # The answer is the concordance on 10,000 new rows.
    return Row(name, sample, interfaces, peers, tolerance=0.02)


def competing(n, seed):
    data = cohort(n, 5, seed)
    return data.assign(cause=(data["event"] * (1 + (np.arange(n) % 3 == 0))).astype("category"))


def visits(seed):
    rates = [[-0.45, 0.35, 0.1], [0.25, -0.65, 0.4], [0, 0, 0]]
    return sf.simulate.markov(2000, generator=rates, coef={(1, 2): [0.5]}, visits=range(8), seed=seed)


def series(seed):
    step = sf.simulate.transition_matrix([[-0.3, 0.3], [0.15, -0.15]], 1)
    return sf.simulate.hidden_markov(1000, transition=step, means=[0, 2], sds=[1, 0.6], seed=seed)


_MSM_CONTROL = 'method = "BFGS", control = list(fnscale = nrow(d), maxit = 1000)'
_LUNG = "Surv(time, status) ~ age + sex + ph.ecog"
_CRR = formula(5, response="time, cause")


def lung(seed):
    return sf.datasets.load("lung").sample(frac=1, replace=True, random_state=seed)


def small(name, summary):
    ours, theirs, in_r = (printed, printed_survival, printed_r) if summary else (Python, Python, R)
    peers = {
        "R": in_r(f"coxph({_LUNG}, d)", "coef(result)"),
        "survival": theirs(lambda d: rust.coxph(_LUNG, data=d), lambda fit: fit.coefficients),
    }
    return Row(name, lung, {"coxph": ours(lambda d: with_concordance(sf.coxph(_LUNG, d)), params)}, peers)


ROWS = [
    cox("Cox 1,000,000 × 20, daily times", 1_000_000, 20, interfaces=True),
    cox("Cox 1,000,000 × 20, no ties", 1_000_000, 20, daily=False),
    cox("Cox 500,000 × 20, start-stop", 500_000, 20, late=True),
    cox("Cox 100,000 × 20", 100_000, 20, interfaces=True, slow_peers=True),
    cox("Cox 100,000 × 20, factors and missing values", 100_000, 20, messy=True),
    cox("Cox 20,000 × 200", 20_000, 200),
    cox("Cox 3,000 × 10", 3_000, 10, slow_peers=True),
    small("Cox 228 × 3", summary=True),
    small("Cox 228 × 3, without the summary", summary=False),
    Row(
        "A whole script: import, read a CSV, fit, print",
        lung,
        {
            "coxph": Script(
                "Python",
                f"import pandas as pd, survform as sf; print(sf.coxph({_LUNG!r}, pd.read_csv('data.csv')).summary())",
                "age",
            )
        },
        {"R": Script("R", f"library(survival); summary(coxph({_LUNG}, read.csv('data.csv')))", "age")},
    ),
    cox_variant(
        "Cox 100,000 × 20, robust variance", 100_000, 20, formula(20, " + cluster(group)"), groups=20_000
    ),
    cox_variant(
        "Cox 1,000,000 × 20, no ties, robust variance",
        1_000_000,
        20,
        formula(20, " + cluster(group)"),
        groups=200_000,
        daily=False,
    ),
    cox_variant(
        "Cox 500,000 × 10, 100,000 strata", 500_000, 10, formula(10, " + strata(group)"), groups=100_000
    ),
    cox_variant(
        "Cox 100,000 × 5, exact ties in 20,000 matched sets",
        100_000,
        5,
        formula(5, " + strata(group)", "time - time + 1, event"),
        r_options=', ties = "exact"',
        options={"ties": "exact"},
        groups=20_000,
    ),
    cox_variant(
        "Cox 2,000 × 5, tt()",
        2_000,
        5,
        formula(5, " + tt(x1)"),
        r_options=", tt = function(x, t, ...) x * log(t)",
        options={"tt": lambda x, t, *_, **__: np.asarray(x) * np.log(t)},
    ),
    mtlr("MTLR 2,000 × 10", 2_000, 10),
    mtlr("MTLR 10,000 × 20", 10_000, 20, interfaces=True),
    mtlr("MTLR 10,000 × 20, factors and missing values", 10_000, 20, messy=True),
    Row(
        'MTLR 2,000 × 10, C1="cv" on R\'s grid',
        partial(cohort, 2_000, 10),
        {
            "mtlr": printed(
                lambda d: sf.mtlr(formula(10), d, C1="cv", preset="r"),
                lambda fit: np.log10(fit._record.C1) + 10,
            )
        },
        {"R": R(f"MTLR::mtlr_cv({formula(10)}, d, verbose = FALSE)", "log10(result$best_C1) + 10")},
        tolerance=0.15,  # The folds differ, so a neighbouring penalty may win.
    ),
    nmtlr("N-MTLR 10,000 × 20, repeated", 10_000),
    nmtlr("N-MTLR 200,000 × 20, repeated", 200_000),
    nmtlr("N-MTLR 10,000 × 20, first fit after the imports", 10_000, first=True),
    nmtlr("N-MTLR 10,000 × 20, first fit with the imports", 10_000, first=True, imported=False),
    survreg("survreg 100,000 × 20", 100_000, 20),
    survreg("survreg 1,000,000 × 5, log-normal", 1_000_000, 5, "lognormal"),
    survreg("survreg 228 × 3", 228, 3),
    survreg("survreg 228 × 3, without the summary", 228, 3, summary=False),
    Row(
        "Fine-Gray 3,000 × 5",
        partial(competing, 3_000),
        {"crr": printed(partial(sf.crr, _CRR), params)},
        {
            "R": printed_r(
                f"""coxph({formula(5, response="fgstart, fgstop, fgstatus")}, weights = fgwt, cluster = id,
                          finegray(Surv(time, cause) ~ ., cbind(d, id = seq_len(nrow(d)))))""",
                "coef(result)",
            )
        },
    ),
    Row(
        "msm, panel visits of 2,000 subjects",
        visits,
        {
            "msm": printed(
                lambda d: sf.msm(
                    "state ~ time",
                    d,
                    subject="id",
                    qmatrix=[[0, 1, 1], [1, 0, 1], [0, 0, 0]],
                    covariates="~ x1",
                ),
                lambda fit: fit.llf,
            )
        },
        {
            "R": R(
                f"""fit <- msm::msm(state ~ time, id, d, rbind(c(0, 1, 1), c(1, 0, 1), 0), gen.inits = TRUE,
                             covariates = ~ x1, {_MSM_CONTROL})
                capture.output(print(fit)); fit""",
                "-result$minus2loglik / 2",
            )
        },
        tolerance=1e-6,
    ),
    Row(
        "msm, hidden states of 1,000 subjects",
        series,
        {
            "msm": printed(
                lambda d: sf.msm(
                    "y ~ time", d, subject="id", qmatrix=[[0, 1], [1, 0]], emissions=[(0, 1), (3, 1)]
                ),
                lambda fit: fit.llf,
            )
        },
        {
            "R": R(
                f"""fit <- msm::msm(y ~ time, id, d, rbind(c(0, 1), c(1, 0)),
                             hmodel = list(msm::hmmNorm(0, 1), msm::hmmNorm(3, 1)), {_MSM_CONTROL})
                capture.output(print(fit)); fit""",
                "-result$minus2loglik / 2",
            )
        },
        tolerance=1e-6,
    ),
]
