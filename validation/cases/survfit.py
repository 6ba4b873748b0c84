"""Kaplan-Meier, Nelson-Aalen and Aalen-Johansen curves, and the log-rank tests."""

import warnings
from itertools import cycle, product

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case

STEPS = [
    "time",
    "n_risk",
    "n_event",
    "n_censor",
    "survival",
    "std_err",
    "lower",
    "upper",
    "cumhaz",
    "cumhaz_se",
]
STATES = ["time", "n_risk", "n_event", "n_censor", "pstate", "std_err"]
RESPONSES = {"right": "Surv(stop - start, event)", "counting": "Surv(start, stop, event)"}
COLUMN_OPTIONS = ("weights", "id", "cluster", "istate")


def histories(seed, subjects=16, tied=True, most_rows=3):
    """Subjects who move among three states, with late entry, uneven weights and clusters that span groups."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in range(subjects):
        start = 0.0 if subject < 4 or rng.random() < 0.6 else float(rng.integers(1, 4))
        state = rng.choice(["well", "ill"])
        shared = {"id": subject, "g": "ab"[subject % 2], "site": rng.integers(5), "k": rng.integers(1, 4)}
        for _ in range(rng.integers(1, most_rows + 1)):
            stop = start + (rng.integers(1, 6) if tied else rng.exponential(3))
            to = rng.choice(["none", "ill" if state == "well" else "well", "dead"], p=[0.35, 0.4, 0.25])
            rows.append(
                {**shared, "start": start, "stop": stop, "was": state, "to": to, "w": rng.uniform(0.5, 2)}
            )
            start, state = stop, state if to == "none" else to
            if state == "dead":
                break
    frame = pd.DataFrame(rows).sample(frac=1, random_state=seed).reset_index(drop=True)
    return frame.assign(
        event=(frame.to != "none") * 1, to=pd.Categorical(frame.to, ["none", "ill", "well", "dead"])
    )


def survfit(formula, d, **options):
    """The cases reuse rows that follow an event as if they were late entries."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*look like recurrent events", sf.DataWarning)
        return sf.survfit(formula, d, **options)


#: R's fit, with the textbook's G / (G - 1) and Student's t where a curve has few clusters.
FEW = """few <- function(fit, repeats = anyDuplicated(unit[rows[[1]][, "status"] > 0])) {
    call <- fit$call[c(1, match(c("formula", "data", "weights", "id", "cluster"), names(fit$call), 0))]
    call[[1]] <- quote(model.frame); rows <- eval(call, parent.frame())
    sampled <- !is.null(rows[["(cluster)"]]) || any(rows[["(weights)"]] %% 1 > 0) && is.null(fit$call$robust)
    if (isTRUE(fit$logse) && !sampled) return(fit)
    terms <- attr(terms(rows), "term.labels")
    unit <- c(rows[intersect(c("(cluster)", "(id)"), names(rows))], list(seq_len(nrow(rows))))[[1]]
    curve <- if (length(terms)) strata(rows[terms]) else rep(1, nrow(rows))
    G <- rep(tapply(unit, curve, function(x) length(unique(x))), c(fit$strata, length(fit$time))[seq_along(fit$n)])
    clustered <- !is.null(rows[["(cluster)"]]) || is.null(fit$pstate) && repeats
    G[G > 1 & (G >= 10 | !clustered)] <- Inf
    if (all(G == Inf)) return(fit)
    G <- unname(ifelse(G == 1, NA, G))
    for (name in c("std.err", "std.chaz")) fit[[name]] <- fit[[name]] * sqrt(1 + 1 / (G - 1))
    fit$widen <- qt(0.5 + fit$conf.int / 2, G - 1) / qnorm(0.5 + fit$conf.int / 2)
    p <- if (is.null(fit$pstate)) fit$surv else fit$pstate
    limits <- survival:::survfit_confint(p, fit$std.err * fit$widen, isTRUE(fit$logse), fit$conf.type, fit$conf.int)
    fit[names(limits)] <- limits
    fit
}"""


def r_call(function, formula, options):
    def written(name, value):
        if name in COLUMN_OPTIONS:
            return value
        return str(value).upper() if isinstance(value, bool) else repr(value)

    listing = "".join(
        f", {name.replace('_', '.')} = {written(name, value)}" for name, value in options.items()
    )
    return f"{function}({formula}, d{listing})"


