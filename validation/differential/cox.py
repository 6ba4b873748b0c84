"""Random Cox fits, with everything that is derived from one."""

import numpy as np

import survform as sf
from validation.differential.cox_by_definition import DIFFERENCES
from validation.differential.draws import Draw
from validation.differential.trial import DEVIANCE, Reading, Trial, r_options

UNITS = "Tests do not depend on the columns' units"
TIGHT = "eps = 1e-13, toler.chol = 1e-12, iter.max = 200"

# A stratum whose rows are all dropped makes R's cox.zph read past its arrays, so R is not shown one.
# Where R's iterations overflow, its starting fit stands in, and the definition judges ours.
BEFORE = """start <- coxph(%s, model = TRUE, iter.max = 0); used <- rownames(start$model)
    d$s[!rownames(d) %%in%% used] <- NA"""

AFTER = """class(fit) <- "coxph"; x <- model.matrix(fit); y <- fit$y; n <- nrow(y); known <- !is.na(coef(fit))
    w <- if (is.null(fit$weights)) rep(1, n) else fit$weights
    o <- if (is.null(model.offset(fit$model))) rep(0, n) else model.offset(fit$model)
    s <- if (is.null(fit$model[["strata(s)"]])) rep(1, n) else as.integer(fit$model[["strata(s)"]])
    k <- if (is.null(fit$model[["(cluster)"]])) seq_len(n) else fit$model[["(cluster)"]]
    fit"""

# Round-off leaves a lone coefficient of zero at 0 or ±1e-16, and its sign alone then ranks the rows.
SIGNED = """if (ncol(x) == 1 && all(abs(fit$linear.predictors) < 1e-13)) {
    fit$linear.predictors <- %s x[, 1]; with(concordance(fit), unname(c(concordance, sqrt(var)))) }"""


def _as_sampled(fit) -> float:
    """R's error of the concordance reads whole weights as sampling weights."""
    counted = fit.model._frame.sampling.copies is not None
    return float(np.linalg.norm(fit.concordance.influence)) if counted else fit.concordance.se


FIT = {
    "names": Reading("names(coef(fit))", lambda fit: list(fit.params.index)),
    "counts": Reading("c(fit$n, fit$nevent)", lambda fit: [fit.nobs, fit.nevents]),
    "converged": Reading("TRUE", lambda fit: fit.converged),
    "null": Reading("fit$loglik[1]", lambda fit: fit.llnull),
    "loglik": Reading("fit$loglik[2]", lambda fit: fit.llf),
    "coef": Reading(
        "coef(fit) * apply(x, 2, sd)", lambda fit: fit.params * fit.model._likelihood.exog.std(0, ddof=1)
    ),
    "se": Reading("rbind(ifelse(known, sqrt(diag(fit$var)), NA))", lambda fit: [fit.bse]),
    "score test": Reading("unname(fit$score)", lambda fit: fit.tests.chisq["Score"]),
    "wald": Reading(
        "unname(fit$wald.test)",
        lambda fit: fit.tests.chisq["Wald"],
        {
            UNITS: """z <- (coef(fit) / sqrt(diag(fit$var)))[known]
            e <- eigen(cov2cor(fit$var[known, known, drop = FALSE]))
            sum((crossprod(e$vectors, z)^2 / e$values)[e$values > 1e-10])"""
        },
    ),
    "robust score": Reading("c(numeric(), fit$rscore)", lambda fit: fit.tests.chisq.to_numpy()[3:]),
    "concordance": Reading(
        'unname(fit$concordance[c("concordance", "std")])',
        lambda fit: [fit.concordance.estimate, _as_sampled(fit)],
        {
            "Equal covariates have equal risks": """fit$linear.predictors <- round(fit$linear.predictors, 10)
            with(concordance(fit), unname(c(concordance, sqrt(var))))""",
            "A coefficient of zero has either sign (+)": SIGNED % "+",
            "A coefficient of zero has either sign (-)": SIGNED % "-",
        },
    ),
    "overflowed": Reading("identical(fit$call, start$call)"),
    "beta": Reading("coef(fit)"),
    "x": Reading("x"),
    "rows": Reading("cbind(if (ncol(y) == 3) y[, 1] else -Inf, y[, ncol(y) - 1], y[, ncol(y)], s, w, o, k)"),
    "new": Reading("match(rownames(new), rownames(x)) - 1"),
    "means": Reading("fit$means"),
    "assign": Reading('attr(x, "assign")'),
}


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed)
    # On start-stop rows R lists every subset of the risk set, which takes hours on heavy ties.
    slow = draw.late and "tied" in draw.features and "tiny" not in draw.features
    exact = draw.flip(0.1) and not draw.weights and draw.n < 40 and not slow
    options = {"ties": "exact" if exact else draw.pick(["efron", "efron", "breslow"]), **draw.weights}
    formula = f"{draw.response} ~ {draw.side()}{draw.strata()}"
    offset = draw.flip(0.15)
    if not exact and draw.flip(0.25):
        options["cluster"] = "k"
    elif draw.weights and (draw.late or draw.flip(0.3)):
        options["robust"] = False
    if draw.flip(0.1) and "tiny" not in draw.features:
        options["subset"] = "u > 0.4"
    d = draw.data
    new = d.dropna().query("u > 0.4").head(2)
    robust = "cluster" in options or ("robust" not in options and bool(draw.weights) and (d.w % 1).any())
    # R's robust score test forgets the offset, and the definition is too slow to stand in on many rows.
    formula += " + offset(o)" * (offset and not (robust and draw.large))
    readings = dict(FIT)
    if not exact:
        zph = _zph(draw.pick(["km", "rank", "identity", "log"]))
        # R's test ignores clusters and the meaning of weights; validation/cases/robust_tests.py has those.
        readings |= _residuals() | (zph if not robust and not draw.weights else {"g": zph["g"]})
        readings |= _predictions(new) if len(new) else {}
        readings |= {} if robust else _nested()
    arguments = f"{formula}, d{r_options(options)}"
    return Trial(
        f"coxph({formula}{r_options(options)}); {', '.join(draw.features)}",
        {"d": d, "new": new, "unit": draw.unit},
        f"""{BEFORE % arguments}
            fit <- tryCatch(coxph({arguments}, model = TRUE, {TIGHT}), error = function(e) start)
            {AFTER}""",
        # R has no other robust variance; ours are held to their definitions in the recorded cases and the tests.
        lambda: sf.coxph(formula, d, **options).plain_sandwich(),
        readings,
        {} if draw.large else DIFFERENCES,
    )


