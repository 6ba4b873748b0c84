"""The fitted elastic-net Cox model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
import pandas as pd

from ...errors import UnsupportedError
from ...numerics.arrays.types import Floats, Ints
from ...results.regression import SurvivalResults
from ...results.report.labels import bare
from ...results.report.summary import Summary, Table, number
from ...results.saving.blurred_baseline import blurred_baseline
from ..curves.baseline import Baseline
from ..curves.baseline_predictor import BaselinePredictor
from ..fitted_rows import FittedRows
from ..record import Reference
from .search import Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 20
_NO_TESTS = "The columns were selected and shrunk on these data, so there are no standard errors or tests."
_INFERENCE = ("bse", "pvalues", "tvalues", "conf_int", "cov_params", "wald_test", "t_test", "anova")
_RULES = {
    "cv": "with the least deviance in {} folds",
    "1se": "within one standard error of the best in {} folds",
}


@dataclass(frozen=True)
class CoxnetRecord:
    """The path, and the row of it that was ``chosen`` by the ``rule``: "cv", "1se" or "given"."""

    path: Walk
    chosen: int
    rule: str
    folds: int
    l1_ratio: float
    unpenalized: Ints
    ties: str
    #: Each column's standard deviation, which the penalty measures its coefficient by.
    scale: Floats

    @property
    def llf(self) -> float:
        return float(self.path.llf[self.chosen])

    @property
    def converged(self) -> bool:
        return self.path.converged


class CoxnetResults(BaselinePredictor, SurvivalResults):
    """A fitted elastic-net Cox model; see :func:`survform.coxnet`. It has no standard errors or tests."""

    _kind = "coxnet"
    _saved = SurvivalResults._saved | {"_record": CoxnetRecord, "_steps": Baseline, "_reference": Reference}
    _record: CoxnetRecord

    @cached_property
    def _coefficients(self) -> Floats:
        beta, path = np.zeros(len(self._design.column_names)), self._record.path
        beta[path.columns] = path.coefficients[self._record.chosen]
        return beta

    @property
    def params(self) -> pd.Series:
        """The coefficients on the columns' own scale; 0 for a column that is left out."""
        return pd.Series(self._coefficients, pd.Index(self._design.column_names), name="coef", copy=True)

    @property
    def hazard_ratios(self) -> pd.Series:
        """exp(β), which the penalty has drawn towards 1."""
        with np.errstate(over="ignore"):
            return np.exp(self.params).rename("hazard ratio")

    @property
    def selected(self) -> list[str]:
        """The names of the coefficients that are not zero, in the order of ``params``."""
        return [self._design.column_names[j] for j in np.flatnonzero(self._coefficients)]

    @property
    def penalty(self) -> float:
        """λ, as in glmnet."""
        return float(self._record.path.penalties[self._record.chosen])

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients at each penalty, from the greatest down: a row for each, and the columns of ``params``."""
        path, names = self._record.path, self._design.column_names
        values = np.zeros((len(path.penalties), len(names)))
        values[:, path.columns] = path.coefficients
        return pd.DataFrame(values, pd.Index(path.penalties, name="penalty"), pd.Index(names), copy=False)

    @property
    def cv_loss(self) -> pd.DataFrame | None:
        """By penalty, the held-out ``deviance`` per event, its ``se`` and the ``nonzero`` coefficients.

        It is None if the penalty was given.
        """
        path = self._record.path
        columns = {
            "deviance": path.deviance,
            "se": path.std_err,
            "nonzero": (path.coefficients != 0).sum(axis=1),
        }
        return (
            None if path.deviance is None else pd.DataFrame(columns, pd.Index(path.penalties, name="penalty"))
        )

    @property
    def df_model(self) -> float:
        """The number of coefficients that are not zero, which are the degrees of freedom only under the lasso."""
        if self._record.l1_ratio < 1:
            raise UnsupportedError(
                "With l1_ratio under 1, coxnet has no degrees of freedom or AIC. See cv_loss."
            )
        return int(np.count_nonzero(self._coefficients))

    @property
    def cov_type(self) -> NoReturn:
        """Refused, as there is no covariance."""
        raise UnsupportedError(_NO_TESTS)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _INFERENCE:
                raise AttributeError(
                    f"A coxnet fit has no {name}: its columns were selected and shrunk on these data, so the usual "
                    "errors and tests would be wrong. Test the columns with sf.coxph on other data."
                )
            return object.__getattribute__(self, name)

    def table(self) -> Summary:
        """Every selected coefficient with its hazard ratio, per unit and per standard deviation, largest first.

        The result has ``as_text``, ``as_html``, ``as_latex``, ``as_markdown`` and ``as_csv``.
        """
        return Summary("Selected coefficients", body=[self._table(None)], notes=[_NO_TESTS])

    def _table(self, most: int | None) -> Table:
        beta, scale = self._coefficients, self._record.scale
        used = np.flatnonzero(beta)
        shown = used[np.argsort(-np.abs(beta * scale)[used], kind="stable")][:most]
        with np.errstate(over="ignore"):
            columns = {"coef": beta, "hazard ratio": np.exp(beta), "ratio per SD": np.exp(beta * scale)}
        names = [self._design.column_names[j] for j in shown]
        return Table.from_frame(pd.DataFrame({name: each[shown] for name, each in columns.items()}, names))

    def summary(self) -> Summary:
        """The penalty, and the selected coefficients that are largest for their columns' spread."""
        record, count = self._record, int(np.count_nonzero(self._coefficients))
        kind = {0.0: "ridge", 1.0: "lasso"}.get(
            record.l1_ratio, f"elastic net with l1_ratio {record.l1_ratio:g}"
        )
        rule = _RULES.get(record.rule, "as given").format(record.folds)
        facts = [*self._facts(), ("Ties:", record.ties.capitalize())]
        facts.append(("Penalty:", f"{kind}, {number(self.penalty)}, {rule}"))
        free = f", of which {len(record.unpenalized):,} unpenalised" * bool(len(record.unpenalized))
        facts.append(("Selected:", f"{count:,} of {len(self._coefficients):,} columns{free}"))
        statistics = [
            ("Concordance:", f"{self.concordance.estimate:.3f} on the training rows, which flatter it")
        ]
        statistics.append(("Log-likelihood:", f"{self.llf:.2f}"))
        if (loss := self.cv_loss) is not None:
            chosen, first = loss["deviance"].iloc[[record.chosen, 0]]
            text = f"{chosen:.4f} per event ({first:.4f} at the greatest penalty)"
            statistics.append(("Held-out deviance:", text))
        notes = [_NO_TESTS]
        notes += [f"The {_MOST_SHOWN} largest effects are shown; table() has all."] * (count > _MOST_SHOWN)
        notes += ["The fit did not converge."] * (not self.converged)
        return Summary("Penalised Cox model", facts, [self._table(_MOST_SHOWN)], statistics, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised coefficients along the path, with a line at the penalty, on ``ax`` or a new figure."""
        from ...plots import coefficient_path

        path, names = self._record.path, self._design.column_names
        values = path.coefficients * self._record.scale[path.columns]
        frame = pd.DataFrame(values, path.penalties, [bare(names[j]) for j in path.columns])
        return coefficient_path(frame, penalty=self.penalty, ax=ax)

    def plot_cv(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the cross-validated deviance with its standard error, on ``ax`` or in a new figure."""
        from ...plots import cv_curve

        if (loss := self.cv_loss) is None:
            raise UnsupportedError(
                'The penalty was given, so nothing was cross-validated. Fit with penalty="cv".'
            )
        return cv_curve(loss, penalty=self.penalty, ax=ax)

    @cached_property
    def _rows(self) -> FittedRows:
        model, used = self.model, np.flatnonzero(self._coefficients)
        likelihood = model._likelihood.with_columns(np.ascontiguousarray(model._columns[used].T))
        beta, center = self._coefficients[used], model._center[used]
        return FittedRows(
            model._frame, likelihood, cast(Any, self._record), beta, center, np.asarray, np.asarray, None
        )

    @cached_property
    def _reference(self) -> Reference:
        means, reference = np.zeros(len(self._coefficients)), self._rows.reference
        means[self._coefficients != 0] = reference.means
        return replace(reference, means=means)

    def _blurred(self) -> dict[str, Any]:
        return super()._blurred() | blurred_baseline(self)
