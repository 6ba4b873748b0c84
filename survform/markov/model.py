"""``msm``: continuous-time Markov models, with observed or hidden states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..checks import count, flag
from ..data import DataTable
from ..errors import ConvergenceWarning, DataError, TooLargeError, UnsupportedError, listed, warn
from ..formula import Design, Sampling, covariate_frame
from ..formula.frame.rows import FrameOptions
from ..formula.rlang.evaluate import Scope
from ..numerics.arrays.types import Bools, Floats, Ints
from ..signatures import Context, Data, Engine, Missing, RowValues, TimeUnit, WeightType, public
from .decoding import Decoder
from .estimation import fit_hidden, fit_observed
from .history import exact_intervals, first_states, joined_stays, measurements, panel_intervals, stays_of
from .results import MarkovResults
from .rows import MarkovSample, ObservationRows, read_rows
from .structure import State, read_emissions, read_structure

MAX_PARAMETERS = 2000
#: A sandwich over fewer subjects than this is far too narrow.
MIN_SUBJECTS = 10
#: For each state, a mean and a deviation or else its marker; or a mapping with ``means`` and ``sds``.
Laws = Sequence[Sequence[float] | float] | Floats | Mapping[str, Any]


@public
def msm(
    formula: str,
    data: Data,
    *,
    subject: RowValues = None,
    qmatrix: ArrayLike,
    covariates: str | None = None,
    deathexact: State | Sequence[State] | None = None,
    exacttimes: bool = False,
    emissions: Literal["gaussian"] | Laws | None = None,
    initial: State | Sequence[float] | Floats | pd.Series | Mapping[Any, float] | None = None,
    weights: RowValues = None,
    weight_type: WeightType = "auto",
    subset: RowValues = None,
    missing: Missing = "drop",
    engine: Engine = "r",
    context: Context = None,
    time_unit: TimeUnit = "days",
    max_iter: int = 500,
) -> MarkovResults:
    """Fit a continuous-time Markov model with the rates qᵣₛ(x) = exp(αᵣₛ + xβᵣₛ): R's ``msm::msm``.

    Parameters
    ----------
    formula : str
        ``"state ~ time"`` for a row per observation, in any order. ``"Surv(start, stop, to_state) ~
        from_state"`` for a row per stay, where ``to_state`` is 0 or ``from_state`` if the stay is censored.
    data : pandas or polars frame, Arrow table or dict of arrays
    subject : column name or array
        Whose row it is. Stays do not need it.
    qmatrix : square matrix
        Positive off the diagonal where a direct transition is allowed; the diagonal is ignored, and ones
        will do. States are 1, 2, …, or the labels of a data frame.
    covariates : str, optional
        A one-sided formula. Each column acts on each rate, with its value at the start of the interval.
    deathexact : state or list of states, optional
        Absorbing states whose time of entry is exact, though the state just before is unknown.
    exacttimes : bool
        Whether the rows of ``"state ~ time"`` record every transition at its exact time.
    emissions : "gaussian" or list, optional
        Makes the states hidden, and the formula's left side their Gaussian measurement. A list has a
        ``(mean, sd)`` to start from for each state, or the one value that marks a state that is seen.
        Either way, the fit searches for the global maximum from several starts.
    initial : state, probabilities or "estimate", optional
        The hidden state at each subject's first row. By default it is the first state, unless the data reject
        that, and then its law is estimated. R always takes the first state, as ``initial=1`` does.
    weights : column name or array, optional
        A weight for each subject.
    weight_type : {"auto", "frequency", "sampling"}
        Whether a weight counts identical subjects, as in R, or is a sampling weight, which gets a robust
        variance. By default whole numbers are frequencies, and any others are sampling weights.
    subset, missing, engine, context, time_unit
        As in every model.
    max_iter : int
        The most quasi-Newton steps.

    References
    ----------
    Kalbfleisch and Lawless (1985). The analysis of panel data under a Markov assumption. *JASA* 80, 863–871.

    Jackson (2011). Multi-state models for panel data: the msm package for R. *Journal of Statistical Software* 38(8).

    Examples
    --------
    >>> import survform as sf
    >>> rates = [[-0.3, 0.2, 0.1], [0.1, -0.5, 0.4], [0, 0, 0]]
    >>> visits = sf.simulate.markov(5000, generator=rates, visits=range(8), seed=1)
    >>> fit = sf.msm("state ~ time", visits, subject="id", qmatrix=rates)
    >>> fit.qmatrix().round(1).to_numpy().tolist()
    [[-0.3, 0.2, 0.1], [0.1, -0.5, 0.4], [0.0, 0.0, 0.0]]
    """
    exacttimes, max_iter = flag("exacttimes", exacttimes), count("max_iter", max_iter)
    if covariates is not None and not (isinstance(covariates, str) and "~" in covariates):
        raise DataError(f'covariates={covariates!r} is not a formula. Write it as "~ age + sex".')
    structure, suggested = read_structure(qmatrix, deathexact)
    hidden = read_emissions(emissions, initial, structure)
    scope = Scope(DataTable(data), context, time_unit)
    options = FrameOptions("msm", (), weights, subset, subject, None, missing)
    rows, dropped, unit = read_rows(formula, scope, options, structure, hidden)
    read = Sampling(len(rows.time), None if weights is None else rows.weights, weight_type)
    reading = "frequency" if read.frequencies else "sampling"
    exact, nobs = exacttimes or rows.span is not None, len(rows.position)
    if exact and hidden is not None:
        raise UnsupportedError(
            "Hidden states have no exact transition times. Give emissions visits, as y ~ time."
        )
    if exact and rows.span is None:
        if dropped:
            raise DataError(
                f"{dropped:,} row(s) are incomplete, and with exacttimes=True leaving one out would invent a "
                "transition or a stay. Complete them, or drop those subjects."
            )
        rows = stays_of(rows, structure)
    coding = {"missing": missing, "engine": engine, "context": context, "time_unit": time_unit}
    coder = _Coder(covariates or "~ 1", scope.table, len(suggested), coding)
    if hidden is None:
        rows, intervals = (exact_intervals if exact else panel_intervals)(rows, structure, coder)
        if exact and not exacttimes:
            rows, intervals = joined_stays(rows, intervals)
        _check_time(intervals.spans[~structure.absorbing[intervals.origin]])
        sampling = _checked_sampling(rows if exact else rows[~rows.last], reading)
        with np.errstate(all="ignore"):
            record, decoder = fit_observed(structure, intervals, sampling, suggested, exact, max_iter), None
        counts: Floats | None = intervals.counts(structure.size)
        first: Floats | None = first_states(rows, structure, subject is not None)
    else:
        rows, measured = measurements(rows, structure, hidden, coder)
        _check_time(measured.spans)
        sampling = _checked_sampling(rows, reading)
        with np.errstate(all="ignore"):
            record, hidden = fit_hidden(structure, hidden, measured, sampling, suggested, max_iter)
        counts = first = None
        name, fitted = subject if isinstance(subject, str) else None, (rows, measured, scope.table.index)
        decoder = Decoder(formula, name, scope.memory, scope.functions, time_unit, structure, hidden, fitted)
    subjects = None if subject is None else int(rows.first.sum())
    nobs, dropped = nobs - coder.dropped, dropped + coder.dropped
    weighting = None if weights is None else reading
    sample = MarkovSample(formula, exact, unit, nobs, dropped, subjects, counts, first, options, weighting)
    result = MarkovResults(record, structure, coder.design, sample, decoder)
    _report(result)
    return result


@dataclass
class _Coder:
    """Learns the covariates' design from the rows that start an interval."""

    formula: str
    table: DataTable
    n_transitions: int
    options: dict[str, Any]
    design: Design = field(init=False)
    dropped: int = 0

    def __call__(self, positions: Ints) -> tuple[Bools, Floats]:
        if not len(positions):
            raise DataError(
                "No subject has two complete rows, so there is no interval. Check subject and subset."
            )
        wanted = np.zeros(self.table.size, dtype=bool)
        wanted[positions] = True
        frame = covariate_frame(self.formula, self.table.source, model="msm", subset=wanted, **self.options)
        self.design, self.dropped = frame.design, frame.n_dropped
        if (size := self.n_transitions * (1 + frame.exog.shape[1])) > MAX_PARAMETERS:
            raise TooLargeError(
                f"The rates would have {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
                "Use fewer covariates or transitions."
            )
        place = np.full(self.table.size, -1)
        place[frame.rows] = np.arange(len(frame.rows))
        place = place[positions]
        return place >= 0, np.insert(frame.exog.dense()[place[place >= 0]], 0, 1.0, axis=1)


def _checked_sampling(rows: ObservationRows, weight_type: str) -> Sampling:
    sampling = rows.sampling(weight_type)
    if not sampling.frequencies and sampling.n_units < MIN_SUBJECTS:
        raise DataError(
            f"Standard errors under sampling weights need {MIN_SUBJECTS} subjects or more, and there are "
            f'{sampling.n_units}. If the weights count subjects, pass weight_type="frequency".'
        )
    return sampling


def _check_time(spans: Floats) -> None:
    if not spans.any():
        raise DataError("No time passes in a state that can be left, so there is no rate. Check the formula.")


def _report(result: MarkovResults) -> None:
    if (unbounded := result._record.infinite).any():
        names = result.params.index[unbounded]
        remedy = "Remove that transition from qmatrix, or that covariate"
        if names.str.startswith("log(odds)").all():
            remedy = "Give initial as a state or as probabilities"
        warn(
            f"The data do not determine {listed(names)}: the estimate is at zero or "
            f"infinity, or any value fits as well. {remedy}.",
            ConvergenceWarning,
        )
    elif not result.converged:
        warn(
            "The fit did not converge. Raise max_iter, give other starting values, or fit a simpler model.",
            ConvergenceWarning,
        )
