"""Each generator's data, fitted by R's own estimator, against the truth that it was drawn from.

R returns its estimates' distances from the truth, and the Python side says that they should be zero.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special

from survform import simulate
from validation.cases import Case

N = 20_000
BETA = [0.7, -0.4]
TIMES = np.array([0.5, 1.0, 2.0])
RATES = np.array([[-0.4, 0.3, 0.1], [0.2, -0.7, 0.5], [0, 0, 0]])
DISTANCE = "z <- function(estimate, se) list(z = as.vector((estimate - truth) / se))\n"
COEFFICIENTS = "z(coef(fit), sqrt(diag(vcov(fit))))"


def recovers(name, frame, truth, r, packages=()):
    truth = np.ravel(truth)
    return Case(
        name,
        {"d": frame, "truth": truth, "times": TIMES},
        DISTANCE + r,
        lambda **_: {"z": np.zeros(len(truth))},
        "recovery",
        packages=packages,
    )


def cox_cases():
    frame = simulate.cox(N, coef=BETA, lam=0.3, rho=1.5, seed=1)
    yield recovers(
        "cox by coxph", frame, BETA, f"fit <- coxph(Surv(time, event) ~ x1 + x2, d); {COEFFICIENTS}"
    )
    yield recovers(
        "cox by Weibull survreg",
        frame,
        np.append(-np.array([np.log(0.3), *BETA]) / 1.5, -np.log(1.5)),
        """fit <- survreg(Surv(time, event) ~ x1 + x2, d)
           z(c(coef(fit), log(fit$scale)), sqrt(diag(vcov(fit))))""",
    )
    yield recovers(
        "cox by survfit",
        frame,
        simulate.true_survival(frame, TIMES).mean(),
        "s <- summary(survfit(Surv(time, event) ~ 1, d), times = times); z(s$surv, s$std.err)",
    )
    for risk, term in {"square": "u^2", "gaussian": "3 * exp(-u^2)"}.items():
        frame = simulate.cox(N, coef=BETA, risk=risk, censoring="exponential", seed=2)
        r = f"d$u <- .7 * d$x1 - .4 * d$x2; fit <- coxph(Surv(time, event) ~ I({term}), d, timefix = FALSE)"
        yield recovers(f"{risk} risk by coxph", frame, [1.0], f"{r}; {COEFFICIENTS}")
    frame = simulate.time_dependent(N, coef=BETA, lam=0.5, rho=1.3, seed=3)
    r = f"fit <- coxph(Surv(start, stop, event) ~ x1 + x2, d, timefix = FALSE); {COEFFICIENTS}"
    yield recovers("time_dependent by coxph", frame, BETA, r)


def nearest_mtlr(frame, grid):
    """The curves of ``frame``'s rows under the MTLR model nearest, in expected log-likelihood, to its truth."""
    x, weights = np.polynomial.hermite_e.hermegauss(41)
    nodes = pd.DataFrame({"x1": x})
    nodes.attrs = frame.attrs
    shares = -np.diff(simulate.true_survival(nodes, grid), prepend=1, append=0) * weights[:, None]

    def log_shares(params, x):
        scores = np.pad(np.polynomial.polynomial.polyvander(x, 1) @ params.reshape(2, -1), [(0, 0), (0, 1)])
        return special.log_softmax(scores, axis=1)

    best = optimize.minimize(lambda params: -(shares * log_shares(params, x)).sum(), np.zeros(2 * len(grid)))
    return 1 - np.exp(log_shares(best.x, frame["x1"])).cumsum(axis=1)[:, :-1]


