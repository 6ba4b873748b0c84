"""Shared frailties, with the summary, which in survform has the profile interval. The answers are log-likelihoods."""

import numpy as np
import survival.r_api as rust

import survform as sf
from validation.benchmarks.contenders import Row, printed, printed_r, printed_survival
from validation.benchmarks.samples import formula


def grouped(n, groups, dist):
    """Five columns, and times in days over ten years."""

    def draw(seed):
        shared = {"groups": groups, "frailty_variance": 0.5, "frailty_dist": dist}
        data = sf.simulate.cox(n, coef=[0.5, -0.3, 0.2, 0, 0.1], censored_fraction=0.4, seed=seed, **shared)
        return data.assign(time=np.ceil(3650 * data.time / data.time.max()))

    return draw


def row(name, n, groups, dist):
    text = formula(5, f" + frailty.{dist}(group)")
    ours = printed(lambda d: sf.coxph(text, d), lambda fit: fit.llf)
    peers = {
        "R": printed_r(f"coxph({text}, d)", "result$loglik[2]"),
        "survival": printed_survival(
            lambda d: rust.coxph(text, data=d), lambda fit: fit.loglik[1], penalised=True
        ),
    }
    return Row(name, grouped(n, groups, dist), {"coxph": ours}, peers)


ROWS = [
    row("Gamma frailty, 100,000 rows in 2,000 groups", 100_000, 2000, "gamma"),
    row("Gaussian frailty, 100,000 rows in 2,000 groups", 100_000, 2000, "gaussian"),
    row("Gamma frailty, 1,000 rows in 50 groups", 1000, 50, "gamma"),
]
