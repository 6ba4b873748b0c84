"""The table of transitions, and the publication table transition by transition."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...formula import Design
from ...numerics.arrays.types import Floats, Ints
from ...results.inference.hypotheses import Wald
from ...results.regression import Sample
from ...results.report.level_counts import LevelCounts, level_counts, with_indicators
from ...results.report.publication import Line, TermLines
from ...results.report.term_names import term_labels
from ..record import CoxRecord
from .layout import TransitionLayout


def transition_counts(layout: TransitionLayout) -> tuple[list[str], Ints]:
    """The columns' names, and a row for each state: the events from it to each, and the subjects censored in it."""
    counts, entered = np.zeros((len(layout.states),) * 2, dtype=int), sorted(set(layout.target.tolist()))
    counts[layout.source, layout.target] = layout.events
    columns = [*(layout.states[k] for k in entered), "(censored)"]
    return columns, np.column_stack([counts[:, entered], layout.censored])


def own_design(design: Design, layout: TransitionLayout, transition: int) -> Design:
    """The design with the terms of one transition, whose positions are those of their coefficients."""
    places, names = layout.coefficient[:, transition], list(layout.names)
    for place, name in zip(places, design.column_names, strict=True):
        if place >= 0:
            names[place] = name
    terms = {label: tuple(places[list(columns)].tolist()) for label, columns in design.terms.items()}
    return replace(design, column_names=tuple(names), terms={k: v for k, v in terms.items() if v[0] >= 0})


def coefficient_terms(design: Design, layout: TransitionLayout) -> dict[str, tuple[int, ...]]:
    """Each term of each transition with its coefficients, named as R's ``cox.zph`` does. Common ones come once."""
    terms: dict[tuple[int, ...], str] = {}
    for j, code in enumerate(layout.codes):
        for label, places in own_design(design, layout, j).terms.items():
            terms.setdefault(places, f"{label}_{code}")
    terms |= {(int(place),): layout.names[place] for place in layout.relative if place >= 0}
    return {label: places for places, label in terms.items()}


def counts_by_transition(model: Any, record: CoxRecord, information: Callable[[], Floats]) -> LevelCounts:
    """The `LevelCounts` of all transitions as one, with each one's code and a bar before its keys."""
    frame, layout = with_indicators(model._frame, model.exog.T.__getitem__), model._layout
    events = np.zeros(frame.sampling.size, dtype=np.int8)
    parts: dict[str, LevelCounts] = {}
    for j, code in enumerate(layout.codes):
        used, made = model._informing(j)
        rows, events = np.flatnonzero(used), events | made
        response = frame.response[rows]
        response.status = made[rows]
        own = replace(
            frame,
            response=response,
            sampling=frame.sampling.take(rows),
            design=own_design(frame.design, layout, j),
            level_codes={term: codes[rows] for term, codes in frame.level_codes.items()},
        )
        parts[f"{code}|"] = level_counts(own, record, information)
    response = copy.copy(frame.response)
    response.status = events
    parts[""] = LevelCounts.tallied(
        replace(frame, response=response, design=replace(frame.design, terms={}))
    ).rounded()
    joined: dict[str, Any] = {
        name: {
            prefix + term: cells
            for prefix, part in parts.items()
            for term, cells in getattr(part, name).items()
        }
        for name in ("rows", "events", "groups")
    }
    return LevelCounts(start_stop=False, **joined)


def table_lines(
    design: Design,
    layout: TransitionLayout,
    wald: Wald,
    counts: LevelCounts,
    sample: Sample,
    alpha: float,
    labels: Mapping[str, str] | None,
) -> tuple[list[Line], list[str]]:
    """The lines of the publication table and its notes. ``labels`` may also rename states."""
    labels = dict(labels) if isinstance(labels, Mapping) else labels
    states = [labels.pop(state, state) if isinstance(labels, dict) else state for state in layout.states]
    each, lines, notes = list[TermLines](), list[Line](), list[str]()
    for j, code in enumerate(layout.codes):
        parts: dict[str, Any] = {
            name: {
                key.partition("|")[2]: cells
                for key, cells in getattr(counts, name).items()
                if key.startswith(f"{code}|")
            }
            for name in ("rows", "events", "groups")
        }
        each.append(TermLines(own_design(design, layout, j), wald, replace(counts, **parts), sample, alpha))
    names = term_labels([(terms.design, terms.counts) for terms in each], labels)
    for j, terms in enumerate(each):
        found = terms.renamed(names)
        if (place := layout.relative[j]) >= 0:
            line = Line("Baseline hazard", layout.names[place], None, None)
            found.append(
                line if np.isnan(wald.params[place]) else terms.estimated(line, np.array([place]), np.ones(1))
            )
        words = f"{states[layout.source[j]]} to {states[layout.target[j]]}"
        lines += [line._replace(term=f"{words}: {line.term}") for line in found]
        notes += terms.notes(found)
    return lines, list(dict.fromkeys(notes))
