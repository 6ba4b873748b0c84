"""The likelihood of survreg from SciPy's distributions, on R's model matrix, to judge where the two differ."""

import numpy as np
import pandas as pd
from scipy import stats

from validation.differential.separation import has_rising_ray
from validation.differential.trial import Sides, disagreement

LAWS = {
    "weibull": stats.gumbel_l,
    "exponential": stats.gumbel_l,
    "lognormal": stats.norm,
    "gaussian": stats.norm,
}


class Definition:
    """The rows that R used, and our estimate with zero for an aliased column."""

    def __init__(self, sides: Sides, d: pd.DataFrame) -> None:
        self.sides, self.fit, self.x = sides, sides.fit, sides.r("x")
        self.d, self.params = d.loc[sides.r("rows").astype(int)], np.nan_to_num(self.fit.params.to_numpy())
        self.logged, self.width = self.fit.model.dist not in ("gaussian", "logistic"), self.x.shape[1]
        strata = np.unique(self.d.s, return_inverse=True)[1]
        self.stratum = strata if len(self.params) > self.width + 1 else 0 * strata

    def location(self, params: np.ndarray) -> np.ndarray:
        return self.x @ params[: self.width] + self.d.o.to_numpy()

    @np.errstate(all="ignore")
    def rows(self, params: np.ndarray) -> np.ndarray:
        """Each row's weighted log-likelihood."""
        d, law = self.d, LAWS.get(self.fit.model.dist, stats.logistic)
        scale = np.exp(params[self.width :])[self.stratum] if len(params) > self.width else 1.0
        bounds = d[["lower", "upper"]].to_numpy().T
        lower, upper = ((np.log(bounds) if self.logged else bounds) - self.location(params)) / scale
        inside = np.where(lower > 0, law.sf(lower) - law.sf(upper), law.cdf(upper) - law.cdf(lower))
        density = law.logpdf(lower) - np.log(scale * (d.lower if self.logged else 1))
        kinds = [np.isnan(lower), np.isnan(upper), d.lower == d.upper]
        return d.w.to_numpy() * np.select(
            kinds, [law.logcdf(upper), law.logsf(lower), density], np.log(inside)
        )

    def loglik(self, params: np.ndarray) -> float:
        return self.rows(params).sum()

    def is_as_high(self) -> bool:
        """Whether our log-likelihood is what we report, and no lower than at R's estimate."""
        reached, rival = self.loglik(self.params), self.loglik(np.nan_to_num(self.sides.r("beta")))
        return abs(reached - self.fit.llf) < 1e-5 and not reached < rival - 1e-6

    def is_monotone(self) -> bool:
        """Whether some direction moves censored rows into their open ends, and no other row."""
        return has_rising_ray(np.vstack([self.x[self.d.lower.notna()], -self.x[self.d.upper.notna()]]))

    def shrinking_gain(self) -> float:
        """What the likelihood gains as the scales that have run down go from 1e-5 to 1e-7 of the time unit."""
        unit, is_scale = 1 if self.logged else self.d.time.max(), np.arange(len(self.params)) >= self.width
        wide, narrow = (
            self.loglik(np.where(is_scale, np.maximum(self.params, np.log(unit * least)), self.params))
            for least in (1e-5, 1e-7)
        )
        return narrow - wide

    def gains_from_no_scale(self) -> bool:
        """Whether some scale can shrink a thousandfold at no loss, as when every row lies inside its bounds."""
        reached, steps = self.loglik(self.params), np.log(1000) * np.eye(len(self.params))[self.width :]
        return any(self.loglik(self.params - step) >= reached - 1e-12 for step in steps)

    def covariance(self) -> np.ndarray | None:
        """By finite differences along the axes of our model-based covariance; None unless this is a peak."""
        claimed, step = self.fit._record.model_covariance, 1e-3
        free = claimed.diagonal() > 0
        axes = np.zeros((len(free), free.sum()))
        axes[free] = np.linalg.cholesky(claimed[np.ix_(free, free)])
        top = self.rows(self.params)

        def moved(directions: np.ndarray, by: float) -> list[np.ndarray]:
            return [np.array([self.rows(self.params + s * by * one) for one in directions]) for s in (1, -1)]

        scores = np.subtract(*moved(axes.T, step / 10)) / (step / 5)
        # If the claim is right, the curvature is -1 along every axis and along every diagonal between two.
        first, second = np.triu_indices(free.sum(), 1)
        directions = np.vstack([axes.T, (axes.T[first] + axes.T[second]) / np.sqrt(2)])
        curvature = (np.add(*moved(directions, step)) - 2 * top).sum(axis=1) / step**2
        if not (np.abs(scores.sum(axis=1)).max() < 1e-5 and np.abs(curvature + 1).max() < 1e-4):
            return None
        if not self.fit._record.robust:
            return claimed
        changes = pd.DataFrame(scores.T).groupby(self.d.k.to_numpy()).sum().to_numpy() @ axes.T
        return changes.T @ changes


def _definition(sides: Sides, d: pd.DataFrame, *, converged: bool) -> Definition | None:
    usable = sides.fit is not None and "x" in sides.theirs and sides.fit.converged == converged
    return Definition(sides, d) if usable else None


def unbounded(sides: Sides, d: pd.DataFrame) -> bool:
    """Where the events are fitted exactly, the likelihood rises for ever as a scale shrinks to round-off."""
    ours = _definition(sides, d, converged=False)
    return ours is not None and ours.shrinking_gain() > 0.1 and sides.waive("names")


def no_finite_estimate(sides: Sides, d: pd.DataFrame) -> bool:
    """The likelihood has a bound that no finite estimate reaches, and we come at least as near to it as R."""
    ours = _definition(sides, d, converged=False)
    if ours is None or not (ours.is_monotone() or ours.gains_from_no_scale()):
        return False
    return ours.is_as_high() and sides.waive("names")


def r_stops_short(sides: Sides, d: pd.DataFrame) -> bool:
    """Our estimate is a peak with the errors that we report, and R's is another point, and no higher."""
    ours = _definition(sides, d, converged=True)
    # Each parameter is a column of its own, so that a large one does not hide the gap in a small one.
    if ours is None or not ours.is_as_high() or not disagreement([ours.fit.params], [sides.r("beta")]):
        return False
    if (covariance := ours.covariance()) is None:
        return False
    errors = np.where(ours.fit.params.isna(), np.nan, np.sqrt(covariance.diagonal()))
    defined = {
        "loglik": ours.loglik(ours.params),
        "se": [errors],
        "z": ours.params / errors,
        "lp": ours.location(ours.params),
    }
    return sides.confirm(defined) | sides.waive("names", *defined)


DIFFERENCES = {
    "The likelihood has no bound as a scale shrinks": unbounded,
    "No finite estimate": no_finite_estimate,
    "R stops short of the maximum": r_stops_short,
}
