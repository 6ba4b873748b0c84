"""What follows from a Cox fit, with and without ties, weights, strata, clusters and start-stop rows."""

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case
from validation.cases.cox import TIGHT

RESIDUALS = ("martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas")
TRANSFORMS = ("km", "rank", "identity", "log")


def sample(seed, tied, n=30):
    rng = np.random.default_rng(seed)
    x, stop = rng.normal(size=n).round(2), rng.uniform(2, 12, n)
    stop = stop.round(0 if tied else 4)
    return pd.DataFrame(
        {
            "start": np.floor(stop * rng.uniform(0, 0.7, n)),
            "stop": stop,
            "event": (rng.random(n) < 0.75).astype(int),
            "x": x + 3,
            "z": rng.integers(0, 2, n),
            "g": rng.permutation(np.resize(["a", "b", "c"], n)),
            "s": np.arange(n) % 2,
            "w": rng.uniform(0.5, 2.5, n).round(2),
            "pair": np.arange(n) // 2,
        }
    )


def derived_case(seed, tied, late, ties, weighted, extra):
    formula = f"Surv({'start, ' * late}stop, event) ~ x + z + g{extra}"
    robust = weighted or "cluster" in extra
    data = sample(seed, tied)

    def python(d, new):
        fit = sf.coxph(formula, d, ties=ties, weights="w" if weighted else None)
        # R's bands take the baseline's rows as independent. Ours are held to their definition in the tests.
        fit = fit.plain_sandwich()
        found = {kind: fit.residuals(kind).to_numpy() for kind in RESIDUALS}
        curves = fit.survfit(new)
        for type in ("lp", "risk", "terms", "expected", "survival"):
            if late and type in ("expected", "survival"):
                found[type] = fit.predict(new, type).to_numpy()
            else:
                found[type] = fit.predict(new, type, se_fit=True).to_numpy()
        found |= {
            "lp_sample": fit.predict(reference="sample").to_numpy(),
            "fitted": fit.predict(type="expected").to_numpy(),
            "baseline": fit.baseline()[["time", "cumhaz"]].to_numpy(),
            "baseline_zero": fit.baseline(centered=False)["cumhaz"].to_numpy(),
            "curves": curves.to_frame()[
                ["time", "n_risk", "survival", "std_err", "lower", "upper"]
            ].to_numpy(),
            "median": curves.median()["median"].to_numpy(),
            "predict_median": fit.predict_median(new).to_numpy(),
            "predict_survival": fit.predict_survival(new, [3, 5.5, 8]).to_numpy(),
            "predict_rmst": fit.predict_rmst(new, 8.5).to_numpy(),
            "given": fit.survfit(new, given=4.5).table([6, 8])[["survival", "std_err"]].to_numpy(),
            "predict_given": fit.predict_survival(new, [6, 8], given=4.5).to_numpy(),
        }
        if not robust:
            test = fit.zph()
            found |= {f"zph_{name}": fit.zph(name).table for name in TRANSFORMS}
            found |= {"zph_columns": fit.zph(terms=False).table, "zph_x": test.x}
            # R lists tied events in an order of its own, so each column is sorted.
            found |= {"zph_y": np.sort(test.y.to_numpy(), axis=0), "zph_var": test.var.to_numpy()}
            found |= {"anova": fit.anova().to_numpy(), "drop1": fit.drop1().to_numpy()}
        return found

    r = f"""fit <- coxph({formula}, d, ties = "{ties}", {"weights = w, " * weighted}{TIGHT})
        out <- sapply(c{RESIDUALS}, function(kind) unname(resid(fit, kind)), simplify = FALSE)
        if ({str(not robust).upper()}) {{
        for (name in c{TRANSFORMS}) out[[paste0("zph_", name)]] <- cox.zph(fit, name)$table
        test <- cox.zph(fit)
        out$zph_columns <- cox.zph(fit, terms = FALSE)$table
        out$zph_x <- unname(test$x)
        out <- c(out, list(zph_y = unname(apply(test$y, 2, sort)), zph_var = unname(test$var)))
        }}
        for (type in c("lp", "risk", "terms", "expected", "survival")) {{
            both <- predict(fit, new, type, se.fit = TRUE)
            # R scales the error of the risk by the risk's square root; the delta method scales by the risk.
            if (type == "risk") both$se.fit <- both$fit * predict(fit, new, se.fit = TRUE)$se.fit
            plain <- {str(late).upper()} && type %in% c("expected", "survival")
            out[[type]] <- unname(if (plain) both$fit else cbind(both$fit, both$se.fit))
        }}
        curves <- survfit(fit, new)
        given <- summary(survfit(fit, new, start.time = 4.5), c(6, 8))
        out <- c(out, list(
            lp_sample = unname(predict(fit, reference = "sample")),
            fitted = unname(predict(fit, type = "expected")),
            baseline = unname(as.matrix(basehaz(fit)[c("time", "hazard")])),
            baseline_zero = basehaz(fit, centered = FALSE)$hazard,
            curves = unname(with(unclass(curves),
                                 cbind(time, n.risk, c(surv), c(surv * std.err), c(lower), c(upper)))),
            median = c(unname(quantile(curves, 0.5)$quantile)),
            predict_median = c(unname(quantile(curves, 0.5)$quantile)),
            predict_survival = matrix(summary(curves, c(3, 5.5, 8))$surv, nrow(new), byrow = TRUE),
            predict_rmst = unname(summary(curves, rmean = 8.5)$table[, "rmean"]),
            given = cbind(c(given$surv), c(given$std.err)),
            predict_given = matrix(given$surv, nrow(new), byrow = TRUE)))
        if ({str(not robust).upper()}) out <- c(out, list(anova = unname(as.matrix(anova(fit))),
                                     drop1 = unname(as.matrix(drop1(fit, test = "Chisq"))[1:4, ])))
        out"""
    name = f"{formula}, {ties if tied else 'no ties'}{', weights' * weighted}"
    return Case(name, {"d": data, "new": data.iloc[:2].assign(stop=[7.0, 9.0])}, r, python)