def mtlr_cases():
    """MTLR holds a Cox model exactly for two arms. For a continuous covariate it misses by 0.08 at x = 2."""
    grid = np.arange(1, 25) / 8
    r = """curves <- predict(mtlr(Surv(time, event) ~ x1, d, time_points = grid, C1 = 0.001), new)
           list(survival = unname(t(curves[match(grid, curves$time), -1])))"""
    draw = partial(simulate.cox, 10_000, coef=[0.7], lam=0.3, rho=1.5, seed=4)
    # Censoring would weight the intervals, and so move the nearest model.
    for name, frame, values, truth in [
        ("two arms", draw(covariates={"x1": [0, 1] * 5000}), [0, 1], simulate.true_survival),
        ("a continuous covariate", draw(censoring=None), [-2, 0, 2], nearest_mtlr),
    ]:
        yield Case(
            f"cox by mtlr, {name}",
            {"d": frame, "grid": grid, "new": frame[: len(values)].assign(x1=values)},
            r,
            lambda d, grid, new, truth=truth: {"survival": np.asarray(truth(new, grid))},
            "recovered_curve",
            packages=("MTLR",),
        )


def aft_cases():
    for seed, dist in enumerate(["lognormal", "weibull", "loglogistic"], 5):
        yield recovers(
            f"{dist} aft by survreg",
            simulate.aft(N, coef=BETA, sigma=0.6, dist=dist, seed=seed),
            [0, *BETA, np.log(0.6)],
            f"""fit <- survreg(Surv(time, event) ~ x1 + x2, d, dist = "{dist}")
                z(c(coef(fit), log(fit$scale)), sqrt(diag(vcov(fit))))""",
        )


def competing_cases():
    coef = [BETA, [-0.3, 0.5]]
    frame = simulate.competing_risks(5000, coef=coef, lam=[0.3, 0.2], rho=[0.8, 1.6], seed=8)
    for cause in (1, 2):
        r = f"fit <- coxph(Surv(time, cause == {cause}) ~ x1 + x2, d); {COEFFICIENTS}"
        yield recovers(f"cause {cause} by coxph", frame, coef[cause - 1], r)
    yield recovers(
        "competing_risks by survfit",
        frame,
        [simulate.true_incidence(frame, TIMES, cause).mean() for cause in (1, 2)],
        "s <- summary(survfit(Surv(time, cause) ~ 1, d), times = times); z(s$pstate[, -1], s$std.err[, -1])",
    )


def markov_cases():
    yield recovers(
        "markov by survfit",
        simulate.markov(2000, generator=RATES, seed=9),
        np.transpose([simulate.transition_matrix(RATES, t).loc[1] for t in TIMES]),
        """fit <- survfit(Surv(start, stop, factor(to_state)) ~ 1, d, id = id, istate = factor(from_state))
           s <- summary(fit, times = times); z(s$pstate, s$std.err)""",
    )
    yield recovers(
        "markov with covariates by coxph",
        simulate.markov(N, generator=RATES, coef={(2, 1): BETA}, seed=10),
        BETA,
        f"""fit <- coxph(Surv(start, stop, to_state == 1) ~ x1 + x2, d[d$from_state == 2, ], timefix = FALSE)
            {COEFFICIENTS}""",
    )
    yield recovers(
        "markov at visits by msm",
        simulate.markov(2000, generator=RATES, visits=range(6), seed=11),
        np.log(RATES[RATES > 0]),
        """fit <- msm(state ~ time, id, d, qmatrix = rbind(c(0, .2, .2), c(.2, 0, .2), 0),
                      control = list(fnscale = 1e4))
           z(fit$estimates, sqrt(diag(fit$covmat)))""",
        ("msm",),
    )
    step = simulate.transition_matrix([[-0.3, 0.3], [0.15, -0.15]])
    yield recovers(
        "hidden_markov by msm",
        simulate.hidden_markov(400, transition=step, means=[0, 2], sds=[1, 0.6], seed=12),
        [np.log(0.3), np.log(0.15), 0, 0, 2, np.log(0.6)],
        """fit <- msm(y ~ time, id, d, qmatrix = rbind(c(0, .2), c(.2, 0)),
                      hmodel = list(hmmNorm(-1, 1), hmmNorm(3, 1)), control = list(fnscale = 1e4))
           z(fit$estimates[1:6], sqrt(diag(fit$covmat))[1:6])""",
        ("msm",),
    )


CASES = [*cox_cases(), *mtlr_cases(), *aft_cases(), *competing_cases(), *markov_cases()]
