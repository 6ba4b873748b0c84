"""The search for the frailty's variance, and its profile likelihood."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...errors import ConvergenceWarning, DataError, warn
from ...formula.frame.frailty import FrailtyTerm
from ...numerics.arrays.blocks import single_blas_thread
from ...numerics.arrays.types import Bools, Floats
from ...numerics.inference.covariance import invert
from ...numerics.inference.tails import student_quantile
from ...numerics.optimize import search
from ...numerics.optimize.objective import Objective
from ...numerics.optimize.penalty import Penalty
from .laws import LAWS, AdjustedGammaLaw, GammaLaw
from .mode import Climber, Mode, ProfileLikelihood

#: The largest variance that is tried. The groups' hazards then differ by many powers of ten.
LARGEST = 100.0


class VarianceProfile:
    """The modes at any variance θ, under one ``penalty`` on the coefficients, of which ``beta`` is a first guess.

    Searches run on the scale log(1 + θd), with d the events of a group, where the likelihood is nearly quadratic.
    """

    def __init__(
        self, climber: Climber, term: FrailtyTerm, beta: Floats, penalty: Penalty | None, free: Bools
    ):
        self.climber, self.term, self.penalty, self.free = climber, term, penalty, free
        self.matrix = np.zeros((len(beta), len(beta))) if penalty is None else penalty.matrix
        self.law = AdjustedGammaLaw if (term.dist, term.method) == ("gamma", "reml") else LAWS[term.dist]
        self.events = max(float(climber.groups.events.mean()), 1.0)
        self.smallest, self.steps = 1e-4 / self.events, 0
        self._found: dict[float, tuple[Floats, Floats]] = {0.0: (beta, np.zeros(climber.groups.count))}
        self._last: Mode | None = None

    def _place(self, theta: float) -> float:
        return math.log1p(theta * self.events)

    def _theta(self, place: float) -> float:
        return math.expm1(place) / self.events

    def at(self, theta: float, rough: bool = False) -> Mode:
        """The mode at this variance, found from the two nearest that are known."""
        if (last := self._last) is None or last.law.variance != theta:
            near, *others = sorted(self._found, key=lambda known: abs(known - theta))
            start = self._found[near]
            if others and abs(share := (theta - near) / (others[0] - near)) < 1.5 and near and others[0]:
                pairs = zip(start, self._found[others[0]], strict=True)
                start = tuple(own + share * (other - own) for own, other in pairs)  # type: ignore[assignment]
            last = self.climber.climb(self.law(theta), *start, self.matrix, self.free, rough)
            self._found[theta], self.steps = (last.beta, last.effects), self.steps + last.steps
            self._last = self._last if rough or (self._last and not theta) else last
        return last

    def choose(self, guess: float = 0.5) -> float:
        """The variance that the term's method asks for."""
        method, value = self.term.method, self.term.value
        if method == "fixed":
            return value
        if np.abs((first := self.at(guess)).effects).max() < 1e-6 and replace(first, sparse=False).df < 0.2:
            raise DataError(
                f"The strata or the other terms already tell the groups of {self.term.label} apart, so nothing is "
                "left for a variance to explain. Use the groups in only one place."
            )
        if method == "df":
            return self._root(lambda theta: value - self.at(theta).df, guess, None, least=self.smallest / 1e4)
        if method in ("aic", "caic"):
            return self._by_criterion()
        return self._estimate(guess)

    def _estimate(self, guess: float) -> float:
        guess = max(guess, self.smallest)
        step = self.at(guess).scoring_step()
        theta = self._root(lambda theta: self.at(theta).scoring_step(), guess, guess + step, self.smallest)
        # A gamma frailty's likelihood can have a second peak at zero.
        return 0.0 if self.law is GammaLaw and self.null > self.at(theta).marginal() else theta

    def _by_criterion(self) -> float:
        """The first peak of the AIC from below. With small groups it can rise again, by fitting each event."""
        top, before, place = self._place(LARGEST), self._criterion(0.0), 0.0
        while (
            place < top and (value := self._criterion(self._theta(place := min(place + 0.25, top)))) > before
        ):
            before = value
        return self._best(self._criterion, self._theta(max(place - 0.5, 0)), self._theta(place), 1e-4)[0]

    def _criterion(self, theta: float) -> float:
        mode, events = self.at(theta), float(self.climber.groups.events.sum())
        return mode.loglik - (search.corrected(mode.df, events) if self.term.method == "caic" else mode.df)

    def _root(
        self,
        falling: Callable[[float], float],
        first: float,
        second: float | None,
        least: float,
        most: float = LARGEST,
        unvisited: bool = False,
    ) -> float:
        """Where a function of θ falls through zero, by secants kept inside a bracket; 0 if that is below ``least``.

        The answer is the last θ tried. If it may be ``unvisited`` it is the next secant's, so fewer are needed.
        """
        tol = 1e-3 if unvisited else 1e-7
        ends = low, high = self._place(least), self._place(most)
        place, value = self._place(first), falling(first)
        trial = place + math.copysign(0.3, value) if second is None else self._place(max(second, 0))
        tried = [False, False]
        for steps in range(60):
            low, high, tried[value <= 0] = (place, high, True) if value > 0 else (low, place, True)
            if value == 0 or place == ends[value > 0]:
                break
            if abs(trial - place) <= tol * min(place, 1) and (steps or not unvisited):
                return self._theta(trial) if unvisited else first
            if not low < trial < high:
                onward = min(high, place + 1) if value > 0 else max(low, place - 1)
                trial = (low + high) / 2 if all(tried) else onward
            trial = min(trial, place + 1.5)
            before, place = (place, value), trial
            value = falling(first := self._theta(place))
            trial = place - value * (place - before[0]) / (value - before[1] or math.nan)
        return 0.0 if place == ends[0] and value < 0 else most if place == ends[1] else first

    def _best(
        self, function: Callable[[float], float], least: float, most: float, tol: float
    ) -> tuple[float, float]:
        """The θ at which a function is greatest, and its value there."""
        from scipy.optimize import minimize_scalar

        found = minimize_scalar(
            lambda place: -function(self._theta(place)),
            bounds=(self._place(least), self._place(most)),
            options={"xatol": tol},
        )
        return max([(0.0, function(0.0)), (self._theta(found.x), -found.fun)], key=lambda pair: pair[1])

    def _likelihood(self, theta: float) -> float:
        return self.at(theta, rough=theta > 0).marginal(restricted=True)

    @cached_property
    def null(self) -> float:
        """The profile likelihood at θ = 0."""
        return self._likelihood(0.0)

    @single_blas_thread()
    def peak(self, fitted: Mode, restricted: bool = True) -> tuple[float, float]:
        """The θ at which the marginal likelihood is greatest, and its value there."""
        theta = fitted.law.variance
        if self.term.method == "em":
            return theta, fitted.marginal()
        if self.term.method != "reml":
            theta = self._estimate(0.5)
        if self.law is GammaLaw:
            return theta, self.at(theta).marginal()
        error = self._error(theta)
        most, tol = min(4 * theta + 6 * error, LARGEST), 0.03 * error / (theta + 1 / self.events)
        return self._best(lambda theta: self.at(theta, True).marginal(restricted), 0, most, tol)

    def shortfall(self, mode: Mode) -> float:
        """`Mode.shortfall` of a fit by maximum likelihood, whose variance may be zero."""
        least = 0.05 / self.events
        return (mode if mode.law.variance > least else self.at(least)).shortfall

    def _error(self, theta: float) -> float:
        expected = self.climber.groups.events * 0.5 + self.climber.groups.events.mean() * 0.5
        return float(((expected / (1 + theta * expected)) ** 2).sum() / 2) ** -0.5

    @single_blas_thread()
    def interval(self, peak: tuple[float, float], alpha: float) -> tuple[float, float]:
        """The variances that a likelihood-ratio test at the level ``alpha`` does not reject."""
        (theta, top), z = peak, float(student_quantile(alpha, None))
        width = z * self._error(theta) / (theta + 1 / self.events)

        def inside(at: float) -> float:
            return z if at == theta else z - math.sqrt(2 * max(top - self._likelihood(at), 0))

        upper = self._root(inside, theta, self._theta(self._place(theta) + width), theta, unvisited=True)
        lower = 0.0
        if 2 * (top - self.null) > z**2:
            guess = self._theta(max(self._place(theta) - width, self._place(theta) / 4))
            lower = self._root(lambda at: -inside(at), theta, guess, self.smallest, theta, unvisited=True)
        return lower, math.inf if upper >= LARGEST else upper


