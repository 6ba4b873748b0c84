"""The summary of a linear MTLR fit."""

from typing import Any

import numpy as np

from ..results.report.summary import Summary, Table, number, p_value
from .inference.term_tests import EVENTS_PER_COEFFICIENT, MAX_COLUMNS

#: Past this many columns, a fit without tests shows only the strongest few.
MOST_LISTED, _SHOWN = 40, 10
_OVERFITTED = "These are the largest of fit.effects(). The concordance is optimistic; use sf.cross_validate."


def summarise(fit: Any) -> Summary:
    """See `MTLRResults.summary`."""
    record, points, causes = fit._record, fit.time_points, fit._record.intervals.causes
    count = len(record.candidates)
    chosen = {0: ", taken from the data", 1: ""}.get(count, f", chosen from {count} by cross-validation")
    rule = "by the share after the censoring" if record.partial_credit else "in full, as in R"
    smooth = f"; smooth = {record.smooth:g}" * (record.smooth > 0)
    facts = [
        *fit._facts(),
        ("Time points:", f"{len(points)}, from {points[0]:.4g} to {points[-1]:.4g}"),
        ("Penalty:", f"C1 = {record.C1:g}{chosen}{smooth}"),
        ("Censoring:", f"a censored row's own interval counts {rule}"),
    ]
    statistics = [("Log-likelihood:", f"{record.llf:.2f}"), fit._concordance_line()]
    short = len(record.scale) > MOST_LISTED and not fit._tests.df.any()
    table = _strongest_table if short else _effect_table
    tables = [table(fit, cause) for cause in causes or [None]] if len(record.scale) else []
    notes = _notes(fit) + [_OVERFITTED] * short
    return Summary("Multi-task logistic regression", facts, tables, statistics, notes)


def _strongest_table(fit: Any, cause: str | None) -> Table:
    """The few largest effects of a fit with too many columns to test."""
    record, effects = fit._record, fit.effects(cause=cause)
    unit = "standard deviation" if record.normalize else "unit"
    effects = effects.mul(record.scale, axis=0)
    count = max(_SHOWN // record.intervals.n_causes, 3)
    largest = np.argsort(-effects.abs().max(axis=1).to_numpy(), kind="stable")[:count]
    cells = [[name, *map(number, row)] for name, *row in effects.iloc[largest].itertuples()]
    title = f"Log odds ratio of {event_name(cause)} per {unit}, for {count} of {len(effects):,} columns"
    return Table(["", *(f"by {time:.4g}" for time in effects.columns)], cells, title)


def _effect_table(fit: Any, cause: str | None) -> Table:
    with np.errstate(over="ignore"):
        ratios = np.exp(fit.effects(cause=cause))
    cells = [
        [name, *map(number, row), "", "", ""]
        for name, row in zip(ratios.index, ratios.to_numpy().tolist(), strict=True)
    ]
    tests = fit.wald_test_terms(cause=cause).to_numpy()
    for columns, (chisq, df, p) in zip(fit._design.terms.values(), tests, strict=True):
        if columns:
            cells[columns[0]][-3:] = number(chisq), f"{df:g}", p_value(p)
    test = "chisq" if cause is None else "hazard chisq"
    header = ["", *(f"by {time:.4g}" for time in ratios.columns), test, "df", "p"]
    return Table(header, cells, f"Odds ratio of {event_name(cause)} early, midway and late, per unit")


def event_name(cause: object) -> str:
    """What an effect is on."""
    return "the event" if cause is None else f"cause {cause}"


def _notes(fit: Any) -> list[str]:
    notes, tests, grid = [], fit._tests, fit._record.intervals
    if len(fit._record.scale):
        notes.append("Odds ratios are at the mean covariates, and the penalty shrinks them toward 1.")
        notes.append("Each term's test, that it has no effect at any time, is unpenalised.")
        needed = f"{EVENTS_PER_COEFFICIENT // 2} events per column"
        if not fit._testable:
            notes.pop()
        elif not tests.df.any():
            notes[-1] = (
                f"No tests: they need {needed}, at most {MAX_COLUMNS // grid.n_causes} "
                "columns, and time points within follow-up."
            )
        elif not tests.df.reshape(-1, len(fit._design.terms)).any(axis=1).all():
            notes.append(f"A cause has no tests unless it has {needed}.")
        if np.isnan(tests.statistics[tests.df > 0]).any():
            notes.append("A term has no test unless there are more clusters than its degrees of freedom.")
        if tests.df.any() or not fit._testable:
            notes += fit._imputation_notes()
        if grid.causes:
            notes.append(
                "Odds ratios are of a cause's incidence, which falls when another cause comes first."
            )
            notes += ["Tests are of its hazard among the event-free, so the two can disagree."] * bool(
                tests.df.any()
            )
    if not fit.converged:
        notes.append("The fit did not reach a finite optimum.")
    return notes
