"""What a network has learned, by formula term: permutation importance and partial dependence."""

import re
from functools import partial
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..checks import count, random_stream
from ..errors import DataError, TooLargeError, listed, warn
from ..formula import Sampling, as_frame
from ..metrics.harrell_uno import pairs_of, score_pairs
from ..metrics.uncertainty import standard_error
from ..multitask.discrete.likelihood import code_response, log_likelihood
from ..multitask.discrete.results import Cause, IntervalResults
from ..multitask.discrete.spells import Spells, join_spells
from ..numerics.arrays.blocks import map_blocks, progress, row_blocks
from ..numerics.arrays.types import Bools, Floats, Ints
from ..results.population import Population
from ..results.prediction.arguments import Numbers
from ..results.scoring.scored_cause import ALL_CAUSES
from ..results.scoring.scored_rows import read_test
from ..signatures import Data, RowValues, WeightType, public, row_options
from ..surv import Surv
from .count_tables import written_out
from .scoring import risk_score
from .shuffling import RowSums

#: By default the fit's column; False leaves it out.
OrFalse: TypeAlias = "RowValues | Literal[False]"
#: Values on a numeric column's default grid.
_GRID = 19
MAX_GRID_POINTS = 10_000
#: A name in backticks or in Q(), or a bare one that is not a function's or an argument's.
_NAME = re.compile(r"""`([^`]+)`|\bQ\(["'](.+?)["']\)|(?<![\w.'"])([\w.]++)(?!\(| ?=(?!=))""")


@public
def permutation_importance(
    fit: IntervalResults,
    data: Data,
    *,
    repeats: int = 5,
    seed: int = 0,
    weights: OrFalse = None,
    weight_type: WeightType = "auto",
    cluster: OrFalse = None,
) -> pd.DataFrame:
    """How much worse the model predicts when one term's columns are shuffled between the rows.

    Terms that share a variable (``age`` and ``age:sex``), or are strongly correlated, share their importance.
    Where causes compete, the loss is that of time and cause together, and the concordance that of any event.

    Parameters
    ----------
    data : frame
        Covariates and response. Use rows that were not fitted: on those, noise looks important too.
    repeats, seed : int
        The shuffles of each term, and their seed.
    weights, cluster : column name or array, optional
        Case weights, and groups of correlated rows for the standard errors. By default the columns that the
        fit used; False leaves one out.
    weight_type
        As in every model.

    Returns
    -------
    DataFrame
        A row per term, the most important first. ``loss`` is the rise in the loss per subject and
        ``concordance`` the fall in Harrell's C; ``loss_se`` and ``concordance_se`` describe the sampling of
        the rows, for this one fit.
    """
    repeats, random, record = count("repeats", repeats), random_stream(seed), fit._record
    holdout, (predictions,), _ = read_test([fit], data, None, None, cause=ALL_CAUSES, **row_options(locals()))
    for message in holdout.warnings:
        # These say that one of the fit's arguments was not carried over; the others concern Brier scores.
        if message.endswith("=False."):
            warn(message)
    test = written_out(Spells.of(predictions.pieces[0].covariates.exog.T, holdout.y, holdout.sampling))
    exog, pairs = test.columns.T, pairs_of(test.response, test.sampling.weights)
    coding = code_response(test.response, record.intervals, record.options.partial_credit)
    share, subject_share = test.weights / test.subjects, test.shares / test.shares.sum()
    # Each row gives its values away as often as its share of the subjects says.
    pool = subject_share.cumsum().searchsorted((np.arange(len(exog)) + 0.5) / len(exog))
    sizes = record.network.architecture
    width = sizes.members * max(sizes.outputs, *sizes.hidden, sizes.intervals)
    blocks = row_blocks(len(exog), width)
    # The sums of a few columns are quick to make again, and would take many times the memory of the data.
    kept = map_blocks(lambda rows: RowSums(record, exog[rows]), blocks) if width < 8 * exog.shape[1] else []

    def scores(columns: list[int], donors: Ints) -> Floats:
        """The loss and minus the concordance: each one's value, followed by every row's influence on it."""

        def block(number: int) -> Floats:
            rows = blocks[number]
            sums = kept[number] if kept else RowSums(record, exog[rows])
            logits = sums.logits(columns, exog[rows, columns], exog[donors[rows, None], columns])
            return np.array(
                [-log_likelihood(logits, coding[rows]), risk_score(logits, record.intervals.n_causes)]
            )

        losses, risk = np.concatenate(map_blocks(block, range(len(blocks))), axis=1)
        loss, ranking = losses @ share, score_pairs(pairs, risk)
        by_loss = np.append(loss, share * losses - subject_share * loss)
        return np.array([by_loss, -np.append(ranking.estimate, ranking.influence)])

    intact, table = scores([], np.arange(len(exog))), {}
    for term, columns in progress(fit._design.terms.items(), "Shuffling", len(fit._design.terms)):
        shuffles = (scores(list(columns), random.permutation(pool)) for _ in range(repeats))
        changes = sum(shuffles) / repeats - intact
        table[term] = [value for row in changes for value in (row[0], standard_error(row[1:], test.sampling))]
    names = ["loss", "loss_se", "concordance", "concordance_se"]
    frame = pd.DataFrame(list(table.values()), pd.Index(list(table), name="term"), names, dtype=float)
    return frame.sort_values("loss", ascending=False, kind="stable")


