"""Random log-rank and G-rho tests."""

import numpy as np
import pandas as pd
from scipy import stats

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Sides, Trial

READINGS = {
    "n": Reading("c(fit$n)", lambda test: test.n),
    "observed": Reading("rowSums(cbind(fit$obs))", lambda test: test.observed),
    "expected": Reading("rowSums(cbind(fit$exp))", lambda test: test.expected),
    "variance": Reading("fit$var", lambda test: test.variance),
    "test": Reading("cbind(fit$chisq, fit$pvalue)", lambda test: [[test.statistic, test.pvalue]]),
}


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed, without=["late entry", "weights"])
    side = "z" if "tiny" in draw.features else draw.pick(["z", "g", "z + g"])
    formula, rho = f"{draw.response} ~ {side}{draw.strata()}", draw.pick([0, 0, 1, 0.5, 2])
    used = draw.data if "strata" in formula else draw.data.assign(s=0)
    return Trial(
        f"survdiff({formula}, rho = {rho}); {', '.join(draw.features)}",
        {"d": draw.data},
        f"survdiff({formula}, d, rho = {rho})",
        lambda: sf.survdiff(formula, draw.data, rho=rho),
        READINGS,
        {"A singular variance": lambda sides: _singular(sides, used, side.split(" + "), rho)},
    )


def _singular(sides: Sides, d: pd.DataFrame, columns: list[str], rho: float) -> bool:
    """R fails where the variance is singular. Sum over the risk sets, and take the generalised inverse."""
    if "!fit" not in sides.theirs:
        return False
    d = d.dropna(subset=["time", "event", "s", *columns])
    members = np.column_stack([d.index.isin(rows.index) for _, rows in d.groupby(columns, sort=False)])
    # en_US order, which ignores case.
    keys = [tuple(str(part).lower() for part in key) for key, _ in d.groupby(columns, sort=False)]
    members = members[:, sorted(range(len(keys)), key=keys.__getitem__)]
    observed, expected, variance = np.zeros(len(keys)), np.zeros(len(keys)), np.zeros((len(keys), len(keys)))
    for stratum in d.s.unique():
        survival = 1.0
        for time in np.unique(d.time[(d.s == stratum) & (d.event == 1)]):
            at_risk = (d.s == stratum) & (d.time >= time)
            dying = at_risk & (d.time == time) & (d.event == 1)
            n, deaths, shares, weight = (
                at_risk.sum(),
                dying.sum(),
                members[at_risk].mean(axis=0),
                survival**rho,
            )
            observed += weight * members[dying].sum(axis=0)
            expected += weight * deaths * shares
            variance += (
                weight**2
                * deaths
                * (n - deaths)
                / max(n - 1, 1)
                * (np.diag(shares) - np.outer(shares, shares))
            )
            survival *= 1 - deaths / n
    statistic = (observed - expected) @ np.linalg.pinv(variance, 1e-10) @ (observed - expected)
    test = [[statistic, stats.chi2.sf(statistic, np.linalg.matrix_rank(variance, 1e-10))]]
    found = {"n": members.sum(axis=0), "observed": observed, "expected": expected, "variance": variance}
    return sides.confirm(found | {"test": test})
