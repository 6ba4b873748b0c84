"""Cox fits across the bundled data: estimates, variances, likelihoods, global tests and concordance."""

import warnings

import numpy as np

import survform as sf
from validation.cases import Case

#: R's convergence rule, tightened until its own error is far below the tolerance.
TIGHT = "eps = 1e-13, toler.chol = 1e-14, iter.max = 100"

FORMULAS = {
    "lung": [
        "Surv(time, status) ~ age + sex",
        "Surv(time, status) ~ age + factor(ph.ecog) + strata(sex)",
        "Surv(time, status == 2) ~ age * factor(sex) + log(meal.cal) + I(wt.loss > 10)",
        "Surv(time, status) ~ ns(age, 3) + cut(pat.karno, 3) + cluster(inst)",
        "Surv(time, status) ~ ph.karno + offset(age / 50) + strata(inst)",
        "Surv(time, status) ~ age:strata(sex) + ph.ecog",
        "Surv(time, status) ~ . - inst",
    ],
    "veteran": [
        "Surv(time, status) ~ trt + celltype + karno + diagtime + age + prior",
        "Surv(time, status) ~ celltype * factor(trt) + poly(karno, 2, raw = TRUE)",
        "Surv(time, status) ~ celltype / karno + strata(trt, prior)",
    ],
    "pbc": [
        "Surv(time, status == 2) ~ age + edema + log(bili) + log(albumin) + log(protime)",
        "Surv(time, status > 0) ~ sex + ordered(stage) + bs(bili, 4) + scale(copper)",
    ],
    "heart": [
        "Surv(start, stop, event) ~ age + year + surgery + transplant",
        "Surv(start, stop, event) ~ (age + year) * transplant + strata(surgery) + cluster(id)",
    ],
    "cgd": [
        "Surv(tstart, tstop, status) ~ treat + inherit + steroids + cluster(id)",
        "Surv(tstart, tstop, status) ~ treat + age + hos.cat + strata(pmin(enum, 3))",
    ],
    "mgus2": [
        "Surv(futime, death) ~ age + sex + hgb + creat + mspike",
        "Surv(age, age + futime / 12, death) ~ sex + log(creat)",
    ],
    "rotterdam": ["Surv(dtime, death) ~ nsk(age, 4) + size + grade + sqrt(nodes) + hormon + chemo"],
    "gbsg": ["Surv(rfstime, status) ~ age + meno + size + factor(grade) + nodes + log1p(pgr) + hormon"],
    "flchain": ["Surv(futime, death) ~ age + sex + kappa + lambda + creatinine + strata(sample.yr)"],
}


def fit_case(name, data, formula, r_options="", **options):
    def python(d):
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "The .IC assumes independent rows|.* look like recurrent events"
            )
            fit = sf.coxph(formula, d, **options)
            criteria = [fit.aic, fit.bic]
        return {
            "coef": fit.params,
            "se": fit.bse,
            "loglik": [fit.llnull if "init" not in options else fit._at_start.loglik, fit.llf],
            "tests": fit.tests["chisq"].to_numpy(),
            "counts": [fit.nobs, fit.nevents],
            "criteria": criteria,
            "concordance": [fit.concordance.estimate, fit.concordance.se],
        }

    control = "" if "iter.max" in r_options else TIGHT
    # R's own error of the concordance squares counts, and takes a subject's rows or risk sets as independent.
    ranks = 'fit$concordance[c("concordance", "std")]'
    if options.get("weights") == "k":
        ranks = "with(concordance(fit, influence = 1), c(concordance, sqrt(sum(dfbeta^2 / fit$weights))))"
    elif ("id" in options or "tt" in options) and "cluster" not in formula:
        ranks = ranks.replace("fit", f"update(fit, cluster = {options.get('id', 'seq_len(nrow(d))')})")
    # R's BIC counts the rows that are events, whatever their frequency.
    events = 'sum(fit$weights * fit$y[, "status"])' if options.get("weights") == "k" else None
    bic = "BIC(fit)" if events is None else f"AIC(fit, k = log({events}))"
    r = f"""fit <- coxph({", ".join(filter(None, [formula, "d", r_options, control]))})
        class(fit) <- "coxph"  # An exact fit to start-stop rows comes back without it.
        list(coef = coef(fit), se = unname(ifelse(is.na(coef(fit)), NA, sqrt(diag(fit$var)))), loglik = fit$loglik,
             tests = unname(c(2 * diff(fit$loglik), fit$wald.test, fit$score, fit$rscore)),
             counts = c(fit$n, fit$nevent), criteria = c(AIC(fit), {bic}),
             concordance = unname({ranks}))"""
    return Case(f"{name}: {formula} {r_options}".strip(), {"d": data}, r, python, "cox_fit")