@single_blas_thread()
def settle(profile: VarianceProfile) -> tuple[VarianceProfile, Mode]:
    """Choose the variance, in turn with the strengths of any other penalised terms."""
    mode, asked, climber = profile.at(profile.choose()), profile.penalty, profile.climber
    searching = asked is not None and any(rule.rule != "fixed" for rule in asked.rules.values())
    for _ in range(30 * searching):
        assert asked is not None and profile.penalty is not None
        objective = Objective(
            ProfileLikelihood(climber, mode), _allowing_for(mode, asked), climber.groups.base.unit
        )
        optimum = search.maximise(objective, mode.beta, climber.max_iter, climber.tol)
        assert optimum.penalty is not None
        before, tuned = profile, asked.at(optimum.penalty.strengths)
        profile = VarianceProfile(climber, before.term, optimum.params, tuned, before.free)
        mode, profile.steps = (
            profile.at(profile.choose(mode.law.variance or 0.5)),
            before.steps + profile.steps,
        )
        loose = any(rule.rule in ("aic", "caic") for rule in asked.rules.values())
        if np.allclose(profile.matrix, before.matrix, rtol=0.03 if loose else 1e-4, atol=0):
            break
    term, theta = profile.term, mode.law.variance
    if term.method == "df" and abs(mode.df - term.value) > 0.1:
        warn(
            f"{term.label} asks for {term.value:g} degrees of freedom, but has {mode.df:.2f}, as the groups or "
            "their events are too few for it. Give a smaller df =.",
            ConvergenceWarning,
        )
    elif term.method != "fixed" and theta > 0.99 * LARGEST:
        warn(
            f"The variance of {term.label} keeps growing, so the search stopped at {theta:.3g}. The groups all but "
            "fix the order of the events; check that they are not made from the outcome, or give theta =.",
            ConvergenceWarning,
        )
    return profile, mode


def lost_df(mode: Mode, columns: list[int]) -> float:
    """What the frailty's penalty takes from the degrees of freedom of a term, as R counts them."""
    block = np.ix_(columns, columns)
    return float((invert(mode.covariance[block])[0] * mode.shrinkage[block]).sum())


def _allowing_for(mode: Mode, penalty: Penalty) -> Penalty:
    """The penalty whose terms ask for as many more degrees of freedom as the frailty takes from them."""
    rules = {
        term: replace(rule, value=rule.value + lost_df(mode, penalty.columns[term].tolist()))
        for term, rule in penalty.rules.items()
        if rule.rule == "df"
    }
    return replace(penalty, rules={**penalty.rules, **rules})