def _residuals() -> dict[str, Reading]:
    readings = {
        kind: Reading(
            f'matrix(resid(fit, "{kind}"), ncol = {1 if kind == "martingale" else "ncol(x)"})',
            lambda fit, kind=kind: np.column_stack([fit.residuals(kind)]),
        )
        for kind in ("martingale", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas")
    }
    blanked = f"values <- {readings['scaledsch'].r}; values[, !known] <- NA; values"
    readings["scaledsch"] = readings["scaledsch"]._replace(
        otherwise={"An aliased column is NaN, not 0": blanked}
    )
    return readings | {"deviance": DEVIANCE}


def _zph(transform: str) -> dict[str, Reading]:
    table = f'cox.zph(fit, "{transform}")$table[, 1:2]'
    rescaled = f"""d <- transform(d, x = x / sd(x, na.rm = TRUE), entry = entry / unit, time = time / unit)
        fit <- eval(`[[<-`(fit$call, "formula", as.formula(deparse1(formula(fit))))); {table}"""
    scales = {
        "km": "km <- survfit(y ~ 1); 1 - c(1, km$surv)[findInterval(t, km$time, left.open = TRUE) + 1]",
        "rank": "rank(t)",
        "identity": "t",
        "log": "log(t)",
    }
    return {
        "zph": Reading(table, lambda fit: fit.zph(transform).table[["chisq", "df"]], {UNITS: rescaled}),
        "g": Reading(f"t <- y[, ncol(y) - 1]; unique(cbind(t, {{{scales[transform]}}}))"),
    }


def _nested() -> dict[str, Reading]:
    in_turn = f"""c(fit$loglik[1], sapply(seq_along(fit$assign), function(j) {{
        m <- x[, unlist(fit$assign[1:j]), drop = FALSE]
        coxph(y ~ m + strata(s) + offset(o), weights = w, ties = fit$method, robust = FALSE, {TIGHT})$loglik[2]
        }}))"""
    otherwise = {"anova keeps the weights and strata": in_turn}
    return {"anova": Reading("anova(fit)$loglik", lambda fit: fit.anova().loglik, otherwise)}


def _predictions(new) -> dict[str, Reading]:
    readings = {}
    for kind in ("lp", "risk", "terms"):
        # R's error of the risk is not the delta method's, so it is taken from that of the linear predictor.
        error = "p * predict(fit, new, se.fit = TRUE)$se.fit" if kind == "risk" else "both$se.fit"
        both = f'both <- predict(fit, new, "{kind}", se.fit = TRUE); p <- %s; unname(cbind(p, {error}))'
        alone = both % f'predict(fit, new, "{kind}")'
        readings[kind] = Reading(
            both % "both$fit",
            lambda fit, kind=kind: fit.predict(new, kind, se_fit=True),
            {"Asking for an error does not move a prediction with an offset": alone},
        )
    return readings | {
        "expected": Reading(
            'unname(predict(fit, type = "expected"))', lambda fit: fit.predict(type="expected")
        ),
        "baseline": Reading(
            'unname(as.matrix(basehaz(fit)[c("time", "hazard")]))',
            lambda fit: fit.baseline()[["time", "cumhaz"]],
        ),
        "curve": Reading(
            "with(unclass(survfit(fit, new[1, ])), unname(cbind(time, n.risk, cumhaz, std.chaz)))",
            lambda fit: fit.survfit(new[:1]).to_frame()[["time", "n_risk", "cumhaz", "cumhaz_se"]],
        ),
        "median": Reading(
            "c(unname(quantile(survfit(fit, new[1, ]), 0.5, conf.int = FALSE)))",
            lambda fit: fit.predict_median(new[:1]),
        ),
    }
