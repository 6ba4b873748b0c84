"""survreg against R: every distribution and kind of censoring, with what is derived from a fit."""

from functools import partial

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case

DISTRIBUTIONS = ("weibull", "exponential", "lognormal", "loglogistic", "gaussian", "logistic")
R_TIGHT = "control = survreg.control(rel.tolerance = 1e-14, maxiter = 200)"
RESIDUALS = ("response", "deviance", "working", "dfbeta", "dfbetas", "ldcase", "ldresp", "ldshape", "matrix")
ROWS = 6
TIMES = [30, 200, 700]


def lung():
    data = sf.datasets.load("lung").dropna(subset=["inst", "ph.ecog"]).reset_index(drop=True)
    return data.assign(w=data.age / 50, o=data.age / 200, ecog=data["ph.ecog"].clip(upper=2))


def visits():
    """Exact, right-, left- and interval-censored times."""
    random, n = np.random.default_rng(7), 150
    x, g = random.normal(size=n), random.choice(["a", "b", "c"], n)
    time = np.exp(5 + 0.4 * x + 0.3 * (g == "b") + 0.6 * random.normal(size=n))
    kind = np.arange(n) % 4
    lower = np.where(kind == 1, time, np.where(kind == 2, np.nan, time * random.uniform(0.4, 1, n)))
    upper = np.where(kind == 1, time, np.where(kind == 0, np.nan, time * random.uniform(1, 2, n)))
    columns = {"lower": lower, "upper": upper, "x": x, "g": g, "w": random.uniform(0.5, 2, n)}
    return pd.DataFrame(columns | {"time": np.maximum(time, 100), "seen": time > 100})


def estimates(fit):
    return {"coef": fit.params, "var": fit.cov_params().to_numpy(), "loglik": [fit.llnull, fit.llf]}


R_ESTIMATES = """coef = setNames(c(coef(fit), log(fit$scale))[seq_len(nrow(fit$var))], rownames(vcov(fit))),
                 var = unname(fit$var), loglik = fit$loglik"""


def case(name, data, formula, extra=lambda fit, d: {}, r_extra="", r_options="", **options):
    def python(d):
        fit = sf.survreg(formula, d, **options)
        return estimates(fit) | extra(fit, d)

    dist = options.get("dist", "weibull")
    r = f"""fit <- survreg({formula}, d, dist = "{dist}", {R_TIGHT}, model = TRUE {r_options})
            fit$call$data <- d
            top <- function(x) unname(head(x, {ROWS}))
            list({R_ESTIMATES} {r_extra})"""
    return Case(f"{name}, {dist}", {"d": data}, r, python)


def residuals(fit, d, kinds=RESIDUALS):
    return {kind: fit.residuals(kind).to_numpy()[:ROWS] for kind in kinds}


def r_residuals(kinds=RESIDUALS):
    return "".join(f', {kind} = top(resid(fit, "{kind}"))' for kind in kinds)


def predictions(fit, d):
    found = {}
    for kind in ("response", "lp", "quantile", "uquantile"):
        both = fit.predict(d.head(ROWS), kind, se_fit=True, p=[0.1, 0.5, 0.99])
        found |= {kind: both["fit"].to_numpy(), f"{kind}_se": both["se"].to_numpy()}
    return found


R_PREDICTIONS = "".join(
    f', {name} = top(predict(fit, d, "{kind}", se.fit = TRUE, p = c(.1, .5, .99))${part})'
    for kind in ("response", "lp", "quantile", "uquantile")
    for name, part in ((kind, "fit"), (f"{kind}_se", "se.fit"))
)


def curves(fit, d):
    terms = fit.predict(d.head(ROWS), "terms", se_fit=True)
    return {
        "terms": terms["fit"].to_numpy(),
        "terms_se": terms["se"].to_numpy(),
        "survival": fit.predict_survival(d.head(ROWS), TIMES).to_numpy(),
        "rmst": fit.predict_rmst(d.head(ROWS), 500, given=50).to_numpy(),
        "concordance": [fit.concordance.estimate, fit.concordance.se],
        "criteria": [fit.aic, fit.bic],
    }


