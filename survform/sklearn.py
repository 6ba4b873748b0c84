"""Cox, MTLR and N-MTLR as scikit-learn estimators, which also follow scikit-survival's conventions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .cox import CoxPH
from .errors import DataError, listed, needs_extra
from .formula import as_frame
from .metrics import concordance, integrated_brier_score
from .metrics.inputs import case_weights, read_times
from .multitask import MTLR
from .neural.model import HIDDEN, NeuralMTLR
from .numerics.arrays import Floats
from .numerics.newton import MAX_ITER, TOL
from .surv import Surv

with needs_extra("sklearn", "survform.sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.pipeline import Pipeline
    from sklearn.utils import Tags
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data

__all__ = ["CoxPHEstimator", "IntegratedBrierScorer", "MTLREstimator", "NeuralMTLREstimator", "as_surv"]

# The most predicted values that a batch of curves keeps for its rows to share.
_MOST_SHARED = 2**24


def as_surv(y: Any) -> Surv:
    """The response in any form that the estimators take.

    That is a `Surv`; or a structured array, frame or matrix with the columns (time, event) or (start, stop,
    event). A boolean column is the event wherever it stands, as in scikit-survival's (event, time).

    Examples
    --------
    >>> as_surv(np.array([(True, 5.0), (False, 8.0)], dtype=[("event", bool), ("time", float)]))
    Surv([5, 8+])
    """
    if isinstance(y, Surv):
        return y
    if isinstance(y, list) and y and isinstance(y[0], Surv):
        raise DataError("scikit-learn cannot split a Surv. Give y as a frame of time and event.")
    if isinstance(y, np.ndarray) and y.dtype.names:
        columns = [y[name] for name in y.dtype.names]
    elif np.ndim(y) == 2:
        frame = as_frame(y) if hasattr(y, "columns") else pd.DataFrame(y).infer_objects()
        columns = [column for _, column in frame.items()]
    else:
        columns = [y]
    if len(columns) not in (2, 3):
        raise DataError(
            f"y has {len(columns)} column(s). Give (time, event), (start, stop, event), or scikit-survival's "
            "structured array."
        )
    return Surv(*sorted(columns, key=pd.api.types.is_bool_dtype))


class _Estimator(BaseEstimator):
    """What the estimators share. A subclass names its model and lists its options in ``__init__``."""

    formula: str | None
    _fit_options: ClassVar[tuple[str, ...]] = ()

    def _model(self) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a frame or matrix ``X`` and a response that :func:`as_surv` reads.

        A row of zero weight is left out. A missing value is an error, as elsewhere in scikit-learn.
        """
        frame, y = self._frame(X, reset=True), as_surv(y)
        if len(frame) != len(y):
            raise DataError(f"X has {len(frame)} rows, but y has {len(y)}.")
        weights = case_weights(sample_weight, len(y))
        if weights is not None and not weights.all():
            frame, y, weights = frame[weights > 0], y[weights > 0], weights[weights > 0]
        options = self.get_params(deep=False)
        formula, fitting = options.pop("formula"), {name: options.pop(name) for name in self._fit_options}
        options |= {"weights": weights, "missing": "raise"}
        if formula is None and all(dtype.kind in "iuf" for dtype in frame.dtypes):
            model = self._model()(y, frame, **options)
        else:
            model = self._model().from_formula(*_with_response(formula or ".", frame, y), **options)
        self.result_ = model.fit(**fitting)
        return self

    def predict(self, X: Any) -> Floats:
        """A risk score for each row: higher means an earlier event."""
        frame = self._frame(X)
        return self.result_.predict_risk(frame).to_numpy(copy=True)

    def predict_survival(self, X: Any, times: Any, **options: Any) -> pd.DataFrame:
        """The result's ``predict_survival``: a row for each row, and a column for each time."""
        frame = self._frame(X)
        return self.result_.predict_survival(frame, times, **options)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> Any:
        """As in scikit-survival: each row's S(t) as a function, or all their values at ``unique_times_``."""
        return self._functions(X, "predict_survival", return_array)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> Any:
        """As in scikit-survival: each row's H(t) as a function, or all their values at ``unique_times_``."""
        return self._functions(X, "predict_cumhaz", return_array)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance, within strata if the formula has them."""
        frame = self._frame(X)
        strata = self.result_.design.transform(frame).strata if self.result_.design.n_strata else None
        return concordance(
            as_surv(y), self.result_.predict_risk(frame), weights=sample_weight, strata=strata
        ).estimate

    @property
    def unique_times_(self) -> Floats:
        """The distinct training times."""
        return np.unique(self.result_.model.frame.response.time)

    def _functions(self, X: Any, method: str, return_array: bool) -> Any:
        frame = self._frame(X).copy()
        batch = _Batch(getattr(self.result_, method), frame, self.unique_times_)
        if return_array:
            return batch.at(batch.times)
        return np.fromiter((_Curve(batch, row) for row in range(len(frame))), object, len(frame))

    def _frame(self, X: Any, *, reset: bool = False) -> pd.DataFrame:
        """``X`` under the column names of the fit, which are x0, x1, ... if it had none."""
        if not reset:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        if isinstance(X, np.ndarray):
            frame = pd.DataFrame(X, columns=names, copy=False)
            return frame.infer_objects() if X.dtype.kind == "O" else frame
        frame = as_frame(X)
        return frame if list(frame.columns) == list(names) else frame.set_axis(names, axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags


class CoxPHEstimator(_Estimator):
    """Cox's proportional hazards model.

    Parameters
    ----------
    formula : str, optional
        The right side of a formula, such as ``"ns(age, 3) + strata(sex)"``. By default, every column.
    ties, robust, max_iter, tol
        As in ``sf.coxph``.

    Attributes
    ----------
    result_
        The fit, with its summary, tests and other predictions.
    coef_ : ndarray

    Examples
    --------
    >>> import survform as sf
    >>> lung = sf.datasets.load("lung")
    >>> CoxPHEstimator().fit(lung[["age", "sex"]], lung[["time", "status"]]).coef_.round(4)
    array([ 0.017 , -0.5132])
    """

    _fit_options = ("max_iter", "tol")

    def __init__(
        self,
        formula: str | None = None,
        *,
        ties: str = "efron",
        robust: bool | None = None,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
    ) -> None:
        self.formula, self.ties, self.robust, self.max_iter, self.tol = formula, ties, robust, max_iter, tol

    def _model(self) -> Any:
        return CoxPH

    @property
    def coef_(self) -> Floats:
        """The log hazard ratios, NaN for an aliased column; ``result_.params`` names them."""
        return self.result_.params.to_numpy()


class MTLREstimator(_Estimator):
    """Multi-task logistic regression.

    Parameters
    ----------
    formula : str, optional
        The right side of a formula. By default, every column.
    C1, time_points, nintervals, normalize, smooth, partial_credit
        As in ``sf.mtlr``.

    Attributes
    ----------
    result_
        The fit, with its summary, tests and other predictions.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        C1: Any = 1.0,
        time_points: Any = None,
        nintervals: int | None = None,
        normalize: bool = True,
        smooth: float = 0.0,
        partial_credit: bool = False,
    ) -> None:
        self.formula, self.C1, self.time_points, self.nintervals = formula, C1, time_points, nintervals
        self.normalize, self.smooth, self.partial_credit = normalize, smooth, partial_credit

    def _model(self) -> Any:
        return MTLR


