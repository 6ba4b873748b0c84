"""``sf.msm`` against R's msm, on simulated data and on the cav and fev data that msm distributes."""

import numpy as np
import pandas as pd

import survform as sf
from validation.cases import Case

ILLNESS = np.array([[-0.45, 0.35, 0.1], [0.25, -0.65, 0.4], [0, 0, 0]])
CYCLE = np.array([[-0.8, 0.8, 0], [0, -0.6, 0.6], [0.7, 0, -0.7]])
PROGRESSIVE = np.array([[-0.4, 0.4, 0], [0, -0.4, 0.4], [0, 0, 0]])
CAV = np.array([[0, 0.25, 0, 0.25], [0.166, 0, 0.166, 0.166], [0, 0.25, 0, 0.25], [0, 0, 0, 0]])
BOUNDS = ["estimate", "lower", "upper"]

# R's default stop is short of the optimum. Its BFGS never gets there if the first state's law is free, and on
# fev only unscaled; nlm is not used elsewhere, as its Hessian is cruder.
BFGS = "control = list(fnscale = nrow(d), reltol = 1e-15, maxit = 1000)"
UNSCALED = "control = list(reltol = 1e-16, maxit = 1000)"
NEWTON = 'opt.method = "nlm", gradtol = 1e-9'
FIT = """fit <- msm({arguments}, subject = id, data = d, qmatrix = q, {optimiser})
         rates <- qmatrix.msm(fit); cells <- t(rates$estimates != 0)
         out <- list(deviance = fit$minus2loglik, aic = AIC(fit), p = matrix(pmatrix.msm(fit, 2), nrow(q)),
           rates = cbind(t(rates$estimates)[cells], t(rates$L)[cells], t(rates$U)[cells]),
           sojourn = unname(as.matrix(sojourn.msm(fit))))
         if (fit$qcmodel$ncovs) out$ratios <- unname(do.call(rbind, hazard.msm(fit)))
      """
HIDDEN = """out$means <- unname(fit$hmodel$pars[fit$hmodel$plabs == "mean"])
            out$sds <- unname(fit$hmodel$pars[fit$hmodel$plabs == "sd"])
            out$mean_bounds <- unname(fit$hmodel$ci[fit$hmodel$plabs == "mean", ])
            out$sd_bounds <- unname(fit$hmodel$ci[fit$hmodel$plabs == "sd", ])
            decoded <- viterbi.msm(fit)[1:200, ]
            out$path <- decoded$fitted
            # Before an exact death R's posterior takes the death as found at a visit, unlike its likelihood.
            if (is.null(fit$call$deathexact)) out$posterior <- unname(as.matrix(decoded$pstate))
         """


def quantities(fit, hidden):
    found = {
        "deviance": -2 * fit.llf,
        "aic": fit.aic,
        "p": fit.pmatrix(2).to_numpy(),
        "rates": fit.rates()[BOUNDS].to_numpy(),
        "sojourn": fit.sojourn().to_numpy(),
    }
    if len(fit.hazard_ratios):
        found["ratios"] = fit.hazard_ratios[BOUNDS].to_numpy()
    if hidden:
        decoded, laws = fit.decode().dropna()[:200], fit.emissions()
        for name in ("mean", "sd"):
            found[f"{name}s"] = laws.loc[name, "estimate"].to_numpy()
            found[f"{name}_bounds"] = laws.loc[name, ["lower", "upper"]].to_numpy()
        found["path"] = decoded["state"].to_numpy()
        if not fit._structure.fatal.any():
            found["posterior"] = decoded.iloc[:, 1:].to_numpy()
    return found


def case(
    name,
    frame,
    q,
    arguments,
    formula="state ~ time",
    *,
    before="",
    read=lambda d: d,
    optimiser=BFGS,
    **options,
):
    """``frame`` is the data or its file's name; ``before`` and ``read`` prepare it in R and in Python."""
    hidden, stored = "emissions" in options, isinstance(frame, str)
    return Case(
        name,
        {"q": q} if stored else {"d": frame, "q": q},
        f"{before}\n{FIT.format(arguments=arguments, optimiser=optimiser)}\n{HIDDEN * hidden}\nout",
        lambda d, q: quantities(sf.msm(formula, read(d), subject="id", qmatrix=q, **options), hidden),
        "msm",
        {"deviance": "cox_fit", "aic": "cox_fit"} | ({"path": "exact"} if hidden else {}),
        ("msm",),
        {"d": frame} if stored else {},
    )


def clinic(n, seed):
    """Irregular visits and exact deaths, with a factor, and a covariate that changes between visits."""
    random = np.random.default_rng(seed)
    stays = sf.simulate.markov(n, generator=ILLNESS, coef={(1, 2): [0.5]}, cens_par=10, seed=seed)
    times = random.uniform(0.3, 1.5, (n, 8)).cumsum(axis=1).round(1) * (np.arange(8) > 0)
    visits = stays.merge(pd.DataFrame({"id": np.arange(1, n + 1).repeat(8), "time": times.ravel()}))
    visits = visits.query("start <= time < stop").assign(state=lambda d: d.from_state)
    deaths = stays.query("to_state == 3").assign(time=lambda d: d.stop, state=3)
    frame = pd.concat([visits, deaths]).sort_values(["id", "time"], ignore_index=True)
    frame["y"] = np.where(frame.state == 3, 999, random.normal(2.5 * frame.state, 0.5 + frame.state / 4))
    frame["dose"] = random.integers(3, size=len(frame))
    frame["site"] = np.array(["north", "east", "south"])[frame.id % 3]
    return frame[["id", "time", "state", "y", "x1", "dose", "site"]].assign(w=1 + frame.id % 3 / 2)


