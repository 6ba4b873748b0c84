"""Log-rank tests and tests of proportional hazards under clusters, weights and recurrent events."""

from itertools import product

import survform as sf
from validation.cases import Case
from validation.cases.survfit import histories

SAMPLINGS = [{"id": "id"}, {"id": "id", "weights": "w"}, {"cluster": "pair", "weights": "w"}]


def r_arguments(options):
    """R's coxph is told the independent units as its cluster."""
    units = options.get("cluster", options.get("id", "seq_len(nrow(d))"))
    return f"cluster = {units}" + ", weights = w" * ("weights" in options)


def log_rank_case(name, d, formula, **options):
    """The robust log-rank test is the robust score test of a Cox model with Breslow's ties."""
    r = f'list(statistic = c(coxph({formula}, d, ties = "breslow", {r_arguments(options)})$rscore))'
    return Case(name, {"d": d}, r, lambda d: {"statistic": sf.survdiff(formula, d, **options).statistic})


def peto_case(name, d):
    """With rho = 1 it is that of the covariate times S(t-), on rows that are split at every time."""
    r = """km <- survfit(Surv(stop, event) ~ 1, d, weights = w)
        d <- survSplit(Surv(stop, event) ~ ., d[c("stop", "event", "g", "w", "id")], cut = km$time)
        d$z <- (d$g == "a") * c(1, km$surv)[match(d$stop, km$time)]
        fit <- coxph(Surv(tstart, stop, event) ~ z, d, weights = w, cluster = id, ties = "breslow")
        list(statistic = c(fit$rscore))"""

    def python(d):
        test = sf.survdiff("Surv(stop, event) ~ g", d, rho=1, weights="w", cluster="id")
        return {"statistic": test.statistic}

    return Case(name, {"d": d}, r, python)


def zph_case(name, d, ties, **options):
    """R's cox.zph ignores the robust variance, so the test is built from R's score residuals of x and x t."""
    formula = "Surv(start, stop, event) ~ k + site + strata(g)"
    r = f"""fit <- coxph({formula}, d, ties = "{ties}", {r_arguments(options)}, eps = 1e-12, toler.chol = 1e-13)
        d <- survSplit(Surv(start, stop, event) ~ ., d, cut = unique(d$stop))
        wide <- coxph({formula} + I(k * stop) + I(site * stop), d, ties = "{ties}", {r_arguments(options)},
                      init = c(coef(fit), 0, 0), iter.max = 0)
        scores <- resid(wide, "score", collapse = d${options.get("cluster", "id")}, weighted = TRUE)
        information <- solve(wide$naive.var)
        trend <- scores[, 3:4] - scores[, 1:2] %*% solve(information[1:2, 1:2], information[1:2, 3:4])
        total <- colSums(trend); variance <- crossprod(trend)
        list(chisq = unname(c(total^2 / diag(variance), total %*% solve(variance, total))))"""

    def python(d):
        return {"chisq": sf.coxph(formula, d, ties=ties, **options).zph("identity").table.chisq.to_numpy()}

    return Case(name, {"d": d}, r, python)


def generated():
    for seed, (tied, options) in enumerate(product([True, False], SAMPLINGS)):
        d, name = histories(seed, 40, tied).drop(columns="to"), f"tied {tied}, {options}"
        d = d.assign(pair=d.id // 2)
        yield log_rank_case(
            f"log-rank {name}", d, "Surv(start, stop, event) ~ factor(k) + strata(g)", **options
        )
        yield zph_case(f"zph {name}", d, "breslow" if seed % 2 else "efron", **options)
    yield log_rank_case("sampling weights alone", d, "Surv(stop, event) ~ factor(site)", weights="w")
    yield peto_case("Peto", histories(9, 40))


CASES = [
    *generated(),
    log_rank_case("cgd", sf.datasets.load("cgd"), "Surv(tstart, tstop, status) ~ treat", id="id"),
]