class NeuralMTLREstimator(_Estimator):
    """Neural multi-task logistic regression. Fitting needs TensorFlow; predicting does not.

    Parameters
    ----------
    formula : str, optional
        The right side of a formula. By default, every column.
    hidden, activation, dropout, l2, ensemble, epochs, validation_fraction
        As in ``sf.nmtlr``.
    time_points, nintervals, partial_credit, seed
        As in ``sf.nmtlr``.

    Attributes
    ----------
    result_
        The fit, with its summary, training history and other predictions.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        hidden: Any = HIDDEN,
        activation: str = "relu",
        dropout: float = 0.05,
        l2: float | None = None,
        ensemble: int | None = None,
        epochs: int | None = None,
        validation_fraction: float = 0.2,
        time_points: Any = None,
        nintervals: int | None = None,
        partial_credit: bool = True,
        seed: int = 0,
    ) -> None:
        self.formula, self.hidden, self.activation, self.dropout = formula, hidden, activation, dropout
        self.l2, self.ensemble, self.epochs = l2, ensemble, epochs
        self.validation_fraction, self.time_points, self.nintervals = (
            validation_fraction,
            time_points,
            nintervals,
        )
        self.partial_credit, self.seed = partial_credit, seed

    def _model(self) -> Any:
        return NeuralMTLR


@dataclass(frozen=True)
class IntegratedBrierScorer:
    """Minus the integrated Brier score over ``times``, for ``scoring=``; it sees through pipelines and searches.

    The censoring curve comes from the scored rows, so every test fold must have follow-up to the last time.

    Examples
    --------
    >>> import survform as sf
    >>> from sklearn.model_selection import cross_val_score
    >>> lung, scorer = sf.datasets.load("lung"), IntegratedBrierScorer([100, 200, 300])
    >>> scores = cross_val_score(CoxPHEstimator("age + sex"), lung, lung[["time", "status"]], scoring=scorer)
    >>> bool((scores > -0.25).all())
    True
    """

    times: Any

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if hasattr(estimator, "best_estimator_"):
            return self(estimator.best_estimator_, X, y, sample_weight)
        if isinstance(estimator, Pipeline):
            return self(
                estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X, y, sample_weight
            )
        survival = estimator.predict_survival(X, self.times, extend=True)
        return -integrated_brier_score(as_surv(y), survival, weights=sample_weight)


def _with_response(right: str, frame: pd.DataFrame, y: Surv) -> tuple[str, pd.DataFrame]:
    """A whole formula, and a frame that also holds the response under names that no column has."""
    if not isinstance(right, str) or "~" in right.lstrip().removeprefix("~").partition("`")[0]:
        raise DataError(f'formula={right!r} must be a right side only, as in "age + sex"; y is the response.')
    if y.states is not None:
        raise DataError(f"y has the states {listed(y.states)}. Give an event that is true or false.")
    columns: dict[str, Any]
    if y.kind in ("left", "interval"):
        columns, form = dict(zip(("lower", "upper"), y.bounds(), strict=True)), ', type="interval2"'
    else:
        columns, form = (
            ({} if y.start is None else {"start": y.start}) | {"time": y.time, "event": y.event},
            "",
        )
    prefix = "y_"
    while any(name.startswith(prefix) for name in frame.columns):
        prefix += "_"
    named = {prefix + name: values for name, values in columns.items()}
    return f"Surv({', '.join(named)}{form}) ~ {right.strip().removeprefix('~').strip()}", frame.assign(
        **named
    )


class _Batch:
    """The curves of some rows. Callers ask each row for the same times, so all are predicted at the first."""

    def __init__(self, predict: Callable[..., pd.DataFrame], frame: pd.DataFrame, times: Floats) -> None:
        self.predict, self.frame, self.times = predict, frame, times
        self._last: tuple[bytes, Floats] = (b"", np.empty(0))

    def at(self, times: Floats) -> Floats:
        return self.predict(self.frame, times).to_numpy()

    def row(self, row: int, times: Floats) -> Floats:
        if len(self.frame) * len(times) > _MOST_SHARED:
            return self.predict(self.frame.iloc[row : row + 1], times).to_numpy()[0]
        key, values = self._last
        if key != times.tobytes():
            values = self.at(times)
            self._last = (times.tobytes(), values)
        return values[row].copy()


@dataclass(frozen=True, repr=False)
class _Curve:
    """One row's curve as a function of time, with its values ``y`` at the training times ``x``."""

    batch: _Batch
    row: int

    def __call__(self, times: Any) -> Any:
        values = self.batch.row(self.row, read_times(times))
        return values if np.ndim(times) else float(values[0])

    @property
    def x(self) -> Floats:
        return self.batch.times

    @property
    def y(self) -> Floats:
        return self(self.x)