def _cases():
    data = {name: sf.datasets.load(name) for name in FORMULAS}
    for name, formulas in FORMULAS.items():
        for formula in formulas:
            yield fit_case(name, data[name], formula)
            yield fit_case(name, data[name], formula, 'ties = "breslow"', ties="breslow")
    for name in ("lung", "heart", "veteran"):
        rng, formula = np.random.default_rng(1), FORMULAS[name][0]
        d = data[name].assign(w=rng.uniform(0.5, 2, len(data[name])), k=rng.integers(1, 4, len(data[name])))
        yield fit_case(name, d, formula, "weights = w", weights="w")
        yield fit_case(name, d, formula, "weights = k", weights="k")
        yield fit_case(name, d, formula, "weights = w, robust = FALSE", weights="w", robust=False)
    lung, plain = data["lung"], FORMULAS["lung"][0]
    yield fit_case("lung", lung, plain, "robust = TRUE", robust=True)
    yield fit_case("lung", lung, plain + " + cluster(inst)", "robust = FALSE", robust=False)
    yield fit_case("lung", lung, plain, "subset = age > 60", subset="age > 60")
    yield fit_case("lung", lung, plain, "init = c(0.0517, -1)", init=[0.0517, -1])
    yield fit_case("lung", lung, plain + " + I(age + sex) + I(0 * age)")
    yield fit_case("lung", lung, plain, "iter.max = 0, init = c(0.0517, -1)", max_iter=0, init=[0.0517, -1])
    yield fit_case("cgd", data["cgd"], "Surv(tstart, tstop, status) ~ treat", "id = id", id="id")
    yield fit_case("heart", data["heart"], FORMULAS["heart"][0], "id = id", id="id")
    matched = data["pbc"].head(300).assign(one=1, set=np.arange(300) // 6)
    for name, d, formula in [
        ("lung", lung, plain),
        ("lung", lung, "Surv(time %/% 100, status) ~ age + factor(ph.ecog > 0) + offset(sex / 2)"),
        ("veteran", data["veteran"], "Surv(time %/% 30, status) ~ karno + trt + strata(celltype)"),
        ("heart", data["heart"], "Surv(start, stop, event) ~ age + transplant + strata(surgery)"),
        ("pbc", matched, "Surv(one, status == 2) ~ age + log(bili) + strata(set)"),
    ]:
        yield fit_case(name, d, formula, 'ties = "exact"', ties="exact")
    veteran, formula = data["veteran"], "Surv(time, status) ~ trt + karno + tt(karno)"
    logarithm = "tt = function(x, t, ...) x * log(t + 20)"
    yield fit_case("veteran", veteran, formula, logarithm, tt=lambda x, t: x * np.log(t + 20))
    yield fit_case(
        "veteran",
        veteran,
        formula + " + strata(celltype)",
        "tt = function(x, t, ...) cbind(x * (t > 50), x * (t > 150))",
        tt=lambda x, t: np.column_stack([x * (t > 50), x * (t > 150)]),
    )
    heart = data["heart"].assign(w=1 + data["heart"]["id"] % 3 / 2)
    formula = "Surv(start, stop, event) ~ transplant + tt(age) + cluster(id)"
    yield fit_case(
        "heart", heart, formula, logarithm + ", weights = w", tt=lambda x, t: x * np.log(t + 20), weights="w"
    )


CASES = list(_cases())