@public
def partial_dependence(
    fit: IntervalResults,
    term: str,
    data: Data,
    times: Numbers,
    *,
    cause: Cause = None,
    values: ArrayLike | dict[str, ArrayLike] | None = None,
    weights: OrFalse = None,
    id: OrFalse = None,
) -> pd.DataFrame:
    """The mean survival of the subjects in ``data`` with a term's variables set to each of some values.

    The variable itself is set, so every term that uses it follows. This describes the model, not a cause.

    Parameters
    ----------
    term : str
        A term of the formula, such as ``"ns(age, 3)"`` or ``"age:sex"``, or a column that it uses.
    data : frame
        The rows to average over. Those that lack another covariate are left out.
    times : number or array
    cause : label, optional
        Average this cause's cumulative incidence, and not survival.
    values : array or dict of arrays by column, optional
        By default a column's distinct values or, if it has many numbers, its 5th, 10th, …, 95th percentiles.
    weights, id : column name or array, optional
        The mean is weighted, and a subject with several start-stop rows counts once, as at entry. By default
        the columns that the fit used; False leaves one out.

    Returns
    -------
    DataFrame
        A row per value, or per combination of values, and a column per time.
    """
    frame = as_frame(data)
    names = _variables(fit, term, frame)
    kept, sampling = _JoinedPopulation(fit._design, fit._sample, frame).members(
        np.ones(len(frame), bool), weights, id
    )
    counted = sampling.row_weights > 0
    frame, shares = frame.iloc[kept[counted]], sampling.row_weights[counted]
    grids = _grids(fit._design.as_read(frame, names), names, values, shares)
    if (size := np.prod([len(grid) for grid in grids.values()], dtype=float)) > MAX_GRID_POINTS:
        raise TooLargeError(
            f"{term!r} has {size:,.0f} combinations of values, and the limit is {MAX_GRID_POINTS:,}. "
            "Give fewer with values=."
        )
    predict = fit.predict_survival if cause is None else partial(fit.predict_incidence, cause=cause)
    changed, means = frame.copy(deep=False), []
    for point in progress(product(*(range(len(grid)) for grid in grids.values())), "Averaging", int(size)):
        for (name, grid), place in zip(grids.items(), point, strict=True):
            changed[name] = grid.array.take(np.full(len(frame), place))
        curves = predict(changed, times)
        means.append(curves.mul(shares, axis=0).sum() / curves.notna().mul(shares, axis=0).sum())
    index = pd.MultiIndex.from_product(list(grids.values()), names=list(grids))
    return pd.DataFrame(means, index if len(grids) > 1 else index.get_level_values(0))


class _JoinedPopulation(Population):
    """A population in which, as in the fit, a row that only continues another needs no ``id`` to be joined to it."""

    def _entry_rows_without_id(self, start: Floats, stop: Floats) -> Bools:
        entering, timed = ~(start < stop), np.flatnonzero(start < stop)
        response = Surv(start[timed], stop[timed], np.zeros(len(timed)))
        kept, _ = join_spells(self.design.transform(self.data).exog[timed].T, response, Sampling(len(timed)))
        entering[timed[kept]] = True
        return entering


def _variables(fit: IntervalResults, term: str, frame: pd.DataFrame) -> list[str]:
    """The columns of ``frame`` that a term is made of."""
    labels = list(fit._design.terms)
    if term in labels and (found := _names(term, frame)):
        return found
    if isinstance(term, str) and any(term in _names(label, frame) for label in labels):
        return [term]
    raise DataError(
        f"{term!r} is not a term of the model with its columns in the data. The terms are {listed(labels)}."
    )


def _names(label: str, frame: pd.DataFrame) -> list[str]:
    """The columns named in a term's label, which may be written in R or in Python."""
    words = [label] if label in frame else ["".join(match) for match in _NAME.findall(label)]
    return [word for word in dict.fromkeys(words) if word in frame]


def _grids(frame: pd.DataFrame, names: list[str], values: Any, shares: Floats) -> dict[str, pd.Series]:
    given = values if isinstance(values, dict) else {} if values is None else {names[0]: values}
    if given.keys() - set(names) or (len(names) > 1 and given and not isinstance(values, dict)):
        raise DataError(f"values must be a dict whose keys are among the term's columns: {listed(names)}.")
    grids = {
        name: pd.Series(given[name]) if name in given else _default_grid(frame[name], shares)
        for name in names
    }
    for name, grid in grids.items():
        if grid.empty or grid.isna().any():
            raise DataError(
                f"The values of {name!r} are [{listed(grid)}]. Give one or more, with none missing."
            )
    return grids


def _default_grid(column: pd.Series, shares: Floats) -> pd.Series:
    known = column.reset_index(drop=True).dropna().sort_values()
    if not pd.api.types.is_numeric_dtype(known) or known.nunique() <= _GRID:
        return known.drop_duplicates()
    # Observed values keep a coded factor on its levels.
    reached = shares[known.index].cumsum()
    levels = np.arange(1, _GRID + 1) / (_GRID + 1) + 1e-8
    return known.iloc[reached.searchsorted(levels * reached[-1])].drop_duplicates()