def r_survfit(formula, options, more="", repeats=""):
    return f"few({r_call('survfit', formula, options)[:-1]}{more}){repeats})"


def inside(estimate, limit):
    """A limit where the estimate is not 0 or 1; there R's is missing or not, as round-off falls."""
    return np.where((estimate > 1e-9) & (estimate < 1 - 1e-9), limit, 0)


INSIDE = f"inside <- function(p, limit) ifelse(p > 1e-9 & p < 1 - 1e-9, limit, 0)\n{FEW}"


def curves_case(name, d, formula, times=(1.0, 2.5, 4.0), every_step=True, **options):
    def python(d):
        fit = survfit(formula, d, **options)

        def grid(frame):
            if fit.robust:
                frame = frame.assign(
                    **{key: inside(frame.survival, frame[key]) for key in ("lower", "upper")}
                )
            return frame[STEPS].to_numpy()

        return {
            "table": np.delete(
                grid(fit.table(times, extend=True)),
                [1] * ("Surv(start" in formula or "Surv(tstart" in formula),
                axis=1,
            ),
            "quantile": fit.quantile([0.1, 0.25, 0.5])["quantile"].to_numpy(),
            "median_lower": fit.median().lower.to_numpy(),
            "median_upper": fit.median().upper.to_numpy()[: 0 if fit.robust and every_step else None],
            "rmst": fit.rmst(times[-1], extend=True).iloc[:, : 1 if fit.robust else 2].to_numpy(),
            "robust": float(fit.robust),
            "steps": grid(fit.to_frame())[: None if every_step else 3],
        }

    r = f"""{INSIDE}
        # survform leaves out rows of no weight, whose times R would list.
        if ({int("weights" in options)}) d <- d[d${options.get("weights", "w")} > 0, ]
        fit <- {r_survfit(formula, options)}
        robust <- !fit$logse
        grid <- function(s) {{
            if (robust) s[c("lower", "upper")] <- list(inside(s$surv, s$lower), inside(s$surv, s$upper))
            with(unclass(s), unname(cbind(time, n.risk, n.event, n.censor, surv, std.err, lower, upper,
                                          cumhaz, std.chaz)))
        }}
        overview <- rbind(summary(fit, rmean = {times[-1]})$table)
        table <- grid(summary(fit, times = c{times}, extend = TRUE))
        list(table = if (fit$type == "counting") table[, -2] else table,
             quantile = c(t(quantile(fit, c(0.1, 0.25, 0.5), conf.int = FALSE))),
             median_lower = unname(overview[, ncol(overview) - 1]),
             median_upper = if (robust && {int(every_step)}) numeric() else unname(overview[, ncol(overview)]),
             rmst = unname(overview[, c("rmean", if (!robust) "se(rmean)"), drop = FALSE]),
             robust = as.numeric(robust),
             steps = head(grid(summary(fit, censored = TRUE)), {"Inf" if every_step else 3}))"""
    return Case(name, {"d": d}, r, python)


def each_group_case(name, d, response, group, **options):
    """Our grouped fit against R's fit to each group alone.

    With groups, R 3.8-12 loses events of start-stop rows that have an id, and misplaces the influence of
    the starting states. It also misaligns clusters when it drops early rows, so they are dropped for it.
    """
    states = response.endswith("to)")

    def python(d):
        fit = sf.survfit(f"{response} ~ {group}", d, **options)
        found = {key: getattr(fit, key) for key in ("time", "n_risk", "n_event", "n_censor", "std_err")}
        return found | {"estimate": fit.pstate if states else fit.survival}

    origin = ", start.time = origin" * ("istate" in options)
    r = f"""{FEW}
        if ({int(bool(origin))}) {{ origin <- min(d$stop[d$event == 1]); d <- d[d$stop >= origin, ] }}
        repeats <- {int("id" in options)} && anyDuplicated(d$id[with(d, {response})[, "status"] > 0])
        fits <- lapply(split(d, d${group}), function(d) {r_survfit(f"{response} ~ 1", options, origin, ", repeats")})
        fits <- lapply(fits, function(fit) {{ if (fit$logse) fit$std.err <- fit$std.err * fit$surv; fit }})
        joined <- function(name) unname(drop(do.call(rbind, lapply(fits, function(fit) cbind(fit[[name]])))))
        lapply(list(time = "time", n_risk = "n.risk", n_event = "n.event", n_censor = "n.censor",
                    std_err = "std.err", estimate = "{"pstate" if states else "surv"}"), joined)"""
    return Case(name, {"d": d}, r, python)


