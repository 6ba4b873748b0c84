"""Cox quantities from their definitions, one risk set at a time, to judge where survform and R differ.

Nothing here is a running sum, so nothing cancels. The model matrix and the response are R's.
"""

from functools import partial

import numpy as np

from validation.differential.separation import has_rising_ray
from validation.differential.trial import OUT_OF_RANGE, Sides, disagreement

#: What no difference in the estimates can excuse.
AT_ZERO = ("names", "counts", "null", "score test", "robust score")


class Definition:
    """The partial likelihood's parts at ``beta``."""

    def __init__(self, sides: Sides, beta: np.ndarray) -> None:
        self.sides, self.known, self.beta = sides, ~np.isnan(beta), np.nan_to_num(beta)
        self.start, self.stop, self.event, self.strata, self.w, self.offset, self.cluster = sides.r("rows").T
        self.x = sides.r("x") - sides.r("x").mean(axis=0)
        self.scores = self.x @ self.beta + self.offset
        self.loglik = (self.w * self.event) @ self.scores
        self.expected, self.residuals = np.zeros(len(self.x)), np.zeros(self.x.shape)
        self.slopes, self.curvatures = [], []
        #: For each term of the likelihood: stratum, time, weight, log of the denominator, and the mean of x.
        self.terms = []
        for stratum, time in sorted(
            set(zip(self.strata[self.event == 1], self.stop[self.event == 1], strict=True))
        ):
            at_risk = self.at_risk(stratum, time)
            dying = at_risk & (self.stop == time) & (self.event == 1)
            if sides.fit._record.ties == "exact":
                self._add_exact(at_risk, dying)
                continue
            for gone in np.arange(dying.sum()) / dying.sum() * (sides.fit._record.ties == "efron"):
                self.terms.append((stratum, time, *self._add(at_risk * (1 - gone * dying), dying)))

    def at_risk(self, stratum: float, time: float) -> np.ndarray:
        return (self.strata == stratum) & (self.start < time) & (time <= self.stop)

    def _add(self, present: np.ndarray, dying: np.ndarray) -> tuple[float, float, np.ndarray]:
        weight, top = self.w[dying].mean(), self.scores[present > 0].max()
        risks = present * np.exp(np.minimum(self.scores - top, 0))
        total = self.w @ risks
        mean = (self.w * risks) @ self.x / total
        expected, apart = weight * risks / total, self.x - mean
        self.loglik -= weight * (top + np.log(total))
        self.expected += expected
        self.residuals += (dying / dying.sum() - expected)[:, None] * apart
        self.slopes.append((self.w * dying) @ apart / dying.sum())
        self.curvatures.append(apart.T * (self.w * expected) @ apart)
        return weight, top + np.log(total), mean

    def _add_exact(self, at_risk: np.ndarray, dying: np.ndarray) -> None:
        """For each size of choice among the rows so far: its log total, and the mean and variance of its sum of x."""
        size, width = dying.sum() + 1, self.x.shape[1]
        sums = np.r_[0.0, np.full(size - 1, -np.inf)]
        mean, variance = np.zeros((size, width)), np.zeros((size, width, width))
        for score, x in zip(self.scores[at_risk], self.x[at_risk], strict=True):
            chosen = sums[:-1] + score
            sums[1:] = np.logaddexp(sums[1:], chosen)
            share = np.exp(chosen - np.nan_to_num(sums[1:]))[:, None, None]
            apart = mean[:-1] + x - mean[1:]
            between = apart[:, :, None] * apart[:, None]
            variance[1:] = share * variance[:-1] + (1 - share) * (variance[1:] + share * between)
            mean[1:] += share[:, 0] * apart
        self.loglik -= sums[-1]
        self.slopes.append(self.x[dying].sum(axis=0) - mean[-1])
        self.curvatures.append(variance[-1])

    def is_monotone(self) -> bool:
        """Whether some direction lifts every event to the top of its risk set, so that there is no maximum."""
        events = np.flatnonzero(self.event)
        rivals = np.array([self.at_risk(self.strata[row], self.stop[row]) for row in events])
        if self.sides.fit._record.ties == "exact":
            rivals &= (self.stop > self.stop[events, None]) | (self.event == 0)
        event, rival = np.nonzero(rivals)
        x = self.sides.r("x")
        return has_rising_ray(x[events[event]] - x[rival])

    def cluster_scores(self) -> np.ndarray:
        return (self.cluster == np.unique(self.cluster)[:, None]) * self.w @ self.residuals

    def variances(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse information, and the fit's own variance."""
        naive = _inverse(sum(self.curvatures) * np.outer(self.known, self.known))
        changes = self.cluster_scores() @ naive
        return naive, changes.T @ changes if self.sides.fit._record.robust else naive

    def hazard(self, stratum: float, x: np.ndarray, offset: float) -> np.ndarray:
        """At each stop time of a stratum: the time, the weight at risk, the cumulative hazard and its error."""
        variance, rows = self.variances()[1], []
        for time in np.unique(self.stop[self.strata == stratum]):
            total, spread, slope = 0.0, 0.0, np.zeros(len(x))
            for _, _, weight, log_sum, mean in (t for t in self.terms if t[0] == stratum and t[1] <= time):
                step = np.exp(x @ self.beta + offset - log_sum)
                total, spread, slope = (
                    total + weight * step,
                    spread + weight * step**2,
                    slope + weight * step * (x - mean),
                )
            rows.append(
                [
                    time,
                    self.w @ self.at_risk(stratum, time),
                    total,
                    np.sqrt(spread + slope @ variance @ slope),
                ]
            )
        return np.array(rows)

    def zph(self) -> np.ndarray:
        """For each term and for all, the score test of x·g(t) and its rank. R gives g at the event times."""
        g = dict(self.sides.r("g"))
        g = np.array([g[term[1]] for term in self.terms])
        g = (g - g.mean()) / (g.std() or 1)
        known, assign = self.known, self.sides.r("assign")[self.known]
        blocks = [np.tensordot(g**power, self.curvatures, 1)[np.ix_(known, known)] for power in range(3)]
        scale, rows = np.sqrt(blocks[0].diagonal()), []
        plain, mixed, squared = (block / np.outer(scale, scale) for block in blocks)
        left = squared - mixed @ np.linalg.lstsq(plain, mixed, 1e-11)[0]
        score = (g @ self.slopes)[known] / scale
        for chosen in [*(assign == term for term in np.unique(assign)), assign > 0]:
            sizes, axes = np.linalg.eigh(left[np.ix_(chosen, chosen)])
            kept = sizes > 1e-10
            rows.append([((score[chosen] @ axes)[kept] ** 2 / sizes[kept]).sum(), kept.sum()])
        return np.array(rows)

    def fitted(self) -> dict[str, np.ndarray]:
        """The residuals, and what follows from the variance."""
        naive, variance = self.variances()
        martingale, change = self.event - self.expected, self.w[:, None] * self.residuals @ naive
        deviance = -2 * (martingale + np.log(np.where(self.event, self.expected, 1)))
        errors = {
            "se": [np.where(self.known, np.sqrt(variance.diagonal()), np.nan)],
            "wald": self.beta @ _inverse(variance) @ self.beta,
        }
        if self.sides.fit._record.ties == "exact":
            return errors
        return errors | {
            "zph": self.zph(),
            "expected": self.expected,
            "martingale": martingale[:, None],
            "deviance": np.sign(martingale) * deviance,
            "score": self.residuals,
            "dfbeta": change,
            "dfbetas": change / np.sqrt(naive.diagonal()),
        }

    def predicted(self) -> dict[str, np.ndarray]:
        """Predictions for the new rows, which are among the fitted ones."""
        new, variance, assign = self.sides.r("new").astype(int), self.variances()[1], self.sides.r("assign")
        means = self.sides.r("means") - self.sides.r("x").mean(axis=0)
        own = (self.strata == self.strata[new, None]) * self.w
        stratified = bool(self.sides.fit._design.strata_names)
        x = self.x[new] - (own @ self.x / own.sum(axis=1, keepdims=True) if stratified else means)
        lp, se = (
            x @ self.beta + self.offset[new] - self.offset.mean() * stratified,
            np.sqrt((x @ variance * x).sum(axis=1)),
        )
        parts = np.array([(self.x[new] - means) * (assign == term) for term in np.unique(assign)])
        curve = self.hazard(self.strata[new[0]], self.x[new[0]], self.offset[new[0]])
        level = np.average(self.offset, weights=self.w)
        return {
            "lp": np.column_stack([lp, se]),
            "risk": np.column_stack([np.exp(lp), se * np.exp(lp)]),
            "terms": np.vstack([parts @ self.beta, np.sqrt((parts @ variance * parts).sum(axis=2))]).T,
            "curve": curve,
            "median": next(iter(curve[curve[:, 2] >= np.log(2), 0]), np.nan),
            "baseline": np.vstack([self.hazard(s, means, level)[:, [0, 2]] for s in np.unique(self.strata)]),
        }


def _inverse(matrix: np.ndarray) -> np.ndarray:
    scale = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
    return np.linalg.pinv(matrix / np.outer(scale, scale), 1e-11, hermitian=True) / np.outer(scale, scale)


def _judged(sides: Sides) -> dict[str, np.ndarray]:
    """All that can be defined, at R's coefficients."""
    if sides.fit is None or "rows" not in sides.theirs or sides.fit._record.ties == "exact":
        return {}
    with np.errstate(all="ignore"):
        definition = Definition(sides, sides.r("beta"))
        return definition.fitted() | (definition.predicted() if "curve" in sides.ours else {})


def offset_in_robust_score(sides: Sides) -> bool:
    """R's robust score test forgets the offset, and like its Wald test drops a column of extreme units."""
    if "robust score" not in sides.problems or "rows" not in sides.theirs:
        return False
    scores = Definition(sides, np.zeros(sides.r("beta").size)).cluster_scores()
    return sides.confirm({"robust score": scores.sum(0) @ _inverse(scores.T @ scores) @ scores.sum(0)})


def r_refuses(sides: Sides) -> bool:
    """R gives no curve for an interaction without its main effects, and no zph if that is singular."""
    if not any(f"!{name}" in sides.theirs for name in sides.problems):
        return False
    return sides.confirm(
        {name: value for name, value in _judged(sides).items() if f"!{name}" in sides.theirs}
    )


def wide_risks(sides: Sides) -> bool:
    """Where risks span many orders of magnitude, R's running sums cancel."""
    if "rows" not in sides.theirs:
        return False
    if np.ptp(np.vstack([sides.r("x"), sides.r("means")]) @ np.nan_to_num(sides.r("beta"))) < 10:
        return False
    return sides.confirm(_judged(sides))


def infinite_estimate(sides: Sides, *, out_of_range: bool = False) -> bool:
    """Where the likelihood has no maximum, each program stops where it likes, and what follows is arbitrary.

    We must name a column, and a linear program must find that there is no maximum. By the definition, our
    log-likelihood must be what we report and at least R's, unless our risks are ``out_of_range``.
    """
    if sides.fit is None or "rows" not in sides.theirs or not sides.fit._record.infinite.any():
        return False
    ours = Definition(sides, sides.fit.params.to_numpy())
    if abs(ours.loglik - sides.fit.llf) > 1e-6 or not ours.is_monotone():
        return False
    claimed = sides.r("loglik")[0]
    rival = claimed if np.isnan(sides.r("beta")).any() else Definition(sides, sides.r("beta")).loglik
    if out_of_range != (np.ptp(ours.scores) > 500) or (ours.loglik < rival - 1e-6 and not out_of_range):
        return False
    if "expected" in sides.ours and disagreement(sides.ours["expected"], ours.expected):
        return False
    return sides.waive(*AT_ZERO)


def no_information(sides: Sides) -> bool:
    """Where no column varies within any risk set, R reports zeros with no error."""
    if (
        sides.fit is None
        or "rows" not in sides.theirs
        or np.nan_to_num(sides.r("beta")).any()
        or sides.fit.params.notna().any()
    ):
        return False
    information = np.sum(Definition(sides, sides.r("beta")).curvatures, axis=0)
    flat = np.abs(information).max() <= 1e-12 * sides.r("x").var(axis=0).max()
    return flat and sides.waive("names", "counts", "null", "loglik", "converged")


def no_events(sides: Sides) -> bool:
    """Where the rows used hold no event, R returns a fit with nothing in it, and we refuse."""
    if "no events" not in sides.refused.get("fit", "") or "counts" not in sides.theirs:
        return False
    return sides.r("counts")[1] == 0 and sides.settle("fit")


def one_cluster(sides: Sides) -> bool:
    """The scores of a single cluster add to zero, so R's robust variance is round-off, and we refuse."""
    if "one cluster" not in sides.refused.get("fit", "") or "rows" not in sides.theirs:
        return False
    return np.ptp(sides.r("rows")[:, -1]) == 0 and sides.settle("fit")


def r_overflows(sides: Sides) -> bool:
    """R gives up if exp(xβ) overflows. By the definition, our estimate has no slope and the errors we report.

    With exact ties R raises no error, and returns NA for every coefficient.
    """
    if sides.fit is None or "rows" not in sides.theirs or not sides.fit.converged:
        return False
    emptied = sides.fit._record.ties == "exact" and np.isnan(sides.r("beta")).all()
    if not (sides.r("overflowed") or (emptied and sides.fit.params.notna().any())):
        return False
    definition = Definition(sides, sides.fit.params.to_numpy())
    slope = np.sum(definition.slopes, axis=0)
    if slope @ definition.variances()[0] @ slope > 1e-12:
        return False
    with np.errstate(all="ignore"):
        defined = definition.fitted() | (definition.predicted() if "curve" in sides.ours else {})
    defined |= {"loglik": definition.loglik, "coef": sides.fit.params * sides.r("x").std(axis=0, ddof=1)}
    return sides.confirm(defined) | sides.waive(*AT_ZERO, *defined)


DIFFERENCES = {
    "No events": no_events,
    "One cluster": one_cluster,
    "R's iterations overflow": r_overflows,
    "With no information a coefficient is NaN, not 0": no_information,
    "An infinite estimate": infinite_estimate,
    OUT_OF_RANGE: partial(infinite_estimate, out_of_range=True),
    "The robust score test keeps the offset and every column": offset_in_robust_score,
    "Curves and singular zph tests, which R refuses": r_refuses,
    "Risks that span many orders of magnitude": wide_risks,
}
