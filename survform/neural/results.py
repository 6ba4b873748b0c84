"""A fitted neural MTLR. It predicts with NumPy alone."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import UnsupportedError
from ..formula import Covariates
from ..multitask.discrete.intervals import Intervals
from ..multitask.discrete.likelihood import conditional
from ..multitask.discrete.results import IntervalResults
from ..numerics.arrays.blocks import map_blocks, row_blocks
from ..numerics.arrays.types import Floats
from ..results.report.summary import Summary, Table, number
from ..results.saving.blurred_intervals import LinearPart
from .additive.record import Additive
from .components import Components
from .explanation import partial_dependence, permutation_importance
from .network import Network
from .options import NeuralOptions
from .scaling import Scaling, extrapolate
from .scoring import Validation, blend, risk_score
from .training import History

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class NeuralRecord:
    """What the fit found. ``options`` holds the values that were used, in place of those left to the fit."""

    intervals: Intervals
    scaling: Scaling
    network: Network
    options: NeuralOptions
    history: History
    validation: Validation | None
    llf: float
    #: Log hazard ratios past the training range; without them, a value there counts as the nearest inside it.
    trend: Floats | None = None
    additive: Additive | None = None
    #: What the networks see of wide data.
    components: Components | None = None

    @property
    def width(self) -> int:
        """The numbers held for each row in a prediction."""
        return max(self.network.width, 2 * len(self.scaling.centre))

    @property
    def converged(self) -> bool:
        return self.history.converged

    def logits(self, exog: Floats) -> Floats:
        """The intervals' log-weights for a block of rows, intervals × rows."""
        inputs = self.scaling(exog)
        logits = self.network.logits(self.components(inputs) if self.components else inputs)
        log_ratios = self.additive.log_ratios(inputs) if self.additive else None
        beyond = None if self.trend is None else self.scaling.excess(exog) @ self.trend
        return self.combined(logits, log_ratios, beyond)

    def combined(self, logits: Floats, log_ratios: Any, beyond: Floats | None) -> Floats:
        """The networks' ``logits``, with the log hazard ratios of the additive model and from ``beyond`` the range."""
        if self.additive:
            logits = blend(logits, self.additive.logits_at(log_ratios), self.options.additive_share or 0.0)
        return logits if beyond is None else extrapolate(logits, beyond)

    def risks(self, exog: Floats) -> Floats:
        """The risk scores of a block of rows."""
        return risk_score(self.logits(exog), self.intervals.n_causes)