def robust_mean_case(name, d, formula, horizon, **options):
    """R prints Greenwood's error beside a robust curve's mean; its residuals give the robust one."""

    def python(d):
        return {"std_err": sf.survfit(formula, d, **options).rmst(horizon).std_err.to_numpy()}

    r = f"""# residuals() looks the data up again by its name, so the call holds the frame itself.
        fit <- eval(substitute({r_call("survfit", formula, options)}, list(d = d)))
        influence <- residuals(fit, times = {horizon}, type = "auc", collapse = FALSE, weighted = TRUE)
        list(std_err = sqrt(sum(rowsum(influence, d$id)^2)))"""
    return Case(name, {"d": d}, r, python)


def states_case(name, d, formula, times=(4.5, 6.0), every_step=True, **options):
    def python(d):
        fit = sf.survfit(formula, d, **options)
        found = {key: getattr(fit, key) for key in (*STATES, "n_transition", "cumhaz", "cumhaz_se")}
        found |= {key: inside(fit.pstate, getattr(fit, key)) for key in ("lower", "upper")}
        shape = (len(fit.labels), len(fit.states), -1)
        table = fit.table(times, extend=True).pstate.to_numpy().reshape(shape)
        whole = fit.rmst(fit.time.max(), extend=True).std_err.to_numpy()
        return {key: values[: None if every_step else 3] for key, values in found.items()} | {
            "states": np.array(fit.states),
            "p0": fit.p0,
            "table": table.swapaxes(0, 1).ravel(),
            "rmst": fit.rmst(times[-1], extend=True).rmst.to_numpy().reshape(shape).T.ravel(),
            "rmst_se": whole[: None if len(fit.labels) == 1 else 0],
        }

    sites = d[options["cluster"]].nunique() if "cluster" in options else np.inf
    scale = (1 + 1 / (sites - 1)) ** 0.5
    r = f"""{INSIDE}
        fit <- {r_survfit(formula, options)}
        # R leaves memory unset in the error of a transition that a group never makes.
        fit$std.chaz[fit$cumhaz == 0] <- 0
        found <- with(unclass(fit), list(time = time, n_risk = n.risk, n_event = n.event, n_censor = n.censor,
            pstate = pstate, std_err = std.err, lower = inside(pstate, lower), upper = inside(pstate, upper),
            n_transition = n.transition, cumhaz = cumhaz, cumhaz_se = std.chaz))
        c(lapply(found, function(x) unname(head(x, {"Inf" if every_step else 3}))), list(
            states = fit$states, p0 = unname(rbind(fit$p0)),
            table = c(summary(fit, times = c{times}, extend = TRUE)$pstate),
            rmst = unname(summary(fit, rmean = {times[-1]})$table[, "rmean"]),
            rmst_se = if (is.null(fit$strata)) unname(summary(fit)$table[, "se(rmean)"]) * {scale} else numeric()))"""
    return Case(name, {"d": d}, r, python)


def rank_case(name, d, formula, **options):
    def python(d):
        test = sf.survdiff(formula, d, **options)
        return {
            "n": test.n,
            "observed": test.observed.to_numpy(),
            "expected": test.expected.to_numpy(),
            "variance": test.variance.to_numpy(),
            "test": [test.statistic, test.pvalue],
        }

    r = f"""fit <- {r_call("survdiff", formula, options)}
        list(n = c(fit$n), observed = rowSums(cbind(fit$obs)), expected = rowSums(cbind(fit$exp)),
             variance = fit$var, test = c(fit$chisq, fit$pvalue))"""
    return Case(name, {"d": d}, r, python)


def score_case(name, d, terms):
    """R's survdiff takes no start-stop rows, but the log-rank test is the exact Cox model's score test."""
    formula = f"Surv(start, stop, event) ~ {terms}"
    r = f'list(statistic = coxph({formula}, d, ties = "exact", iter.max = 0)$score)'
    return Case(name, {"d": d}, r, lambda d: {"statistic": sf.survdiff(formula, d, id=d.index).statistic})


