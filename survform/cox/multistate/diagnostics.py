"""Residuals, concordance and scores over time of a multi-state Cox model, from those of its blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...formula import Sampling
from ...metrics.harrell_uno import Concordance, RankedPairs, score_parts
from ...numerics.arrays.grouped import ranks
from ...numerics.arrays.types import Bools, Floats, Ints
from ...numerics.concordance.pairs import Pairs
from ...numerics.risk.risk_sets import ALL, Rows
from ...surv import Surv
from ..diagnostics import residuals
from ..diagnostics.event_scores import EventScores, varying
from ..likelihood.partial import PartialLikelihood, State
from ..record import CoxRecord
from .likelihood import JointLikelihood
from .report import coefficient_terms


def concordance(model: Any, beta: Floats) -> Concordance:
    """Harrell's C over the pairs within each baseline that has a coefficient."""
    blocks, parts = model._likelihood.blocks, []
    for block in [each for each in blocks if (each.place >= 0).any()] or blocks:
        likelihood, sets = block.likelihood, block.likelihood.sets
        strata = sets.stratum() if len(sets.segments) > 1 else None
        pairs = Pairs(sets.exit, sets.event, sets.entry, weights=likelihood.weights, strata=strata)
        parts.append(RankedPairs(block.of_rows(model._source), pairs, likelihood.ranking(block.own(beta))))
    return score_parts(parts, model._frame.sampling)


def _schoenfeld(model: Any, joint: JointLikelihood, states: list[State]) -> tuple[Ints, Ints, Floats]:
    """For each event, by baseline, stratum and time: its row in the frame, its transition, and x − x̄."""
    parts = []
    for block, state in zip(joint.blocks, states, strict=True):
        rows, values = residuals.schoenfeld(block.likelihood, state)
        transition = np.concatenate([np.full(part.stop - part.start, j) for j, part in block.members])
        parts.append(
            (
                block.of_rows(model._source)[rows],
                transition[rows],
                block.widened(values, joint.size),
            )
        )
    rows, transitions, values = map(np.concatenate, zip(*parts, strict=True))
    return rows, transitions, values


def _martingale(model: Any, states: list[State]) -> tuple[Floats, Floats]:
    """Rows by transitions: the events, and those less the expected."""
    events, values = np.zeros((2, len(model._source), len(model._layout.source)))
    for block, state in zip(model._likelihood.blocks, states, strict=True):
        likelihood, done = block.likelihood, 0
        expected = residuals.expected_events(likelihood, state)
        for j, rows in block.members:
            own = slice(done, done := done + rows.stop - rows.start)
            events[rows, j], values[rows, j] = (
                likelihood.sets.event[own],
                likelihood.sets.event[own] - expected[own],
            )
    return model._to_rows(events), model._to_rows(values)


def of_kind(model: Any, record: CoxRecord, beta: Floats, kind: str, weighted: bool) -> pd.DataFrame:
    """The residuals, labelled by the data's index."""
    frame, layout, states = model._frame, model._layout, model._likelihood.states(beta)
    index, columns = frame.index, layout.names
    rows: Rows = ALL
    if kind in ("martingale", "deviance"):
        (events, values), columns = _martingale(model, states), layout.codes
        values = values if kind == "martingale" else residuals.deviance(values, events > 0)
    elif kind in ("schoenfeld", "scaledsch"):
        rows, transitions, values = _schoenfeld(model, model._likelihood, states)
        levels = [frame.index[rows].to_flat_index(), np.array(layout.codes)[transitions]]
        index = pd.MultiIndex.from_arrays(levels, names=[frame.index.name, "transition"])
    else:
        values = model._to_rows(model._likelihood.scores(states, len(index))(ALL))
    if weighted and frame.sampling.weights is not None:
        values = values * frame.sampling.weights[rows, None]
    return pd.DataFrame(residuals.rescaled(values, kind, record), index, pd.Index(columns), copy=False)


class TransitionScores(EventScores):
    """The scores at the event times of every baseline that has a coefficient, one baseline after another."""

    def __init__(self, model: Any, record: CoxRecord, beta: Floats) -> None:
        self.model, self.frame, self.record, self.beta = model, model._frame, record, beta
        layout, blocks = model._layout, model._likelihood.blocks
        self.dependent, self.names = layout.dependent, layout.names
        self.terms = coefficient_terms(self.frame.design, layout)
        self.joint = replace(
            model._likelihood, blocks=tuple(b for b in blocks if (b.place >= 0).any()) or blocks
        )
        self.states, likelihoods = self.joint.states(beta), [block.likelihood for block in self.joint.blocks]
        self.time = np.concatenate([each.sets.time for each in likelihoods])
        self.count = np.concatenate([each.ties.count for each in likelihoods])
        sizes = np.concatenate([each.sets.segments.sizes for each in likelihoods])
        self.stratum = np.arange(len(sizes)).repeat(sizes)

    def _split(self, values: Floats) -> list[tuple[PartialLikelihood, State, Floats]]:
        """Each block's likelihood and state, with its part of values at the event times."""
        likelihoods = [block.likelihood for block in self.joint.blocks]
        parts = np.split(values, np.cumsum([len(each.sets.time) for each in likelihoods])[:-1])
        return list(zip(likelihoods, self.states, parts, strict=True))

    def derivatives(self, time_weights: Floats) -> tuple[Floats, Floats, Floats]:
        parts = [likelihood.derivatives(state, own) for likelihood, state, own in self._split(time_weights)]
        gradient, products, mean_products = map(self.joint.total, zip(*parts, strict=True))
        return gradient, products, mean_products

    def by_unit(self, functions: Iterable[Floats]) -> Iterator[Floats]:
        sampling = self.frame.sampling
        for g in functions:
            parts = [
                residuals.score_from(
                    each, state.risk, state.terms, residuals.risk_set_means(each, state), own
                )
                for each, state, own in self._split(g)
            ]
            scores = self.model._to_rows(self.joint.by_row(parts, sampling.size)(ALL))
            yield sampling.unit_sums(scores * sampling.row_weights[:, None])

    def schoenfeld(self) -> tuple[Floats, Floats]:
        rows, _, values = _schoenfeld(self.model, self.joint, self.states)
        return values, self.frame.sampling.row_weights[rows]

    def varies(self) -> Bools:
        parts = []
        for block in self.joint.blocks:
            sets, exog = block.likelihood.sets, block.likelihood.exog
            seen, strata = ranks(sets.stratum()[sets.exit > 0])
            differs = np.zeros((len(sets.segments), exog.shape[1]))
            differs[seen] = varying(exog[sets.exit > 0], strata)
            parts.append(block.widened(differs, self.joint.size) > 0)
        return np.vstack(parts)

    def follow_up(self) -> tuple[Surv, Bools, Sampling, Bools]:
        """As in R, a row counts once for each transition that it is at risk of."""
        masks = [self.model._informing(j) for block in self.joint.blocks for j, _ in block.members]
        rows, y = np.concatenate([np.flatnonzero(used) for used, _ in masks]), self.frame.response
        event = np.concatenate([made[used] for used, made in masks])
        return (
            y[rows],
            event,
            self.frame.sampling.take(rows),
            (self.model._rows.last | y.event)[rows] & ~event,
        )
