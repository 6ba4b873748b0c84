"""A quadratic penalty on some of a model's terms, and the degrees of freedom that it leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..arrays.grouped import group_sums
from ..arrays.types import Floats, Ints
from ..inference.covariance import invert


@dataclass(frozen=True, eq=False)
class TermPenalty:
    """λ β′Sβ / 2 on one term's coefficients, and how its strength λ is chosen.

    The ``rule`` is "fixed" at λ = ``value``; "df", for ``value`` degrees of freedom; "half", for half as many as
    there are columns, if the events allow; or the best "aic" or corrected "caic".
    """

    #: S, or only its diagonal.
    shape: Floats
    rule: Literal["fixed", "df", "half", "aic", "caic"]
    value: float = np.nan
    #: How far the degrees of freedom may be from those asked for without a warning.
    accuracy: float = 0.1
    #: For a spline, the value of x that each coefficient stands for.
    centres: Floats | None = None

    @property
    def matrix(self) -> Floats:
        """S."""
        return self.shape if self.shape.ndim == 2 else np.diag(self.shape)


@dataclass(frozen=True, eq=False)
class Penalty:
    """β′Pβ / 2 on ``size`` parameters. The three mappings are by term, and ``columns`` covers every parameter."""

    size: int
    columns: Mapping[str, Ints]
    rules: Mapping[str, TermPenalty]
    strengths: Mapping[str, float]
    events: float
    #: What the log-likelihood has been multiplied by.
    factor: float = 1.0
    #: What the objective gains for each unit of each parameter, beside the quadratic penalty.
    tilt: Floats | float = 0.0

    @staticmethod
    def of(
        terms: Mapping[str, Sequence[int]],
        rules: Mapping[str, TermPenalty],
        size: int,
        events: float = np.inf,
    ) -> "Penalty | None":
        """The penalty from each term's positions and some terms' rules. A strength not yet chosen is 1."""
        if not rules:
            return None
        columns = {term: np.array(own) for term, own in terms.items()}
        strengths = {term: rule.value if rule.rule == "fixed" else 1.0 for term, rule in rules.items()}
        return Penalty(size, columns, rules, strengths, events)

    def block(self, term: str) -> Floats:
        """One term's part of P."""
        return self.rules[term].matrix * (self.strengths[term] * self.factor)

    @cached_property
    def matrix(self) -> Floats:
        """P."""
        matrix = np.zeros((self.size, self.size))
        for term in self.rules:
            matrix[self.columns[term][:, None], self.columns[term]] = self.block(term)
        return matrix

    def at(self, strengths: Mapping[str, float]) -> "Penalty":
        """The penalty with some other strengths."""
        return replace(self, strengths={**self.strengths, **strengths})

    def take(self, columns: Sequence[int]) -> "Penalty | None":
        """The penalty of the model that has only these parameters, which make up whole terms."""
        place = {old: new for new, old in enumerate(columns)}
        kept = {term: [place[j] for j in own] for term, own in self.columns.items() if own[0] in place}
        rules = {term: rule for term, rule in self.rules.items() if term in kept}
        penalty = Penalty.of(kept, rules, len(columns), self.events)
        return penalty and penalty.scaled(self.factor)

    def scaled(self, factor: float) -> "Penalty":
        """The penalty for a log-likelihood that is multiplied by ``factor``."""
        return replace(self, factor=self.factor * factor)

    def term_df(self, covariance: Floats, terms: Sequence[str] | None = None) -> dict[str, float]:
        """The effective degrees of freedom of each term, tr(V⁻¹ V₂) over its own block, as in R (Gray 1992)."""
        terms = list(terms or self.columns)
        return dict(zip(terms, TermBlocks(self, terms).df(self.matrix, covariance).tolist(), strict=True))

    def aic_saved(self, term: str, params: Floats, covariance: Floats) -> float:
        """How far the AIC would fall after one Newton step with a tenth of a term's penalty."""
        weaker = self.at({term: self.strengths[term] / 10}).matrix
        lifted = self.matrix - weaker
        growth = np.linalg.inv(np.eye(self.size) - covariance @ lifted)
        moved = growth @ params
        step = moved - params
        gain = step @ (self.matrix @ (params + step / 2) - lifted @ moved / 2)
        df = (covariance * self.matrix).sum() - (growth @ covariance * weaker).sum()
        return 2 * float(gain / self.factor - df)


class TermBlocks:
    """The diagonal blocks of some terms. With the covariance V and B = VPV, a term has lost tr(V⁻¹B) over its own."""

    def __init__(self, penalty: Penalty, terms: Sequence[str]) -> None:
        columns = [penalty.columns[term] for term in terms]
        self.own, self.count = np.concatenate([*columns, np.zeros(0, np.intp)]), len(terms)
        self.term = np.arange(self.count).repeat(list(map(len, columns)))
        self.within = self.term[:, None] == self.term

    def _parts(self, matrix: Floats, covariance: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        rows = covariance[self.own]
        pulled, (inverse, aliased) = rows @ matrix, invert(rows[:, self.own] * self.within)
        lost = inverse @ (pulled @ rows.T * self.within)
        return group_sums(self.term, ~aliased - lost.diagonal(), self.count), rows, pulled, inverse, lost

    def df(self, matrix: Floats, covariance: Floats) -> Floats:
        """The terms' degrees of freedom under the penalty ``matrix``."""
        return self._parts(matrix, covariance)[0]

    def df_with_slopes(self, matrix: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """`df`, and its derivatives by each log λ. A term's Pⱼ moves V by −Bⱼ, and B by Bⱼ − 2 BⱼPV."""
        df, rows, pulled, inverse, lost = self._parts(matrix, covariance)
        weights = inverse @ (2 * pulled @ covariance - rows) - lost @ (inverse @ rows)
        members = np.eye(self.count)[self.term]
        return df, members.T @ (pulled * weights)[:, self.own] @ members
