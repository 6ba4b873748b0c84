"""The coefficients and the groups' effects that maximise the penalised likelihood at one variance."""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...numerics.arrays.linear import row_variances, scale_rows
from ...numerics.arrays.types import Bools, Floats
from ...numerics.inference.covariance import invert
from ...numerics.optimize.line_search import line_search
from ...numerics.optimize.newton import Quadratic
from .information import GroupBlock, GroupedLikelihood, GroupInformation
from .laws import AdjustedGammaLaw, GammaLaw, GaussianLaw

#: The factor by which a risk may change before the information that guides the steps is worked out again.
_STALE = 2.0


@dataclass(frozen=True, eq=False)
class Mode:
    """A maximum, under the ``penalty`` matrix of the coefficients. Only the ``free`` ones are estimated."""

    law: GaussianLaw
    beta: Floats
    effects: Floats
    information: GroupInformation
    penalty: Floats
    free: Bools
    sparse: bool
    steps: int
    converged: bool

    @property
    def loglik(self) -> float:
        """The partial likelihood given the effects."""
        return self.information.loglik

    @cached_property
    def block(self) -> GroupBlock:
        """The groups' penalised information."""
        return GroupBlock(self.information, self.law.penalty(self.effects)[2], self.sparse)

    @cached_property
    def absorbed(self) -> Floats:
        """How far each effect falls as each coefficient rises: the part of x that the groups take over."""
        return self.block.solve(self.information.cross)

    def profile(self, absorbed: Floats) -> Floats:
        """The coefficients' information once the effects are eliminated, without their own penalty."""
        shared = self.information.cross.T @ absorbed
        return self.information.fixed[0] - (shared + shared.T) / 2

    def _inverse(self, absorbed: Floats) -> Floats:
        return _inverse(self.profile(absorbed), self.information, self.penalty, self.free)

    @cached_property
    def covariance(self) -> Floats:
        """The coefficients' block of the inverse of the whole penalised information."""
        return self._inverse(self.absorbed)

    @cached_property
    def _rough(self) -> tuple[Floats, Floats]:
        """`absorbed` and `covariance` by the block's factor, which is as exact as the traces that use them."""
        absorbed = self.block.roughly(self.information.cross)
        return absorbed, self._inverse(absorbed)

    @cached_property
    def variances(self) -> Floats:
        """The variance of each effect's error."""
        return self.block.variances + row_variances(*self._rough)

    @property
    def df(self) -> float:
        """The effects' effective degrees of freedom (Gray 1992)."""
        df = float((1 - self.variances * self.block.curvature).sum())
        if self.penalty.any() and not self.sparse:
            absorbed, covariance = self._rough
            shared = self.information.cross.T @ absorbed
            pulled = np.linalg.solve(np.eye(len(shared)) + shared @ covariance, shared)
            df -= float((self.penalty @ covariance @ pulled @ covariance).trace())
        return max(df, 0.0) * bool(self.law.variance)

    @cached_property
    def shrinkage(self) -> Floats:
        """The part of `covariance` that is due to the frailty's penalty."""
        moved = self.absorbed @ self.covariance
        return moved.T @ scale_rows(moved, self.block.curvature)

    def marginal(self, restricted: bool = False) -> float:
        """The log-likelihood with the effects integrated out: exactly if they are gamma, and otherwise by Laplace.

        If ``restricted``, Laplace's method integrates the coefficients out too, except under the plain gamma law.
        Their own penalty is included.
        """
        value = (
            self.loglik - self.law.penalty(self.effects)[0] - float(self.beta @ self.penalty @ self.beta) / 2
        )
        if isinstance(self.law, GammaLaw):
            value += self.law.integration(self.information.groups.events)[0]
        if type(self.law) is GammaLaw:
            return value
        if restricted:
            kept = (covariance := self._rough[1]).diagonal() > 0
            # A coefficient on its way to infinity has a variance that says only how far it has come.
            kept &= covariance.diagonal() * (self.information.groups.base.exog[:1000] ** 2).max(axis=0) < 1e4
            value += np.linalg.slogdet(covariance[np.ix_(kept, kept)])[1] / 2
        own, baselines = self.block.log_determinants
        return value - (baselines + own * (type(self.law) is GaussianLaw)) / 2

    @property
    def _variance_information(self) -> float:
        expected = self.information.expected * np.exp(-self.effects)
        return float(((expected / (1 + self.law.variance * expected)) ** 2).sum()) / 2

    @property
    def _restricting_slope(self) -> float:
        """What REML adds to the likelihood's slope in log θ."""
        whole = replace(self, sparse=False) if self.sparse else self
        return float((whole.variances - 1 / whole.block.diagonal) @ whole.block.curvature) / 2

    @property
    def shortfall(self) -> float:
        """In standard errors, how far maximum likelihood puts θ too low by taking the rest of the model as known."""
        return self._restricting_slope / self.law.variance / self._variance_information**0.5

    def scoring_step(self) -> float:
        """Fisher's step in θ towards its estimate."""
        theta, information = self.law.variance, self._variance_information
        if isinstance(self.law, GammaLaw):
            slope = (
                self.law.penalty(self.effects)[0] + self.law.integration(self.information.groups.events)[1]
            )
            slope += self._restricting_slope if isinstance(self.law, AdjustedGammaLaw) else 0
        else:
            slope = float(((self.effects**2 + self.variances) / theta - 1).sum()) / 2
        return slope / theta / information


def _inverse(profile: Floats, information: GroupInformation, penalty: Floats, free: Bools) -> Floats:
    return invert((profile + penalty) * np.outer(free, free), information.fixed[1] + penalty.diagonal())[0]


