"""The numbers that the worked analyses in docs/examples print."""

import contextlib
import io
import runpy
from types import SimpleNamespace

from validation.cases import Case
from validation.cases.cox import TIGHT
from validation.manual import ROOT


def run(name):
    with contextlib.redirect_stdout(io.StringIO()):
        return SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "examples" / name)))


def bands(curves, times):
    return curves.table(times)[["survival", "lower", "upper"]].to_numpy()


_R_HELPERS = f"""cox <- function(...) eval.parent(substitute(coxph(..., {TIGHT})))
    bands <- function(curves, times) with(unclass(summary(curves, times)), cbind(c(surv), c(lower), c(upper)))
    estimates <- function(fit) unname(cbind(coef(fit), sqrt(diag(vcov(fit)))))
"""


def estimates(fit):
    return fit.params.to_frame().join(fit.bse).to_numpy()


def pbc():
    found = run("pbc.py")
    return {
        "arms": bands(found.arms, [2, 5, 10]),
        "median": found.arms.median()["median"].to_numpy(),
        "rmst": found.arms.rmst(10)[["rmst", "std_err"]].to_numpy(),
        "logrank": found.logrank.statistic,
        "fit": estimates(found.fit),
        "drop1": found.fit.drop1().to_numpy(),
        "linearity": found.linearity.to_numpy(),
        "zph": found.proportionality.table,
        "influence": found.influence.to_numpy(),
        "individual": bands(found.individual, [2, 5]),
        "adjusted": found.adjusted.survival_at([2, 5]).to_numpy(),
    }


def heart():
    found = run("heart.py")
    fits = {name: estimates(getattr(found, name)) for name in ("naive", "fit", "smooth", "stepped")}
    return fits | {"zph": found.proportionality.table, "paths": bands(found.paths, [50, 180, 300])}


CASES = [
    Case(
        "clinical analysis of pbc",
        {},
        _R_HELPERS
        + """trial <- subset(pbc, !is.na(trt))
        arms <- survfit(Surv(time / 365.25, status == 2) ~ trt, trial)
        fit <- cox(Surv(time / 365.25, status == 2) ~ factor(trt) + age + factor(edema) + log(albumin) +
                   log(protime) + log(bili), trial)
        curved <- update(fit, . ~ . - log(bili) + ns(log(bili), 3))
        patients <- data.frame(trt = 1, age = c(45, 60), edema = c(0, 0.5), albumin = c(3.8, 3.2),
                               protime = 10.5, bili = c(1, 4))
        under <- function(arm) rowMeans(summary(survfit(fit, transform(trial, trt = arm)), c(2, 5))$surv)
        list(
            arms = bands(arms, c(2, 5, 10)), median = unname(summary(arms)$table[, "median"]),
            rmst = unname(summary(arms, rmean = 10)$table[, c("rmean", "se(rmean)")]),
            logrank = survdiff(Surv(time / 365.25, status == 2) ~ trt, trial)$chisq, fit = estimates(fit),
            drop1 = unname(as.matrix(drop1(fit, test = "Chisq"))), linearity = unname(as.matrix(anova(fit, curved))),
            zph = cox.zph(fit)$table, influence = unname(apply(abs(resid(fit, "dfbetas")), 2, max)),
            individual = bands(survfit(fit, patients), c(2, 5)), adjusted = rbind(under(1), under(2)))""",
        pbc,
    ),
    Case(
        "time-varying analysis of heart",
        {},
        _R_HELPERS
        + """rows <- transform(heart, transplant = as.numeric(transplant == "1"))
        last <- rows[!duplicated(rows$id, fromLast = TRUE), ]
        formula <- Surv(start, stop, event) ~ age + year + surgery + transplant
        fit <- cox(formula, rows, id = id)
        periods <- survSplit(Surv(start, stop, event) ~ ., rows, cut = 90, episode = "period")
        history <- data.frame(path = c(1, 2, 2), start = c(0, 0, 50), stop = c(365, 50, 365), event = 0,
                              transplant = c(0, 0, 1), age = 0, year = 3, surgery = 0)
        list(naive = estimates(cox(Surv(stop, event) ~ age + year + surgery + transplant, last)),
             fit = estimates(fit), zph = cox.zph(fit)$table,
             smooth = estimates(cox(update(formula, ~ . + tt(age)), rows, tt = function(x, t, ...) x * log(t))),
             stepped = estimates(cox(update(formula, ~ . + I(age * (period == 2))), periods)),
             paths = bands(survfit(fit, history, id = path), c(50, 180, 300)))""",
        heart,
    ),
]
