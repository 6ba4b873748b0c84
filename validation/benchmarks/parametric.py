"""Parametric fits that R leaves to flexsurv, and survreg with many strata, each with its printed summary."""

import numpy as np
import survival.r_api as rust

import survform as sf
from validation.benchmarks.contenders import R, Row, printed, printed_survival
from validation.benchmarks.samples import cohort

TERMS = "x1 + x2 + x3 + x4 + x5"


def rows(n, strata=1):
    def make(seed):
        data, random = cohort(n, 5, seed), np.random.default_rng(seed)
        # flexsurv's search needs times near 1.
        time = data["time"] / data["time"].mean()
        return data.assign(
            time=time, entry=time * random.uniform(0, 0.5, n), site=random.integers(strata, size=n)
        )

    return make


def row(name, data, dist, formula, peer, answer):
    ours = printed(lambda d: sf.survreg(formula, d, dist=dist), lambda fit: fit.llf)
    # flexsurv prints its table of coefficients from the fit; its summary() is a set of curves.
    shown = "summary(fit)" if peer == "survreg" else "fit"
    theirs = R(
        f'fit <- {peer}({formula}, data = d, dist = "{dist}"); capture.output(print({shown})); fit', answer
    )
    peers = {"R": theirs}
    if peer == "survreg":
        peers["survival"] = printed_survival(
            lambda d: rust.survreg(formula, data=d, dist=dist), lambda fit: fit.loglik[1]
        )
    return Row(name, data, {"survreg": ours}, peers)


def flexsurv(name, dist, response="time"):
    formula = f"Surv({response}, event) ~ {TERMS}"
    return row(f"{name}, 10,000 rows", rows(10_000), dist, formula, "flexsurv::flexsurvreg", "result$loglik")


ROWS = [
    flexsurv("Gompertz", "gompertz"),
    flexsurv("Generalised gamma", "gengamma"),
    flexsurv("Weibull with late entry", "weibull", "entry, time"),
    flexsurv("Generalised gamma with late entry", "gengamma", "entry, time"),
    row(
        "survreg with 2,000 strata, 40,000 rows",
        rows(40_000, 2000),
        "weibull",
        f"Surv(time, event) ~ {TERMS} + strata(site)",
        "survreg",
        "result$loglik[2]",
    ),
]
