"""crr against R's finegray and coxph, with the variance clustered on the subject."""

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case

ROWS = 8

# finegray leaves weights out of the censoring curve. So it is given each row 2w times, and one copy is kept.
REPEATED = "transform(d[rep(seq_len(nrow(d)), 2 * d$w), ], copy = sequence(2 * d$w))"
FIRST_COPY = "long <- transform(long[long$copy == 1, ], fgwt = fgwt * w)"


def mgus2():
    data = sf.datasets.load("mgus2").dropna(subset=["hgb", "mspike"]).iloc[::3].reset_index(drop=True)
    cause = np.where(data.pstat == 1, 1, 2 * data.death)
    return data.assign(
        time=np.where(data.pstat == 1, data.ptime, data.futime),
        cause=pd.Categorical.from_codes(cause, ["censor", "pcm", "death"]),
        w=1 + data.id % 4 / 2,
        centre=data.id % 23,
    )


def entering(split):
    """Tied times with late entry and three causes; if ``split``, two rows a subject and a changing covariate."""
    random, n = np.random.default_rng(3), 200
    x, start = random.normal(size=n), random.integers(0, 6, n) * (random.random(n) < 0.6)
    data = pd.DataFrame(
        {
            "id": np.arange(n),
            "start": start.astype(float),
            "time": start + 1 + np.ceil(random.exponential(8 * np.exp(-0.4 * x))),
            "cause": pd.Categorical.from_codes(random.integers(0, 4, n), ["censor", "a", "b", "c"]),
            "x": x,
            "g": random.choice(["u", "v"], n),
        }
    )
    if split:
        first = data.assign(time=data.start + 1, cause=data.cause.where(data.id < 0, "censor"), x=data.x / 2)
        data = pd.concat([first, data.assign(start=data.start + 1)]).sort_values(["id", "start"])
    return data.reset_index(drop=True)


def case(name, data, response, terms, cause, times, r_expand="", strata="", cluster="id", **options):
    # R leaves the offset out of its robust score test.
    n_tests = 2 if "offset" in terms else 3
    # R's test of proportional hazards ignores weights and clusters, so only plain fits are held to it.
    plain = cluster == "id" and "weights" not in options

    def python(d):
        groups = None if cluster == "id" else cluster
        fit = sf.crr(f"{response} ~ {terms}{strata}", d, cause=cause, cluster=groups, **options)
        by_subject = fit.residuals("dfbeta").groupby(d["id"]).sum()
        curve = fit.plain_sandwich().survfit(d.head(1)).table(times)
        found = {
            "coef": fit.params,
            "var": fit.cov_params().to_numpy(),
            "naive": fit.cov_params(robust=False).to_numpy(),
            "loglik": [fit.llnull, fit.llf],
            "tests": fit.tests["chisq"].to_numpy()[1 : 1 + n_tests],
            "dfbeta": by_subject.to_numpy()[:ROWS],
            "incidence": fit.predict_incidence(d.head(1), times).to_numpy()[0],
            "incidence_se": curve["std_err"].to_numpy(),
            "concordance": [fit.concordance.estimate, fit.concordance.se],
        }
        return found | {"zph": fit.zph("identity").table["chisq"].to_numpy()} if plain else found

    rows, weighting = (REPEATED, FIRST_COPY) if "weights" in options else ("d", "")
    r = f"""long <- finegray({response} ~ . {strata}, {rows}, etype = "{cause}", na.action = na.pass {r_expand})
        {weighting}
        for (name in setdiff(all.vars(~ 1 {strata}), names(long))) long[[name]] <- d[[name]][match(long$id, d$id)]
        fit <- coxph(Surv(fgstart, fgstop, fgstatus) ~ {terms}{strata}, long, weights = fgwt, model = TRUE,
                     cluster = {cluster}, ties = "{options.get("ties", "efron")}", eps = 1e-12, toler.chol = 1e-13)
        curve <- summary(survfit(fit, d[1, ]), times = c({str(times)[1:-1]}))
        list(coef = coef(fit), var = unname(fit$var), naive = unname(fit$naive.var), loglik = fit$loglik,
             tests = c(fit$wald.test, fit$score, fit$rscore)[1:{n_tests}], incidence = 1 - c(curve$surv),
             dfbeta = unname(head(resid(fit, "dfbeta", collapse = long$id), {ROWS})),
             incidence_se = c(curve$std.err), concordance = unname(fit$concordance[c("concordance", "std")])
             {', zph = unname(cox.zph(fit, "identity")$table[, "chisq"])' * plain})"""
    return Case(name, {"d": data}, r, python)


def corrected(name, data, formula, r, **options):
    """A case where finegray needs help: ``r`` makes the expanded rows ``long``, with the right ``fgwt``."""

    def python(d):
        fit = sf.crr(formula, d, cause="a", id="id", **options)
        return {"coef": fit.params, "var": fit.cov_params().to_numpy(), "loglik": [fit.llnull, fit.llf]}

    r += f"""
        fit <- coxph(Surv(fgstart, fgstop, fgstatus) ~ {formula.split("~")[1]}, long, weights = fgwt, cluster = id,
                     eps = 1e-12, toler.chol = 1e-13)
        list(coef = coef(fit), var = unname(fit$var), loglik = fit$loglik)"""
    return Case(name, {"d": data}, r, python)


def _corrected_cases():
    data = entering(False).assign(w=lambda d: 1 + d.id % 7 / 2)
    yield corrected(
        "weights in strata",
        data,
        "Surv(time, cause) ~ x + I(x^2) + strata(g)",
        f"""long <- finegray(Surv(time, cause) ~ x + id + w + copy + strata(g), {REPEATED}, etype = "a")
           long$g <- d$g[long$id + 1]
           {FIRST_COPY}""",
        weights="w",
    )
    # finegray sees no late entry if the last is at the first exit. Entering a moment later changes no risk set.
    yield corrected(
        "entry at the first exit",
        data.assign(start=np.minimum(data.start, data.time.min())),
        "Surv(start, time, cause) ~ x + I(x^2)",
        'long <- finegray(Surv(start + 0.01, time, cause) ~ x + id, d, etype = "a", id = id)',
    )


def _cases():
    patients = mgus2()[["id", "time", "cause", "age", "sex", "hgb", "mspike", "w", "centre"]]
    plain = (patients, "Surv(time, cause)", "age + hgb + mspike")
    times = [12, 60, 200]
    yield case("progression", *plain, "pcm", times)
    yield case("death", *plain, "death", times)
    yield case("Breslow", *plain, "death", times, ties="breslow")
    yield case("weights", *plain, "pcm", times, weights="w")
    yield case("strata", *plain, "pcm", times, strata=" + strata(sex)")
    yield case("centres", *plain, "death", times, cluster="centre")
    yield case("offset", patients, "Surv(time, cause)", "age + sex + offset(hgb / 10)", "pcm", times)
    for name, split in (("late entry", False), ("changing covariate", True)):
        late = (entering(split), "Surv(start, time, cause)")
        yield case(name, *late, "x + g", "b", [4, 9, 15], ", id = id", id="id")
        yield case(
            f"{name} in strata", *late, "x + I(x^2)", "a", [4, 9], ", id = id", " + strata(g)", id="id"
        )


CASES = [*_cases(), *_corrected_cases()]
