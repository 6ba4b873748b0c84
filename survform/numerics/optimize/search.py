"""The search for the strengths of a penalty, along with the coefficients."""

import math
from dataclasses import replace

import numpy as np

from ...errors import ConvergenceWarning, warn
from ..arrays.blocks import progress, single_blas_thread
from ..arrays.types import Floats, Ints
from ..inference.covariance import invert
from .bracketing import bracketed, df_at, meets
from .line_search import line_search
from .newton import MAX_ITER, TOL, Quadratic
from .objective import Objective, Optimum, check_controls
from .penalty import Penalty, TermBlocks

#: The longest step in log λ, past which Newton's method overshoots on a logistic curve.
_STRIDE = 2.0
#: How far log λ may fall below, and rise above, where a column's penalty equals its information.
_BELOW, _ABOVE = 14.0, 20.0
#: How near a term's degrees of freedom may come to those that it would have with no penalty.
_MARGIN = 0.01
#: The search ends once log λ would move by less than this.
_RESTING = 1e-7
#: Most searches have ended within this many steps, and need no damping.
_PLAIN_STEPS = 5


def maximise(objective: Objective, start: Floats, max_iter: int = MAX_ITER, tol: float = TOL) -> Optimum:
    """`Objective.maximise`, with every strength chosen by its rule. The optimum's ``penalty`` holds them."""
    if (search := _begun(objective, start, max_iter, tol)) is None:
        return objective.maximise(start, max_iter, tol)
    with single_blas_thread():
        search.choose_by_criterion()
        search.settle(tol, exact=True)
        optimum = search.finish(tol)
        if search.asked and not meets(optimum, search.asked, 1e-4):
            if search.targets and not meets(optimum, search.targets):
                tuned = replace(objective, penalty=search.penalty)
                optimum = bracketed(tuned, search.targets, search.limits, start, max_iter, tol) or optimum
            search.report(optimum)
    return optimum


def roughly(objective: Objective, start: Floats, max_iter: int, tol: float) -> Optimum:
    """As `maximise`, for starting values: the AIC is not consulted, and nothing is reported."""
    if (search := _begun(objective, start, max_iter, tol)) is None:
        return objective.maximise(start, max_iter, tol)
    search.settle(tol)
    return search.finish(tol)


@np.errstate(all="ignore")
def _begun(objective: Objective, start: Floats, max_iter: int, tol: float) -> "_Search | None":
    """None if there is nothing to search for, or if the likelihood overflows, which the plain fit reports."""
    penalty = objective.penalty
    if penalty is None or all(rule.rule == "fixed" for rule in penalty.rules.values()):
        return None
    check_controls(max_iter, tol)
    point = objective.unpenalised(start)
    finite = math.isfinite(point.loglik + point.information.sum())
    return _Search(objective, penalty, start, point, max_iter) if finite else None