def path_case(formula):
    heart = sf.datasets.load("heart")
    path = heart[heart["id"].isin([4, 7, 10])].reset_index(drop=True)

    def python(d, new):
        curves = sf.coxph(formula, d).plain_sandwich().survfit(new, id="id", conf_type="log-log").to_frame()
        return {"curves": curves[["time", "survival", "lower", "upper"]].to_numpy()}

    r = f"""curves <- survfit(coxph({formula}, d, {TIGHT}), new, id = id, conf.type = "log-log")
        list(curves = with(unclass(curves), cbind(time, surv, lower, upper, deparse.level = 0)))"""
    return Case(f"paths: {formula}", {"d": heart, "new": path}, r, python)


def population_case():
    formula = "Surv(time, status) ~ trt + karno + strata(celltype)"

    def python(d):
        curves = sf.coxph(formula, d).standardize(d, "trt")
        return {"survival": curves.survival_at([10, 60, 150]).to_numpy()}

    r = f"""fit <- coxph({formula}, d, {TIGHT})
        mean_curve <- function(arm)
            rowMeans(matrix(summary(survfit(fit, transform(d, trt = arm)), c(10, 60, 150))$surv, 3))
        list(survival = rbind(mean_curve(1), mean_curve(2)))"""
    return Case("standardised curves", {"d": sf.datasets.load("veteran")}, r, python)


def jackknife_case(formula, weighted):
    """Under 10 clusters. R takes each cluster's Newton step from the scores and information without it."""
    data = sample(9, True, 90).assign(k=np.arange(90) ** 2 // 1400)

    def python(d):
        fit = sf.coxph(formula, d, cluster="k", weights="w" if weighted else None)
        return {"var": fit.cov_params().to_numpy(), "df": fit.t_df.to_numpy(), "p": fit.pvalues.to_numpy()}

    arguments = f"{formula}, d, {'weights = w, ' * weighted}robust = FALSE, model = TRUE"
    r = f"""fit <- coxph({arguments}, {TIGHT})
        parts <- lapply(unique(d$k), function(out) {{
            d <- d[d$k != out, ]
            coxph({arguments}, init = coef(fit), iter.max = 0) }})
        steps <- sapply(parts, function(part) colSums(resid(part, "dfbeta")))
        rises <- pmax(sapply(parts, function(part) diag(part$var - fit$var)), 0)
        variance <- unname(tcrossprod(steps)) * (1 - 1 / length(parts))
        df <- pmin(rowSums(rises)^2 / rowSums(rises^2), length(parts) - 1)
        list(var = variance, df = df, p = unname(2 * pt(-abs(coef(fit)) / sqrt(diag(variance)), df)))"""
    return Case(f"jackknife: {formula}{', weights' * weighted}", {"d": data}, r, python)


def stratum_effect_case():
    formula = "Surv(time, status) ~ age + standard + strata(trt)"

    def python(d):
        test = sf.coxph(formula, d).zph()
        return {"table": test.table.to_numpy(), "y": test.y.to_numpy(), "var": test.var.to_numpy()}

    r = f"""test <- cox.zph(coxph({formula}, d, {TIGHT}))
        lapply(unclass(test)[c("table", "y", "var")], unname)"""
    data = sf.datasets.load("veteran").assign(standard=lambda d: d["karno"] * (d["trt"] == 1))
    return Case("zph of a term that varies in one stratum", {"d": data}, r, python)


def nested_case():
    sides = ["karno", "ns(karno, 3) + trt", "ns(karno, 3) + trt * celltype"]

    def python(d):
        fits = [sf.coxph(f"Surv(time, status) ~ {side}", d) for side in sides]
        return {"anova": sf.anova(*fits).to_numpy(), "drop1": fits[2].drop1().to_numpy()}

    fits = [f"coxph(Surv(time, status) ~ {side}, d, {TIGHT})" for side in sides]
    r = f"""table <- unname(as.matrix(anova({", ".join(fits)})))
        list(anova = table, drop1 = unname(as.matrix(drop1({fits[2]}, test = "Chisq"))))"""
    return Case("nested fits", {"d": sf.datasets.load("veteran")}, r, python)


CASES = [
    derived_case(1, False, False, "efron", False, ""),
    derived_case(2, True, False, "efron", False, " + strata(s)"),
    derived_case(3, True, False, "efron", True, ""),
    derived_case(4, True, False, "breslow", True, " + strata(s) + cluster(pair)"),
    derived_case(5, False, True, "efron", False, " + cluster(pair)"),
    derived_case(6, True, True, "efron", True, " + strata(s) + cluster(pair)"),
    derived_case(7, True, True, "breslow", False, ""),
    derived_case(8, True, True, "efron", False, " + strata(s)"),
    path_case("Surv(start, stop, event) ~ age + transplant"),
    path_case("Surv(start, stop, event) ~ age + transplant + strata(surgery) + cluster(id)"),
    population_case(),
    jackknife_case("Surv(stop, event) ~ x + g + I(k > 2)", False),
    jackknife_case("Surv(start, stop, event) ~ x + z + strata(s) + offset(w / 3)", True),
    nested_case(),
    stratum_effect_case(),
]