# R's own errors of terms carry a stray factor of the coefficient, so they are computed here from its variance.
# Its linear predictors of equal rows can differ in the last bit, so they are rounded to keep their ties.
R_CURVES = f""", terms = top(predict(fit, d, "terms")),
    terms_se = top(sapply(attrassign(x <- model.matrix(fit), fit$terms)[-1], function(j) {{
        centred <- scale(x[, j, drop = FALSE], scale = FALSE)
        sqrt(rowSums((centred %*% fit$var[j, j]) * centred)) }})),
    survival = outer(top(fit$linear.predictors), c({str(TIMES)[1:-1]}),
                     function(lp, t) 1 - psurvreg(t, lp, fit$scale, fit$dist)),
    rmst = sapply(top(fit$linear.predictors), function(lp) {{
        s <- function(t) 1 - psurvreg(t, lp, fit$scale, fit$dist)
        50 + integrate(s, 50, 500, rel.tol = 1e-10)$value / s(50) }}),
    concordance = with(concordance(fit$y ~ signif(fit$linear.predictors, 11)), unname(c(concordance, sqrt(var)))),
    criteria = c(AIC(fit), BIC(fit))"""


def nested(fit, d):
    return {"anova": fit.anova()["chisq"].to_numpy()[1:], "drop1": fit.drop1()["aic"].to_numpy()}


def in_intervals(fit, d):
    # R's derivatives by the scale are wrong for an interval, so those are held to finite differences instead.
    return {"matrix": fit.residuals("matrix").to_numpy()[:ROWS, :3]} | residuals(fit, d, ["working"])


def _cases():
    patients, visited = lung(), visits()
    plain = "Surv(time, status) ~ age + sex + factor(ecog)"
    bounded = 'Surv(lower, upper, type = "interval2") ~ x + g'
    weighted = {"r_options": ", weights = w", "weights": "w", "weight_type": "frequency"}
    sampled = {"r_options": ", weights = w, robust = TRUE", "weights": "w"}
    r_intervals = ', matrix = top(resid(fit, "matrix")[, 1:3])' + r_residuals(["working"])
    r_nested = ", anova = anova(fit)$Deviance[-1], drop1 = drop1(fit)$AIC"
    for dist in DISTRIBUTIONS:
        add = partial(case, dist=dist)
        yield add("residuals", patients, plain, residuals, r_residuals())
        yield add("predictions", patients, plain, predictions, R_PREDICTIONS)
        yield add("curves", patients, plain, curves, R_CURVES)
        yield add("weights", patients, plain, residuals, r_residuals(), **weighted)
        yield add("clusters", patients, plain + " + cluster(inst)", predictions, R_PREDICTIONS, **weighted)
        yield add("left", visited, 'Surv(time, seen, type = "left") ~ x + g', residuals, r_residuals())
        yield add("intervals", visited, bounded, in_intervals, r_intervals, **weighted)
        yield add("offset", patients, "Surv(time, status) ~ sex + offset(o)", residuals, r_residuals())
        yield add("nested", patients, "Surv(time, status) ~ age * sex + factor(ecog)", nested, r_nested)
        yield add("no intercept", patients, "Surv(time, status) ~ factor(sex) + age - 1")
        if dist != "exponential":
            stratified = "Surv(time, status) ~ age + sex + strata(ecog)"
            yield add("strata", patients, stratified, residuals, r_residuals(), **weighted)
            yield add(
                "robust strata",
                patients,
                stratified,
                predictions,
                R_PREDICTIONS,
                ", robust = TRUE",
                robust=True,
            )
            yield add("intervals in strata", visited, bounded + " + strata(g)")
    yield case("sampling weights", patients, plain, predictions, R_PREDICTIONS, **sampled)
    yield case("fixed scale", patients, plain, predictions, R_PREDICTIONS, ", scale = 0.5", scale=0.5)
    yield case("intercept only", patients, "Surv(time, status) ~ 1")
    yield case("spline", patients, "Surv(time, status) ~ ns(age, 3) + sex", curves, R_CURVES)
    flchain = sf.datasets.load("flchain").query("futime > 0")
    yield case("flchain", flchain, "Surv(futime, death) ~ age + sex + sample.yr + kappa + lambda")


CASES = list(_cases())