class NeuralMTLRResults(IntervalResults):
    """The result of `nmtlr`.

    ``converged`` says that the validation loss stopped falling before the epochs ran out or, without
    validation rows, that the training loss was level over the last quarter of the epochs.
    ``llf`` is the whole model's log-likelihood on all rows.
    ``predict_risk`` is the chance of failure before a time point, averaged over the time points.
    """

    _kind = "nmtlr"
    _saved = IntervalResults._saved | {"_record": NeuralRecord}
    _record: NeuralRecord

    @property
    def history(self) -> pd.DataFrame:
        """The negative log-likelihood per subject by epoch, on the ``training`` and the ``validation`` rows.

        Epoch 0 is the linear start. Without validation rows that column is NaN.
        """
        history = self._record.history
        losses = {"training": history.training, "validation": history.validation}
        return pd.DataFrame(losses, pd.RangeIndex(len(history.training), name="epoch"))

    @property
    def best_epoch(self) -> int:
        """The epoch whose weights were kept."""
        return self._record.history.kept_epoch

    @property
    def additive_share(self) -> float:
        """The additive model's share in the average with the networks."""
        return self._record.options.additive_share or 0.0

    @property
    def validation(self) -> Validation | None:
        """``nobs``, ``loss``, ``null_loss`` and ``concordance`` of the held-out rows, if there were any."""
        return self._record.validation

    def conf_int(self, alpha: float = 0.05) -> NoReturn:
        """Refuse, as a network's weights are not identified."""
        raise UnsupportedError("A network has no coefficients or intervals. See permutation_importance.")

    permutation_importance = permutation_importance
    partial_dependence = partial_dependence

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the training and validation losses by epoch, on ``ax`` or in a new figure; return the axes."""
        from ..plots import training_history

        return training_history(self.history, kept=self.best_epoch, ax=ax)

    def summary(self) -> Summary:
        """The data, the network, the outcome of training and the validation scores."""
        record, options = self._record, self._record.options
        credit = "partial" if options.partial_credit else "whole"
        parameters = sum(record.network.architecture.sizes)
        facts = [
            *self._facts(),
            ("Intervals:", f"{len(record.intervals)}, with {credit} credit for censored rows"),
            ("Network:", self._layers()),
            ("Ensemble:", f"{options.ensemble} of {parameters:,} parameters each"),
            ("Penalty:", f"l2 {options.l2:.3g}" + f", dropout {options.dropout:g}" * bool(options.hidden)),
            (
                "Training:",
                f"{self._outcome()}; seed {options.seed}"
                + f"; on {options.device}" * (options.device != "cpu"),
            ),
        ]
        if record.additive:
            facts.append(("Additive model:", f"{self.additive_share:.0%} of the average"))
        if record.components:
            kept, axes = len(record.components.kept), len(record.components.centre)
            facts.append(
                (
                    "Inputs:",
                    f"{axes} components of {len(record.scaling.centre):,} columns, and {kept} on their own",
                )
            )
        tables: list[Table] = []
        notes = ["The log-likelihood and concordance are of the rows that were fitted, so optimistic."]
        if (scores := record.validation) is not None:
            cells = [[number(scores.loss), f"{scores.concordance:.3f}"], [number(scores.null_loss), "0.500"]]
            rows = [[name, *row] for name, row in zip(("Model", "No covariates"), cells, strict=True)]
            title = f"Validation: {scores.nobs:,} rows, each scored by the fits that held it out"
            tables.append(Table(["", "loss per subject", "concordance"], rows, title))
            notes.append(
                "The validation rows also guided the fit. Report scores from evaluate or cross_validate."
            )
            if options.hidden and not self.best_epoch:
                notes.append("The hidden layers did not improve on the linear start, so that was kept.")
        statistics = [("Log-likelihood:", f"{self.llf:.2f}"), self._concordance_line()]
        return Summary("Neural multi-task logistic regression", facts, tables, statistics, notes)

    def _layers(self) -> str:
        sizes = self._record.network.architecture
        inputs = f"{sizes.inputs:,} input" + "s" * (sizes.inputs != 1)
        if not sizes.hidden:
            return f"{inputs}, no hidden layers"
        units = ", ".join(map(str, sizes.hidden))
        return f"{inputs}, {sizes.activation} layers of {units} units, and a linear path"

    def _outcome(self) -> str:
        epochs = len(self._record.history.training) - 1
        if self.validation is None:
            ending = "the loss had settled" if self.converged else "the loss was still changing"
            return f"ran to epoch {epochs:,} without validation rows, and {ending}"
        ending = "stopped early" if self.converged else "ran out of epochs"
        return f"{ending} at epoch {epochs:,}, kept epoch {self.best_epoch:,}"

    @property
    def _curve_width(self) -> int:
        return self._record.width

    def _linear_part(self) -> LinearPart | None:
        network = self._record.network
        if network.architecture.hidden:
            return None
        biases, slopes = network.arrays[0].mean(axis=(0, 1)), network.arrays[1] @ network.basis
        return LinearPart(biases, slopes, self._record.scaling, standardised=True)

    def _with_slopes(self, slopes: Floats) -> dict[str, Any]:
        network = self._record.network
        arrays = (network.arrays[0], slopes @ np.linalg.pinv(network.basis))
        return {"_record": replace(self._record, network=replace(network, arrays=arrays))}

    def _probabilities(self, covariates: Covariates) -> Floats:
        return conditional(self._record.logits(covariates.exog))[1].T

    def _risk(self, covariates: Covariates) -> Floats:
        return self._record.risks(covariates.exog)

    def _training_risk(self) -> Floats:
        exog = self.model._columns.T
        blocks = row_blocks(len(exog), self._curve_width)
        return np.concatenate(map_blocks(lambda rows: self._record.risks(exog[rows]), blocks))