class Climber:
    """Finds modes by L-BFGS, guided by the information at some earlier point, so that most steps are cheap."""

    def __init__(self, groups: GroupedLikelihood, sparse: bool, max_iter: int, tol: float) -> None:
        self.groups, self.sparse, self.max_iter, self.tol = groups, sparse, max_iter, tol
        self._guide: _Guide | None = None

    @np.errstate(all="ignore")
    def climb(
        self,
        law: GaussianLaw,
        beta: Floats,
        effects: Floats,
        penalty: Floats,
        free: Bools,
        rough: bool = False,
    ) -> Mode:
        """The mode, from these starting values. A ``rough`` one is good only for its likelihood."""
        groups, base, p = self.groups, self.groups.base, len(beta)
        observed = base.observed()

        def evaluate(params: Floats) -> tuple[float, Floats, GroupInformation]:
            here = GroupInformation(groups, base.exog.dot(params[:p]) + params[p:].take(groups.codes))
            (cost, slope, _), pull = law.penalty(params[p:]), penalty @ params[:p]
            gradient = np.concatenate(
                [(observed - here.row_expected) @ base.exog - pull, groups.events - here.expected - slope]
            )
            return here.loglik - cost - float(params[:p] @ pull) / 2, gradient, here

        params = np.append(beta, effects * bool(law.variance))
        # A Gaussian likelihood has a determinant in it, which is not level at the mode.
        enough = self.tol * 1e-7 if not rough else 1e-6 if type(law) is GammaLaw else 1e-9
        point, converged = evaluate(params), False
        if law.variance and not effects.any():
            # The effects that a gamma frailty would have if the baseline stayed as it is.
            params[p:] = np.log((law.precision + groups.events) / (law.precision + point[2].expected))
            point = evaluate(params)
        for steps in range(self.max_iter + 1):
            guide = self._guide
            if guide is None or (steps and guide.is_stale(point[2])):
                guide = _Guide(point[2], law, params[p:], penalty, free)
            elif not steps and not guide.suits(law, penalty, free):
                guide = _Guide(guide.information, law, params[p:], penalty, free)
            self._guide, step = guide, guide.step(point[1])
            gain = float(step @ point[1]) / base.unit
            if (converged := gain < enough) or steps == self.max_iter:
                break
            step /= max(np.abs(step[p:]).max() / 3, 1)
            noise = 1e-12 * (base.unit + abs(point[0]))
            moved = line_search(evaluate, params, point, step, noise=noise, shrink=0.5, tries=range(30))
            if moved is None:
                converged = gain < self.tol
                break
            guide.learn(moved[0] - params, point[1] - moved[1][1])
            params, point = moved
        return Mode(law, params[:p], params[p:], point[2], penalty, free, self.sparse, steps, converged)


class _Guide:
    """The inverse of the whole penalised information at one point, as corrected by L-BFGS (Nocedal 1980) since."""

    def __init__(
        self, information: GroupInformation, law: GaussianLaw, effects: Floats, penalty: Floats, free: Bools
    ) -> None:
        self.information, self.law, self.penalty, self.free = information, law, penalty, free
        self.block = GroupBlock(information, law.penalty(effects)[2])
        self.absorbed = self.block.roughly(information.cross)
        profile = information.fixed[0] - information.cross.T @ self.absorbed
        self.covariance = _inverse(profile, information, penalty, free)
        self.history: deque[tuple[Floats, Floats, float]] = deque(maxlen=10)

    def is_stale(self, here: GroupInformation) -> bool:
        return not np.abs(here.log_risk - self.information.log_risk).max() < math.log(_STALE)

    def suits(self, law: GaussianLaw, penalty: Floats, free: Bools) -> bool:
        """Whether these are its own penalties, or nearly."""
        same = type(law) is type(self.law) and penalty is self.penalty and free is self.free
        return same and abs(law.precision / self.law.precision - 1) < 0.1

    def learn(self, change: Floats, turn: Floats) -> None:
        """Take in that a ``change`` of the parameters lowered the gradient by ``turn``."""
        if (curvature := float(change.dot(turn))) > 0:
            self.history.append((change, turn, curvature))

    def step(self, gradient: Floats) -> Floats:
        shares, p = [], len(self.free)
        for change, turn, curvature in reversed(self.history):
            shares.append(change.dot(gradient) / curvature)
            gradient = gradient - shares[-1] * turn
        own = self.covariance.dot(gradient[:p] - gradient[p:].dot(self.absorbed))
        step = np.concatenate([own, self.block.roughly(gradient[p:]) - self.absorbed.dot(own)])
        for (change, turn, curvature), share in zip(self.history, reversed(shares), strict=True):
            step += (share - turn.dot(step) / curvature) * change
        return step


@dataclass
class ProfileLikelihood:
    """The likelihood of the coefficients alone, with the effects at their best for each, as `Objective` takes it."""

    climber: Climber
    mode: Mode

    def evaluate(self, beta: Floats) -> Quadratic:
        """The log-likelihood less the frailty's penalty, with its gradient and information."""
        law, base = self.mode.law, self.climber.groups.base
        mode = self.climber.climb(
            law, beta, self.mode.effects, 0 * self.mode.penalty, np.zeros(len(beta), bool)
        )
        if not mode.converged:
            return Quadratic(np.nan, beta, np.zeros((len(beta), len(beta))))
        self.mode, information = mode, mode.information
        gradient = (base.observed() - information.row_expected) @ base.exog
        loglik = mode.loglik - law.penalty(mode.effects)[0]
        return Quadratic(loglik, gradient, mode.profile(mode.absorbed), information.fixed[1])