class _Search:
    """The coefficients so far, the unpenalised likelihood's ``point`` there, and the strengths so far.

    Degrees of freedom depend on the coefficients only through the information. So each Newton step first
    solves for the strengths on the information at hand, and the search takes little longer than one fit.
    """

    def __init__(
        self, objective: Objective, penalty: Penalty, params: Floats, point: Quadratic, max_iter: int
    ) -> None:
        self.objective, self.params, self.point = objective, params, point
        self.start = params, point
        self.max_iter, self.left, self.steps = max_iter, max_iter, 0
        rules = {term: rule for term, rule in penalty.rules.items() if rule.rule != "fixed"}
        penalised = np.concatenate([penalty.columns[term] for term in penalty.rules])
        plain = np.delete(np.arange(penalty.size), penalised)
        #: For each term, its degrees of freedom with no penalty; those wanted; and the limits of log λ.
        self.most, self.targets, self.limits, middling = {}, {}, {}, {}
        for term, rule in rules.items():
            own = penalty.columns[term]
            most = self.most[term] = _rank(point, np.append(plain, own)) - _rank(point, plain)
            if rule.rule in ("df", "half") and most:
                half = min(len(own) / 2, _affordable(penalty, term))
                wanted = rule.value if rule.rule == "df" else half if half < most else most / 2
                self.targets[term] = min(wanted, most - _MARGIN)
            sizes, costs = point.information.diagonal()[own], rule.matrix.diagonal() * penalty.factor
            # A ridge's columns may be in any units, whereas a spline's share one.
            sizes, costs = (sizes, costs) if rule.centres is None else (sizes.sum()[None], costs.sum()[None])
            known = (sizes > 0) & (costs > 0)
            logs = np.log(sizes[known] / costs[known]) if known.any() else np.zeros(1)
            middling[term], self.limits[term] = (
                math.exp(logs.mean()),
                (logs.min() - _BELOW, logs.max() + _ABOVE),
            )
        self.asked = self.targets | {term: rule.value for term, rule in rules.items() if rule.rule == "df"}
        self.chosen = [
            term for term, rule in rules.items() if rule.rule in ("aic", "caic") and self.most[term]
        ]
        self.penalty = penalty.at(middling)
        self.informed = np.count_nonzero(self._inverse().diagonal())
        self.blocks = TermBlocks(penalty, list(self.targets))

    def _inverse(self) -> Floats:
        point, matrix = self.point, self.penalty.matrix
        magnitude = None if point.magnitude is None else point.magnitude + matrix.diagonal()
        return invert(point.information + matrix, magnitude)[0]

    def _set_logs(self, logs: Floats) -> None:
        self.penalty = self.penalty.at(dict(zip(self.targets, np.exp(logs).tolist(), strict=True)))

    def _meet_targets(self) -> tuple[Floats, Floats, Floats | None]:
        """Newton's method for log λ of the terms with a target: their values, their move, and the last covariance."""
        terms, limits = list(self.targets), np.array([self.limits[term] for term in self.targets]).T
        logs = before = np.log([self.penalty.strengths[term] for term in terms])
        covariance = None
        for _ in range(30 * bool(terms)):
            df, slopes = self.blocks.df_with_slopes(self.penalty.matrix, covariance := self._inverse())
            gap = np.array(list(self.targets.values())) - df
            if not math.isfinite(gap.sum() + slopes.sum()):
                break
            step = np.linalg.lstsq(slopes, gap)[0].clip(-_STRIDE, _STRIDE)
            step = (logs + step).clip(*limits) - logs
            self._set_logs(logs := logs + step)
            if np.abs(step).max() < 0.3:
                break
        return logs, logs - before, covariance

    @np.errstate(all="ignore")
    def settle(self, tol: float, exact: bool = False) -> tuple[Floats, Floats]:
        """Step until less than ``tol`` is left to gain. Returns the covariance, and the step not taken.

        With ``exact`` the strengths must come to rest as well, and the last steps are left to `finish`.
        """
        last_move: Floats = np.zeros(len(self.targets))
        last_gain, share = 1e-300, 1.0
        for steps in range(self.max_iter + 1):
            previous, (logs, move, last) = self.penalty, self._meet_targets()
            if steps > _PLAIN_STEPS and (change := move - last_move).any():
                # With many columns the strengths and the estimate can swing each other to and fro: Aitken's damping.
                share = float(np.clip(-share * (last_move @ change) / (change @ change), 0.2, 1))
                self._set_logs(logs - (1 - share) * move)
            objective, moved = replace(self.objective, penalty=self.penalty), np.abs(move).max(initial=0)
            # After a small move the covariance from before it guides a step just as well.
            covariance = self._inverse() if last is None or not exact or moved > 0.02 else last
            here = objective.penalised(self.point, self.params)
            step, last_move = covariance @ here.gradient, move
            gain = float(step @ here.gradient) / objective.unit
            worthwhile = gain >= tol / 1e4
            # The strengths move in proportion to the step, and Newton's method leaves their last move squared.
            coming = moved * (math.sqrt(abs(gain) / last_gain) * worthwhile + moved + 1 - share)
            done = coming < _RESTING if exact else gain < tol and moved < math.sqrt(tol)
            self.left = self.max_iter - steps
            if np.count_nonzero(covariance.diagonal()) < self.informed:
                # The penalty has become too weak to determine a column, so go back to the one before, afresh.
                self.penalty, (self.params, self.point) = previous, self.start
                break
            if done or not self.left:
                break
            if worthwhile:
                if not self._move(objective, here, step):
                    break
                last_gain = gain
        return covariance, step

    def finish(self, tol: float) -> Optimum:
        """The optimum at the strengths so far."""
        tuned = replace(self.objective, penalty=self.penalty)
        optimum = tuned.maximise(self.params, self.left, tol, tuned.penalised(self.point, self.params))
        return replace(optimum, iterations=optimum.iterations + self.steps)

    def _move(self, objective: Objective, here: Quadratic, step: Floats) -> bool:
        def evaluate(params: Floats) -> tuple[float, Floats, Quadratic]:
            point = objective.unpenalised(params)
            return *objective.penalised(point, params)[:2], point

        noise = 1e-12 * (objective.unit + abs(here.loglik))
        start = (here.loglik, here.gradient, self.point)
        if moved := line_search(evaluate, self.params, start, step, noise=noise, shrink=0.5, tries=range(30)):
            self.params, self.point, self.steps = moved[0], moved[1][2], self.steps + 1
        return moved is not None

    def _criterion(self, log_strength: float, term: str, drift: float = 1e-4) -> tuple[float, float]:
        """Half the AIC, which as in R counts the terms that it chooses; and this term's degrees of freedom."""
        self.penalty = self.penalty.at({term: math.exp(log_strength)})
        # A step that would change the information by less than the share ``drift`` is only allowed for.
        covariance, step = self.settle(drift**2 * min(self.penalty.events, 1e6))
        loglik = self.point.loglik + step @ (self.point.gradient - self.point.information @ step / 2)
        df, rules, events = (
            self.penalty.term_df(covariance, self.chosen),
            self.penalty.rules,
            self.penalty.events,
        )
        cost = sum(corrected(df[name], events) if rules[name].rule == "caic" else df[name] for name in df)
        return cost - float(loglik) / self.penalty.factor, df[term]

    def _scan(self, term: str) -> list[tuple[float, float]]:
        """Bounds on log λ around each low minimum of the AIC, from ever weaker penalties."""
        own, shape = self.penalty.columns[term], self.penalty.rules[term].matrix * self.penalty.factor
        # This penalty leaves what it acts on about a ten-thousandth of a degree of freedom.
        top = 1e4 * (np.linalg.pinv(shape, hermitian=True) * self.point.information[own][:, own]).sum()
        grid, limit = math.log(top) - np.append(0, np.arange(6.0, 45)), _affordable(self.penalty, term)
        grid = grid[: max(np.count_nonzero(grid >= self.limits[term][0]), 2)]
        values: list[float] = []
        best = self.params, self.point
        for log_strength in progress(grid, "Trying penalties", len(grid)):
            value, df = self._criterion(log_strength, term, 0.03)
            if values and not (df < limit and value < min(values) + 25):
                break
            best = (self.params, self.point) if value < min(values, default=math.inf) else best
            values.append(value)
            if df > self.most[term] - 10 * _MARGIN:
                break
        self.params, self.point = best
        if values[-1] == min(values) and df >= limit:
            warn(
                f"The AIC keeps falling as {term} gets more degrees of freedom, so the search stopped at "
                "what the events can support. Give df = instead.",
                ConvergenceWarning,
            )
        low = [
            k
            for k, value in enumerate(values)
            if value <= min(*values[max(k - 1, 0) : k + 2], min(values) + 0.3)
        ]
        return [(grid[min(k + 1, len(values) - 1)], grid[k - 1]) if k else (grid[0], grid[0]) for k in low]

    def _refine(self, term: str, brackets: list[tuple[float, float]]) -> float:
        """Move to the least AIC within any of the bounds on log λ, and return half of it."""
        from scipy.optimize import minimize_scalar

        found = [
            minimize_scalar(lambda at: self._criterion(at, term)[0], bounds=bounds, options={"xatol": 0.01})
            for bounds in brackets
        ]
        return self._criterion(min(found, key=lambda each: each.fun).x, term)[0]

    def choose_by_criterion(self) -> None:
        """Choose each strength in turn, until none of them gains."""
        best = math.inf
        for _ in range(10 if len(self.chosen) > 1 else len(self.chosen)):
            value = [self._refine(term, self._scan(term)) for term in self.chosen][-1]
            if value > best - 0.01:
                return
            best = value

    def report(self, optimum: Optimum) -> None:
        """Warn of degrees of freedom that could not be reached."""
        for (term, wanted), df in zip(self.asked.items(), df_at(optimum, self.asked), strict=True):
            if abs(df - wanted) > max(self.penalty.rules[term].accuracy, 1e-4):
                cause = (
                    "the data have too few distinct values or events for it. Give a smaller df ="
                    if wanted > self.most[term] - _MARGIN
                    else "the search found no penalty that gives them. Look for an outlier or a nearly "
                    "perfect fit, or give a smaller df = or a theta ="
                )
                warn(
                    f"{term} asks for {wanted:g} degrees of freedom, but has {df:.2f}, as {cause}.",
                    ConvergenceWarning,
                )


def _affordable(penalty: Penalty, term: str) -> float:
    """The most degrees of freedom that a search gives a term unasked.

    Past half the events the AIC rewards fitting each of them. With more columns than events, that is also where
    a parametric model's scale collapses to zero, so there the search keeps further off.
    """
    return penalty.events / (2 if len(penalty.columns[term]) <= penalty.events else 4)


def _rank(point: Quadratic, columns: Ints) -> int:
    """The rank of some columns' information."""
    size = point.information.diagonal() if point.magnitude is None else point.magnitude
    scale = (np.abs(size[columns]) + 1e-300) ** -0.5
    return int(
        (np.linalg.eigvalsh(point.information[columns][:, columns] * scale * scale[:, None]) > 1e-9).sum()
    )


def corrected(df: float, events: float) -> float:
    """What the corrected AIC charges for ``df`` (Hurvich, Simonoff and Tsai 1998)."""
    return (df + 1) * events / max(events - df - 2, 1e-3) - 1
