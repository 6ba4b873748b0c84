"""Fitting the additive model, cause by cause: Newton's method, with the prior's variances learned on the way."""

from dataclasses import dataclass

import numpy as np

from ...multitask.discrete.likelihood import ResponseCoding
from ...multitask.discrete.null_model import NullModel
from ...numerics.arrays.blocks import check_memory, map_blocks, row_blocks
from ...numerics.arrays.types import Floats, Ints
from .likelihood import CauseRows, HazardSums
from .prior import AdditiveTerms, Prior
from .record import Additive, features

_MOST_PASSES = 25
#: Updates of the variances for each pass over the rows.
_UPDATES = 4
#: A step that promises less than this rise in the log-likelihood, or this share of it, is the last.
_SETTLED, _SETTLED_SHARE = 0.5, 5e-4


@dataclass(frozen=True)
class CauseFit:
    """One cause's fit, as the last Newton step and the point from which it starts."""

    rows: CauseRows
    terms: AdditiveTerms
    prior: Prior
    start: Floats
    effects: Floats
    derivatives: HazardSums

    def step(self, held: Ints | None = None) -> tuple[Floats, Floats]:
        """The baseline and the effects after a step. Leaving rows ``held`` out, it nearly undoes their part.

        They keep their part in the baseline, as they do in the networks' biases, so that the two compare fairly.
        """
        sums, to_slopes = self.derivatives, self.prior.to_slopes
        if held is not None:
            slopes = to_slopes @ self.effects
            sums = sums.without(self.rows.derivatives(self.start, slopes, self.terms.curved, held))
        score, information = _of_effects(sums, self.prior)
        precision = self.prior.precision
        step = np.linalg.solve(information + np.diag(precision), score - precision * self.effects)
        return self.start + self.derivatives.baseline_step(to_slopes @ step), self.effects + step

    def scores_of(self, candidates: Floats) -> Floats:
        """The score statistic, on one degree of freedom, for adding each column of ``candidates`` to the model."""
        baseline, effects = self.step()
        x = self.prior.to_slopes.T @ features(self.rows.inputs, self.terms.curved)
        _, slope, curvature = self.rows.residuals(slice(None), baseline, effects @ x)
        weights, at_risk = curvature.sum(axis=0), curvature / np.sqrt(curvature.sum(axis=1) + 1e-9)[:, None]
        weighted = x * weights - (x @ at_risk.T) @ at_risk
        root = np.linalg.cholesky(weighted @ x.T + np.diag(self.prior.precision))
        known = np.vstack([at_risk, np.linalg.solve(root, weighted)]).astype(np.float32)
        residuals = slope.sum(axis=0)
        variances = np.array([weights, residuals**2], np.float32)

        def scores(columns: slice) -> Floats:
            block = candidates[:, columns]
            explained, (expected, observed) = known @ block, variances @ block**2 + 1e-9
            left = (1 - np.einsum("fc,fc->c", explained, explained) / expected).clip(min=1e-3)
            # The larger variance keeps a few outlying rows from passing for an effect.
            return (residuals.astype(np.float32) @ block) ** 2 / (left * np.maximum(expected, observed))

        return np.concatenate(map_blocks(scores, row_blocks(*candidates.shape[::-1])))


@dataclass(frozen=True)
class AdditiveFit:
    """The fits of all causes."""

    causes: list[CauseFit]

    @property
    def inputs(self) -> Floats:
        """Rows × inputs."""
        return self.causes[0].rows.inputs

    def model(self, held: Ints | None = None) -> Additive:
        """The model, or nearly what it would have been without the rows ``held``."""
        baselines, effects = zip(*(cause.step(held) for cause in self.causes), strict=True)
        slopes = [cause.prior.to_slopes @ own for cause, own in zip(self.causes, effects, strict=True)]
        return Additive(np.column_stack(baselines), self.causes[0].terms.curved, np.column_stack(slopes))

    def trends(self) -> Floats:
        """Inputs × causes: the slope of the straight line that best matches each input's curve."""
        straight = [(cause, cause.step()[1]) for cause in self.causes]
        size, width = self.causes[0].terms.size, self.causes[0].terms.width
        for _, effects in straight:
            effects[size:width] = 0
        return np.column_stack([cause.prior.to_slopes[:size] @ effects for cause, effects in straight])


def check_size(terms: AdditiveTerms, n_causes: int) -> None:
    """Refuse a model whose information would not fit in memory."""
    check_memory(
        120.0 * n_causes * terms.width**2,
        f"The additive model of {terms.width:,} features",
        "Use fewer columns, or additive_share=0.",
    )


def fit_additive(
    inputs: Floats, weights: Floats, coding: ResponseCoding, null: NullModel, terms: AdditiveTerms
) -> AdditiveFit:
    """``inputs`` are rows × inputs in single precision, and ``weights`` count rows."""
    failing = null.probabilities[:-1].reshape(-1, null.n_causes)
    later = null.probabilities[::-1].cumsum()[::-1][null.n_causes :: null.n_causes, None]
    any_cause = failing.sum(axis=1, keepdims=True)
    baselines = np.log(np.log1p(any_cause / later) * failing / any_cause)
    return AdditiveFit(
        [
            _fit_cause(
                CauseRows.of(inputs, weights, coding, len(failing), cause, null.n_causes), baseline, terms
            )
            for cause, baseline in enumerate(baselines.T)
        ]
    )


def _fit_cause(rows: CauseRows, baseline: Floats, terms: AdditiveTerms) -> CauseFit:
    sums = rows.derivatives(baseline, np.zeros(terms.width), terms.curved)
    prior = Prior(terms, sums.profiled()[1])
    fit = CauseFit(rows, terms, prior, baseline, np.zeros(len(prior.precision)), sums)
    pace, target = 1.0, _learned_step(fit)
    for passes in range(_MOST_PASSES):
        baseline = fit.start + pace * (target[0] - fit.start)
        effects = fit.effects + pace * (target[1] - fit.effects)
        slope = prior.to_slopes.T @ fit.derivatives.score - prior.precision * fit.effects
        promised = (
            slope @ (effects - fit.effects) + fit.derivatives.baseline_score @ (baseline - fit.start)
        ) / 2
        if promised < max(_SETTLED, -_SETTLED_SHARE * fit.derivatives.loglik) and pace == 1 and passes:
            break
        sums = rows.derivatives(baseline, prior.to_slopes @ effects, terms.curved)
        rise = sums.loglik - fit.derivatives.loglik - prior.precision @ (effects**2 - fit.effects**2) / 2
        if rise > -_SETTLED:
            fit = CauseFit(rows, terms, prior, baseline, effects, sums)
            pace, target = 1.0, _learned_step(fit)
        else:
            pace /= 3
    return fit


def _learned_step(fit: CauseFit) -> tuple[Floats, Floats]:
    """Update the prior under the likelihood's normal approximation, and give the end of the Newton step."""
    score, information = _of_effects(fit.derivatives, fit.prior)
    pull = score + information @ fit.effects
    for _ in range(_UPDATES):
        covariance = np.linalg.inv(information + np.diag(fit.prior.precision))
        fit.prior.learn(covariance @ pull, covariance.diagonal())
    return fit.step()


def _of_effects(sums: HazardSums, prior: Prior) -> tuple[Floats, Floats]:
    score, information = sums.profiled()
    return score @ prior.to_slopes, prior.to_slopes.T @ information @ prior.to_slopes
