"""A fitted multi-state model: rates, transition probabilities, sojourn times and hidden states."""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..checks import number as read_number
from ..errors import DataError, UnsupportedError, check_choice, listed
from ..formula import Design
from ..numerics.arrays.blocks import check_memory, row_blocks
from ..numerics.arrays.linear import row_variances
from ..numerics.arrays.types import Floats
from ..numerics.exponential import Exponentials, series_length
from ..numerics.inference.tails import normal_quantile
from ..results.curves.bands import band
from ..results.fitted import FittedModel
from ..results.inference.estimates import Coefficients
from ..results.inference.hypotheses import chi_squared_table
from ..results.prediction.arguments import Numbers, read_numbers
from ..results.report.summary import Summary, Table, number
from ..signatures import Data, RowValues
from .decoding import Decoder
from .estimation import MarkovRecord
from .hidden import split
from .kernels import Kernels, Tiles
from .rows import MarkovSample
from .structure import State, Structure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Log rates within this range can be squared; only an infinite estimate lies outside it.
_LOG_RANGE = 150


@dataclass(frozen=True, eq=False, repr=False)
class MarkovResults(Coefficients, FittedModel):
    """The result of :func:`msm`.

    ``params`` holds the log rates at covariates of zero (``"1->2"``), the log hazard ratios (``"age:1->2"``)
    and the parameters of any emissions. ``newdata`` is always one row of covariates, as a frame or a dict;
    as in R, the default is their means. Tables of estimates have the columns ``estimate``, ``se``, ``lower``
    and ``upper``, at level 1 − ``alpha``.
    """

    _record: MarkovRecord
    _structure: Structure
    _design: Design
    _sample: MarkovSample
    _decoder: Decoder | None

    @property
    def model(self) -> SimpleNamespace:
        """The ``endog_names`` and ``exog_names`` that statsmodels' ``summary_col`` reads."""
        response = self._sample.formula.partition("~")[0].strip()
        return SimpleNamespace(endog_names=response, exog_names=list(self._names))

    def qmatrix(self, newdata: Data = None) -> pd.DataFrame:
        """Q, with a row for the state left and a column for the state entered: R's ``qmatrix.msm``."""
        return self._by_states(self._generator(newdata))

    def pmatrix(self, t: float = 1.0, newdata: Data = None) -> pd.DataFrame:
        """P(t) = exp(Qt): R's ``pmatrix.msm``."""
        return self._by_states(self._chances(np.array([read_number("t", t)]), newdata)[0])

    def rates(self, newdata: Data = None, alpha: float = 0.05) -> pd.DataFrame:
        """The entries of Q that are not zero, diagonal included, with intervals on the log scale."""
        log_rates, covariance = self._log_rates(newdata)
        matrix, structure = self._generator(newdata), self._structure
        # The gradient of every entry in the log rates: each rate's own part of the generator.
        parts = structure.generators(np.diag(np.exp(log_rates)))
        cells = (structure.transition >= 0) | np.diag(~structure.absorbing)
        errors = np.sqrt(row_variances(parts[:, cells].T, covariance))
        return _log_table(matrix[cells], errors, alpha, self._pairs[cells.ravel()])

    def probabilities(self, t: float = 1.0, newdata: Data = None, alpha: float = 0.05) -> pd.DataFrame:
        """The entries of P(t) that can be reached from a state that can be left, with logit intervals."""
        normal_quantile(alpha)
        t = read_number("t", t)
        (log_rates, covariance), k = self._log_rates(newdata), self._structure.size
        cells = np.flatnonzero(self._structure.leads & ~self._structure.absorbing[:, None])
        values, errors = self.pmatrix(t, newdata).to_numpy().ravel()[cells], np.empty(len(cells))
        for rows in row_blocks(len(cells), series_length(k) * k * k):
            weights = (cells[rows, None] == np.arange(k * k)).reshape(-1, 1, k, k).astype(float)
            ones = np.ones((len(weights), 1))
            kernels = Kernels(self._structure, Tiles(ones, t * ones, ones == 0), ones * log_rates)
            errors[rows] = np.sqrt(row_variances(kernels.slopes(weights), covariance))
        # At 0 and 1 the error is round-off, and the logit has no value.
        errors[(values <= 0) | (values >= 1)] = 0
        return _table(values, errors, *band(values, errors, "logit", 1 - alpha), self._pairs[cells])

    def sojourn(self, newdata: Data = None, alpha: float = 0.05) -> pd.DataFrame:
        """The mean length −1/qᵣᵣ of one stay in each state that can be left: R's ``sojourn.msm``."""
        states = self._states[~self._structure.absorbing]
        exits = self.rates(newdata, alpha).loc[list(zip(states, states, strict=True))]
        means, errors = -1 / exits["estimate"].to_numpy(), exits["se"].to_numpy()
        return _log_table(means, errors * means**2, alpha, states.rename("state"))

    def occupancy(self, times: Numbers, newdata: Data = None, start: State | None = None) -> pd.DataFrame:
        """The probability of each state (columns) at ``times`` (rows) after being in state ``start``.

        By default the start is drawn from `initial`.
        """
        labels, spans = read_numbers(times, "times")
        if start is not None:
            state = start.item() if isinstance(start, np.generic) else start
            check_choice("start", state, self._structure.states)
        law = self.initial.to_numpy() if start is None else self._states == start
        return pd.DataFrame(law @ self._chances(spans[0], newdata), labels.rename("time"), self._states)

    @property
    def initial(self) -> pd.Series:
        """The law of the state at a subject's first row: as observed, or for hidden states as modelled."""
        if (first := self._sample.first) is None:
            law = split(self._coefficients, self._hidden.emissions).initial
        else:
            law = first / first.sum()
        return pd.Series(law, self._states.rename("state"), name="initial", copy=True)

    @property
    def counts(self) -> pd.DataFrame:
        """How often each state was followed by each other: R's ``statetable.msm``."""
        if self._sample.counts is None:
            raise UnsupportedError("Hidden states have no observed moves to count. See decode().")
        return self._by_states(self._sample.counts)

    @property
    def hazard_ratios(self) -> pd.DataFrame:
        """exp(β) with 95% intervals, by covariate and transition: R's ``hazard.msm``."""
        return self._ratios(0.05).drop(columns="p")

    def wald_test_terms(self) -> pd.DataFrame:
        """For each term of the covariates, the Wald test that it acts on no transition."""
        positions = np.arange(len(self._names))[self._effects].reshape(-1, len(self._structure.origins))
        terms = self._design.terms.items()
        return chi_squared_table(
            {term: self._inference.joint_test(positions[list(own)].ravel().tolist()) for term, own in terms}
        )

    def emissions(self, alpha: float = 0.05) -> pd.DataFrame:
        """The mean and standard deviation of the measurement in each Gaussian state."""
        states = self._states[self._hidden.emissions.gaussian]
        own = slice(self._effects.stop, self._effects.stop + 2 * len(states))
        values, errors = self._record.params[own].copy(), self.bse.to_numpy()[own].copy()
        lower, upper = self.conf_int(alpha).to_numpy()[own].T.copy()
        with np.errstate(over="ignore"):
            for column in (values, lower, upper):
                column[len(states) :] = np.exp(column[len(states) :])
        errors[len(states) :] *= values[len(states) :]
        index = pd.MultiIndex.from_product([["mean", "sd"], states], names=["parameter", "state"])
        return _table(values, errors, lower, upper, index)

    def decode(self, data: Data = None, subject: RowValues = None) -> pd.DataFrame:
        """The hidden states of the fitted rows, or of new ``data``: R's ``viterbi.msm``.

        There is a row per row of the data, in its order, and missing where the row was not used. ``state`` is
        each subject's most probable path; ``P(1)``, … are the states' probabilities given all the subject's
        rows. ``subject`` is needed only if it is not the column that the fit named.
        """
        return self._hidden.decode(self._coefficients, self._design, data, subject)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        times: Numbers | None = None,
        newdata: Data = None,
        start: State | None = None,
    ) -> "Axes":
        """Draw `occupancy`, stacked, and return the axes.

        ``newdata`` and ``start`` are as there. By default ``times`` span the sum of the mean sojourn times.
        """
        from ..plots import canvas, state_occupancy

        if times is None:
            leaving = -np.diag(self.qmatrix(newdata))
            times = np.linspace(0, (1 / leaving[leaving > 0]).sum(), 201)
        shares = self.occupancy(times, newdata, start).sort_index().add_prefix("State ")
        return state_occupancy(shares, steps=False, xlabel=canvas.time_label(self._sample.unit), ax=ax)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The rates, hazard ratios, sojourn times and emissions, as a report would show them."""
        structure, sample, covariates = self._structure, self._sample, bool(self._design.column_names)
        facts, where = sample.facts(structure, self._design), ", at the covariates' means" * covariates
        rates = self.rates(alpha=alpha).query("estimate > 0")
        rates.index = pd.Index(structure.names, name="transition")
        tables = {f"Rates{where}": rates}
        if covariates:
            tables["Hazard ratios"] = self._ratios(alpha).drop(columns="se")
        tables[f"Mean sojourn times{where}"] = self.sojourn(alpha=alpha)
        if sample.counts is None:
            title, tables["Emissions"] = "Hidden Markov model", self.emissions(alpha)
            shares = (f"{state}: {number(share)}" for state, share in self.initial.items() if share > 1e-6)
            facts.append(("First state:", ", ".join(shares)))
        else:
            title, counts = "Markov multi-state model", sample.counts[structure.origins, structure.targets]
            rates.insert(0, "moves" if sample.exact else "visit pairs", [f"{n:,.10g}" for n in counts])
        ends = {end: f"{end} {100 * (1 - alpha):g}%" for end in ("lower", "upper")}
        body = [Table.from_frame(table.rename(columns=ends), name) for name, table in tables.items()]
        deviance = ("-2 log-likelihood:", f"{-2 * self.llf:.2f} on {self.df_model} parameters")
        statistics = [deviance] if self._robust else [deviance, ("AIC:", f"{self.aic:.2f}")]
        return Summary(title, facts, body, statistics, self._notes())

    def _ratios(self, alpha: float) -> pd.DataFrame:
        names = [list(self._design.column_names), self._structure.names]
        index, own = pd.MultiIndex.from_product(names, names=["covariate", "transition"]), self._effects
        with np.errstate(over="ignore"):
            ratios = np.exp(self._record.params[own])
            table = _log_table(ratios, ratios * self.bse.to_numpy()[own], alpha, index)
        return table.assign(p=self.pvalues.to_numpy()[own])

    @property
    def _hidden(self) -> Decoder:
        if self._decoder is None:
            raise UnsupportedError("This fit has no hidden states. Fit it with emissions= to have them.")
        return self._decoder

    @cached_property
    def _names(self) -> list[str]:
        prefixes = ["", *(f"{column}:" for column in self._design.column_names)]
        names = [prefix + name for prefix in prefixes for name in self._structure.names]
        if self._decoder is not None:
            states = self._states[self._decoder.emissions.gaussian]
            names += [f"{kind}[{state}]" for kind in ("mean", "log(sd)") for state in states]
            if self._decoder.emissions.initial is None:
                names += [f"log(odds)[{state}]" for state in states[1:]]
        return names

    @property
    def _effects(self) -> slice:
        """Where the log hazard ratios lie in ``params``."""
        return slice(len(self._structure.origins), len(self._structure.origins) * len(self._record.centre))

    @property
    def _states(self) -> pd.Index:
        return pd.Index(self._structure.states)

    @property
    def _pairs(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_product([self._states] * 2, names=["from", "to"])

    def _by_states(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._states.rename("from"), self._states.rename("to"), copy=True)

    def _log_rates(self, newdata: Data) -> tuple[Floats, Floats]:
        """The log rates at one row of covariates, and their covariance."""
        row = self._record.centre
        if newdata is not None:
            coded = self._design.transform(newdata)
            if len(coded.exog) != 1 or not coded.complete.all():
                raise DataError(
                    f"newdata has {len(coded.exog)} row(s), of which {coded.complete.sum()} complete. "
                    f"Give one row, with a value for each of {listed(self._design.variables)}."
                )
            row = np.append(1.0, coded.exog)
        own, weights = slice(self._effects.stop), np.kron(row, np.eye(len(self._structure.origins)))
        log_rates = weights @ self._coefficients[own]
        if newdata is not None and log_rates.max() > _LOG_RANGE:
            raise DataError("The rates at newdata are past what a float can hold. Check its units.")
        covariance = weights @ self._record.covariance[own, own] @ weights.T
        return log_rates.clip(-_LOG_RANGE, _LOG_RANGE), covariance

    def _generator(self, newdata: Data) -> Floats:
        return self._structure.generators(np.exp(self._log_rates(newdata)[0]))

    def _chances(self, spans: Floats, newdata: Data) -> Floats:
        if (spans < 0).any():
            raise DataError(f"The time {spans.min():g} is negative. Give times from 0 up.")
        size = 8.0 * len(spans) * (60 + 10 * self._structure.size**2)
        check_memory(size, f"Probabilities at {len(spans):,} times", "Ask for fewer.")
        return np.minimum(Exponentials(self._generator(newdata)[None], spans[None]).values[0], 1)


def _table(values: Floats, errors: Floats, lower: Floats, upper: Floats, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"estimate": values, "se": errors, "lower": lower, "upper": upper}, index)


def _log_table(values: Floats, errors: Floats, alpha: float, index: pd.Index) -> pd.DataFrame:
    """Intervals that are symmetric in the logarithm of the absolute value."""
    with np.errstate(all="ignore"):
        factor = np.exp(normal_quantile(alpha) * errors / values)
        return _table(values, errors, values / factor, values * factor, index)