def generated(seed=0):
    """Every mix of ties, late entry, weights and clusters, on data drawn from ``seed``."""
    scales, sides = cycle(["log", "log-log", "plain", "logit", "arcsin"]), cycle(["g", "1", "g"])
    variants = [
        {},
        {"weights": "k"},
        {"weights": "w"},
        {"weights": "w", "robust": False},
        {"cluster": "site"},
        {"weights": "w", "cluster": "site"},
        {"stype": 2, "weights": "k"},
        {"stype": 2, "ctype": 2},
        {"start_time": 1.0},
    ]
    by_id = [{"id": "id"}, {"id": "id", "weights": "w", "cluster": "site"}]
    mixes = [*product(RESPONSES, variants), ("right", {"robust": True}), *product(["counting"], by_id)]
    for number, (tied, (kind, options)) in enumerate(product([True, False], mixes)):
        d, side = histories(seed + number, 12, tied), "1" if "id" in options else next(sides)
        formula = f"{RESPONSES[kind]} ~ {side}"
        yield curves_case(f"{formula}, tied {tied}, {options}", d, formula, conf_type=next(scales), **options)
    for number, (tied, weights) in enumerate(product([True, False], [{}, {"weights": "w"}])):
        d, name = histories(seed + 100 + number, 12, tied), f"tied {tied}, {weights}"
        # R stops on multi-state curves with arcsine limits.
        side, scale = "g" if tied == bool(weights) else "1", ["log", "log-log", "plain", "logit"][number]
        competing, general = f"Surv(stop - start, to) ~ {side}", "Surv(start, stop, to)"
        yield states_case(f"competing {name}", d, competing, conf_type=scale, **weights)
        yield states_case(f"competing clusters {name}", d, competing, cluster="site", **weights)
        yield states_case(f"states {name}", d, f"{general} ~ {side}", id="id", conf_type=scale, **weights)
        yield each_group_case(f"competing groups {name}", d, "Surv(stop - start, to)", "g", **weights)
        yield states_case(f"istate {name}", d, f"{general} ~ 1", id="id", istate="was", **weights)
        yield each_group_case(
            f"istate groups {name}", d, general, "g", id="id", istate="was", cluster="site", **weights
        )
        yield each_group_case(
            f"id groups {name}", d, RESPONSES["counting"], "g", id="id", robust=True, **weights
        )
        d = histories(seed + 200 + number, 40, tied)
        for terms, rho in (("site", 0), ("g + strata(site)", 1), ("g + k + strata(was)", -0.5)):
            yield rank_case(f"test {terms} {name}", d, f"Surv(stop, event) ~ {terms}", rho=rho)
        yield score_case(f"start-stop test {name}", d[:30], "factor(k) + strata(g)" if side == "g" else "g")
        formula = "Surv(start, stop, event) ~ 1"
        yield robust_mean_case(f"robust mean {name}", d, formula, 5.0, id="id", **weights)


lung, mgus, cgd = (sf.datasets.load(name) for name in ("lung", "mgus2", "cgd"))
mgus = mgus.assign(
    etime=mgus.ptime.where(mgus.pstat == 1, mgus.futime),
    cause=pd.Categorical.from_codes(np.where(mgus.pstat == 1, 1, 2 * mgus.death), ["censor", "pcm", "death"]),
)
unweighed = histories(7, 12, tied=False).assign(w=lambda d: d.w * (d.index % 3 > 0))
YEARS = {"times": (100.0, 200.0, 365.0), "every_step": False}

CASES = [
    *generated(),
    curves_case("weights of zero", unweighed, "Surv(stop, event) ~ 1", weights="w"),
    states_case(
        "a cause before start_time only",
        unweighed.assign(to=lambda d: d.to.where((d.stop < 3) | (d.to != "dead"), "none")),
        "Surv(stop, to) ~ 1",
        start_time=3.0,
    ),
    curves_case("lung by sex and ECOG", lung, "Surv(time, status) ~ sex + ph.ecog", **YEARS),
    curves_case("lung by institution", lung, "Surv(time, status) ~ sex", cluster="inst", **YEARS),
    curves_case("cgd", cgd, "Surv(tstart, tstop, status) ~ treat", cluster="id", conf_int=0.9, **YEARS),
    each_group_case("cgd by id", cgd, "Surv(tstart, tstop, status)", "treat", id="id"),
    states_case("mgus2", mgus, "Surv(etime, cause) ~ sex", **YEARS),
    rank_case("lung test", lung, "Surv(time, status) ~ pat.karno + strata(inst)"),
    rank_case("lung Peto test", lung, "Surv(time, status) ~ sex + ph.ecog", rho=1),
]
