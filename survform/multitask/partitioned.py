"""MTLR on a Dask frame: the steps of `problem`, with each sum taken over the partitions."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ..errors import UnsupportedError
from ..formula import ModelFrame
from ..formula.frame.sampling import effective_unit, event_sums
from ..numerics.arrays.blocks import sum_blocks
from ..numerics.arrays.types import Floats
from ..partitioned import Dataset, Ordered, Parts, TimeAxis, concordance_of
from ..partitioned.times import RoundOff, gather_counts
from ..surv import Surv
from .discrete.counts import ResponseCounts, count_response
from .discrete.moments import column_moments
from .discrete.spells import join_spells
from .fitting.estimation import MTLRRecord, estimate
from .fitting.kernel import RowBlock
from .fitting.problem import FitPlan, MTLRProblem, MTLRRows, make_plan
from .inference.sandwich import Units
from .inference.term_tests import term_tests
from .options import MTLROptions
from .results import MTLRResults, StandardErrors


def fit_partitions(formula: str, data: Any, options: MTLROptions, **reading: Any) -> MTLRResults:
    """Fit, and take from the partitions all that the result will need."""
    if options.cross_validated:
        raise UnsupportedError(
            'Choosing C1 by cross-validation (C1="cv" or a list) is not available on a Dask frame. Leave C1 out.'
        )
    dataset = Dataset.read(formula, data, "mtlr on a Dask frame", {"right", "counting"}, **reading)
    design, frames, sample = dataset.design, dataset.frames, dataset.sample
    axis = TimeAxis.of(frames)
    frequencies = sample.weight_type != "sampling"
    rows_of = partial(_rows, axis.round_off)
    unit = 1.0 if frequencies else effective_unit(*frames.map(partial(rows_of, 1.0)).sum(_event_sums))
    rows = frames.map(partial(rows_of, unit))
    tallies = gather_counts(rows, lambda part: count_response(part.response, part.weights))
    counts = ResponseCounts(**vars(tallies), end=float(tallies.time[-1]), bounded=False)
    [moments] = rows.sum(lambda part: [column_moments(part.columns, part.weights)])
    plan = make_plan(counts, moments, options)
    problem = _problem(dataset, rows, plan)
    record = estimate(plan, problem, options, design.column_names, unit)

    def problem_of(other: FitPlan) -> MTLRProblem:
        return problem if np.array_equal(other.scale, plan.scale) else _problem(dataset, rows, other)

    events = counts["events"].sum()
    return MTLRResults._without_rows(
        _design=design,
        _record=record,
        _sample=sample,
        _last_stretch=axis.last_stretch(),
        _errors=StandardErrors(),
        _tests=term_tests(plan, problem_of, Units(frequencies), design.terms, [events]),
        concordance=concordance_of(
            dataset, Ordered.of(dataset, axis, partial(_risks, record), 1), np.ones(1)
        ),
    )


def _event_sums(rows: MTLRRows) -> tuple[float, float]:
    return event_sums(rows.weights, rows.response)


def _rows(round_off: RoundOff, unit: float, frame: ModelFrame) -> MTLRRows:
    """A partition's rows, with times that differ by round-off merged as over the whole data."""
    (start, stop), event = round_off.times(frame), frame.response.event
    response = Surv(stop, None, event) if start is None else Surv(start, stop, event)
    if not frame.sampling.row_weights.all():
        raise UnsupportedError(
            "mtlr on a Dask frame takes no weights of 0. Leave those rows out with subset=."
        )
    columns = frame.exog.dense().T
    used, response = join_spells(columns, response, frame.sampling)
    return MTLRRows(columns.take(used, axis=1), response, frame.sampling.row_weights[used] / unit)


def _problem(dataset: Dataset, rows: Parts, plan: FitPlan) -> MTLRProblem:
    cuts = dataset.keep(rows.map(plan.cut))
    return plan.problem(lambda kernel: cuts.sum(partial(_sum_kernel, kernel)), *cuts.sum(itemgetter(1, 2)))


def _sum_kernel(
    kernel: Callable[[RowBlock], Sequence[Any]], cut: tuple[list[RowBlock], Any, Any]
) -> list[Any]:
    # The client's error state does not reach the workers, and a trial step may overflow.
    with np.errstate(all="ignore"):
        return sum_blocks(kernel, cut[0])


def _risks(record: MTLRRecord, frame: ModelFrame) -> tuple[Floats, None]:
    return record.risks(frame.exog.dense().T)[:, None], None