def panel(generator, seed):
    frame = sf.simulate.markov(300, generator=generator, visits=[0, 0.5, 1, 2, 3, 5], seed=seed)
    return frame[frame.groupby("id").id.transform("size") > 1]


def with_gaps(frame):
    """A covariate is missing at every death and at some visits, and so is the state at some others."""
    row = np.arange(len(frame))
    inner = (frame.id == frame.id.shift(-1)) & (frame.id == frame.id.shift())
    return frame.assign(
        dose=frame.dose.mask((frame.state == 3) | (inner & (row % 17 == 0))),
        state=frame.state.mask(inner & (row % 23 == 0)),
    )


def long_form(stays):
    ends = stays.groupby("id").tail(1)
    ends = ends.assign(start=ends.stop, from_state=ends.to_state.where(ends.to_state > 0, ends.from_state))
    return pd.concat([stays, ends]).sort_values(["id", "start"], ignore_index=True)


CLINIC = clinic(300, 1)
STAYS = sf.simulate.markov(200, generator=ILLNESS, coef=[0.4], seed=2)
STEP = sf.simulate.transition_matrix([[-0.3, 0.3], [0.2, -0.2]])
CHAIN = sf.simulate.hidden_markov(
    100, transition=STEP, means=[0, 2.5], sds=[1, 0.7], initial=[0.6, 0.4], seed=3
)
EXACT = "from_state ~ start, exacttimes = TRUE, covariates = ~ x1"
TWO = np.array([[0, 0.3], [0.3, 0]])
NORMALS = "y ~ time, hmodel = list(hmmNorm(0, 1), hmmNorm(2, 1)), initprobs = c(.5, .5)"
LAWS = [(0, 1), (2, 1)]

CASES = [
    case("panel", panel(ILLNESS, 4), ILLNESS, "state ~ time"),
    case("complex eigenvalues", panel(CYCLE, 5), CYCLE, "state ~ time"),
    case("repeated eigenvalues at the start", panel(PROGRESSIVE, 6), PROGRESSIVE, "state ~ time"),
    case("exact deaths", CLINIC, ILLNESS, "state ~ time, deathexact = 3", deathexact=3),
    case(
        "a factor and a changing covariate, with gaps",
        with_gaps(CLINIC),
        ILLNESS,
        "state ~ time, deathexact = 3, covariates = ~ site + dose",
        deathexact=3,
        covariates="~ site + dose",
    ),
    case(
        "weights",
        CLINIC,
        ILLNESS,
        "state ~ time, deathexact = 3, subject.weights = w",
        deathexact=3,
        weights="w",
        weight_type="frequency",
    ),
    case(
        "exact times",
        long_form(STAYS),
        ILLNESS,
        EXACT,
        "from_state ~ start",
        exacttimes=True,
        covariates="~ x1",
    ),
    case(
        "stays",
        long_form(STAYS),
        ILLNESS,
        EXACT,
        "Surv(start, stop, to_state) ~ from_state",
        read=lambda d: d[d.start < d.stop],
        covariates="~ x1",
    ),
    case("hidden, from a given law", CHAIN, TWO, NORMALS, "y ~ time", emissions=LAWS, initial=[0.5, 0.5]),
    case(
        "hidden, from an estimated law",
        CHAIN,
        TWO,
        f"{NORMALS}, est.initprobs = TRUE",
        "y ~ time",
        emissions="gaussian",
        initial="estimate",
        optimiser=NEWTON,
    ),
    case(
        "hidden, with exact deaths and a covariate",
        CLINIC,
        ILLNESS,
        "y ~ time, hmodel = list(hmmNorm(2, 1), hmmNorm(5, 1), hmmIdent(999)), "
        "deathexact = 3, covariates = ~ x1",
        "y ~ time",
        emissions=[(2, 1), (5, 1), 999],
        initial=1,
        deathexact=3,
        covariates="~ x1",
    ),
    case("cav", "msm_cav.csv", CAV, "state ~ time, deathexact = 4", deathexact=4),
    case(
        "fev",
        "msm_fev.csv",
        np.array([[0, 0.2], [0, 0]]),
        "fev ~ years, hmodel = list(hmmNorm(100, 16), hmmNorm(54, 18))",
        "fev ~ I(time / 365.25)",
        before="d <- transform(d[d$event == 0, ], years = time / 365.25)",
        emissions=[(100, 16), (54, 18)],
        initial=1,
        subset="event == 0",
        optimiser=UNSCALED,
    ),
]
