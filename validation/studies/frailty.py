"""Whether a simulated frailty is recovered: ``python -m validation.studies.frailty [SAMPLES]``.

The coefficient shown is that of a treatment given to whole groups, which the frailty matters most to.
"""

import sys

import numpy as np
import pandas as pd
from tabulate import tabulate

import survform as sf

COEFFICIENTS = [0.7, 0.5]
#: Rows, groups, the variance, the share censored, and how many distinct times there are.
DESIGNS = {
    "50 groups of 20": (1000, 50, 0.5, 0.3, None),
    "8 groups of 100": (800, 8, 0.25, 0.3, None),
    "4 groups of 100": (400, 4, 0.25, 0.3, None),
    "300 pairs": (600, 300, 0.5, 0.3, None),
    "100 groups of 20, 5% events": (2000, 100, 0.5, 0.95, None),
    "50 groups of 20, 6 times": (1000, 50, 0.5, 0.3, 6),
    "50 groups of 20, no frailty": (1000, 50, 0.0, 0.3, None),
    "100 groups of 10 in 50 strata": (1000, 100, 0.5, 0.3, None, 2),
}


def sample(seed, dist, rows, groups, variance, censored, times, in_stratum=None):
    treated = np.arange(rows) * groups // rows % 2
    x = pd.DataFrame({"treated": treated, "x": np.random.default_rng([seed, 1]).normal(size=rows)})
    shared = {"groups": groups, "frailty_variance": variance, "frailty_dist": dist}
    data = sf.simulate.cox(
        rows, coef=COEFFICIENTS, covariates=x, censored_fraction=censored, seed=seed, **shared
    )
    if in_stratum:
        data["stratum"] = np.arange(rows) * groups // rows // in_stratum
    return data.assign(time=pd.qcut(data.time, times, labels=False) + 1) if times else data


def recovery(dist, design, samples, options=""):
    """Over the samples: the mean estimates, how often their intervals cover, and how often the tests reject."""
    found, variance = [], design[2]
    for seed in range(samples):
        data = sample(seed, dist, *design)
        strata = " + strata(stratum)" * ("stratum" in data)
        fit = sf.coxph(f'Surv(time, event) ~ treated + x + frailty(group, "{dist}"{options}){strata}', data)
        (lower, upper), limits = fit.frailty_interval(), fit.conf_int()
        covered = (limits[0] <= COEFFICIENTS) & (limits[1] >= COEFFICIENTS)
        found.append(
            {
                "variance": fit.frailty_variance,
                "covered": lower <= variance <= upper,
                "treated": fit.params["treated"],
                "treated covered": covered["treated"],
                "x": fit.params["x"],
                "x covered": covered["x"],
                "frailty found": fit.tests["p"]["No frailty"] < 0.05,
                "zph rejects": fit.zph().table["p"]["GLOBAL"] < 0.05,
            }
        )
    return pd.DataFrame(found).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    rows = [
        {"frailty": dist.title(), "data": name, **recovery(dist, design, count)}
        for dist in ("gamma", "gaussian")
        for name, design in DESIGNS.items()
    ]
    as_in_r = recovery("gamma", DESIGNS["8 groups of 100"], count, ', method = "em"')
    rows.append({"frailty": 'Gamma, `method = "em"`', "data": "8 groups of 100", **as_in_r})
    print(tabulate(rows, "keys", "github", floatfmt=["", "", *[".3f", ".1%"] * 3, ".1%", ".1%"]))
