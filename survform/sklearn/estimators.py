"""Cox, MTLR and N-MTLR as scikit-learn estimators, which also follow scikit-survival's conventions."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..cox import CoxPH
from ..errors import DataError, needs_extra
from ..formula import as_frame
from ..metrics import concordance
from ..metrics.inputs import case_weights
from ..multitask import MTLR
from ..neural import NeuralMTLR
from ..numerics.arrays.types import Floats
from ..signatures import row_options
from .functions import Batch, CurveFunction
from .response import as_surv, with_response

with needs_extra("sklearn", "survform.sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.utils import Tags
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data


def _options(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The options of a model's constructor or ``fit`` that hold for any rows and columns."""
    parameters = inspect.signature(function).parameters
    per_row = {"exog", "tt", "init", "strata", "offset", *row_options(parameters)}
    return {
        name: parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        if parameter.default is not parameter.empty and name not in per_row
    }


def _constructor(model: Any) -> Callable[..., None]:
    """An ``__init__`` with the model's own options and defaults, where scikit-learn looks for them."""

    own = inspect.signature(lambda self, formula=None, *, weight_type="auto": None)
    options = _options(model) | _options(model.fit)
    signature = own.replace(parameters=[*own.parameters.values(), *options.values()])

    def store(self: Any, *args: Any, **given: Any) -> None:
        bound = signature.bind(self, *args, **given)
        bound.apply_defaults()
        vars(self).update(list(bound.arguments.items())[1:])

    vars(store)["__signature__"] = signature
    return store


class _Estimator(BaseEstimator):
    """What the estimators share."""

    formula: str | None
    _model: ClassVar[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a frame or matrix ``X`` and a response that :func:`as_surv` reads.

        A row of zero weight is left out. A missing value is an error, as elsewhere in scikit-learn.
        """
        frame, y = self._frame(X, reset=True), as_surv(y)
        if len(frame) != len(y):
            raise DataError(f"X has {len(frame)} rows, but y has {len(y)}.")
        event_code, weights = y.event_code, case_weights(sample_weight, len(y))
        if weights is not None and not weights.all():
            frame, y, weights = frame[weights > 0], y[weights > 0], weights[weights > 0]
        options = self.get_params(deep=False)
        formula = options.pop("formula")
        fitting = {name: options.pop(name) for name in _options(self._model.fit)}
        options |= {"weights": weights, "missing": "raise"}
        if weights is None:
            del options["weight_type"]
        if formula is None and all(dtype.kind in "iuf" for dtype in frame.dtypes):
            model = self._model(y, frame, **options)
        else:
            model = self._model.from_formula(*with_response(formula or ".", frame, y), **options)
        self.result_, self.event_code_ = model.fit(**fitting), event_code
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
        strata = self.result_._design.transform(frame).strata if self.result_._design.n_strata else None
        return concordance(
            as_surv(y, self.event_code_),
            self.result_.predict_risk(frame),
            weights=sample_weight,
            strata=strata,
        ).estimate

    @property
    def unique_times_(self) -> Floats:
        """The distinct training times."""
        return np.unique(self.result_.model._frame.response.time)

    def _functions(self, X: Any, method: str, return_array: bool) -> Any:
        frame = self._frame(X).copy()
        batch = Batch(getattr(self.result_, method), frame, self.unique_times_)
        if return_array:
            return batch.at(batch.times)
        return np.fromiter((CurveFunction(batch, row) for row in range(len(frame))), object, len(frame))

    @property
    def _names(self) -> list[str]:
        """The names of the fit's columns, which are x0, x1, ... if it had none."""
        return list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))

    def _frame(self, X: Any, *, reset: bool = False) -> pd.DataFrame:
        """``X`` under the column names of the fit."""
        if not reset:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = self._names
        if isinstance(X, np.ndarray):
            frame = pd.DataFrame(X, columns=names, copy=False)
            return frame.infer_objects() if X.dtype.kind == "O" else frame
        frame = as_frame(X)
        return frame if list(frame.columns) == names else frame.set_axis(names, axis=1)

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
    ties, robust, weight_type, max_iter, tol
        As in ``sf.coxph``.

    Attributes
    ----------
    result_
        The fit, with its summary, tests and other predictions.
    coef_ : ndarray
        A value for each column of ``X``. It is absent if a column has several coefficients, or shares one.

    Examples
    --------
    >>> import survform as sf
    >>> lung = sf.datasets.load("lung")
    >>> CoxPHEstimator().fit(lung[["age", "sex"]], lung[["time", "status"]]).coef_.round(4)
    array([ 0.017 , -0.5132])
    """

    _model, __init__ = CoxPH, _constructor(CoxPH)

    @property
    def coef_(self) -> Floats:
        """The log hazard ratio of each column of ``X``; 0 for one that is aliased or has no term."""
        check_is_fitted(self)
        design, params = self.result_._design, self.result_.params.fillna(0).to_numpy()
        found: dict[str, float] = {}
        for term, places in design.terms.items():
            names = design.term_columns[term]
            if len(places) != 1 or len(names) != 1 or names[0] in found:
                raise AttributeError(
                    f"coef_ has one value for each column of X, which cannot hold the term {term}. "
                    "Read result_.params, which names every coefficient."
                )
            found[names[0]] = params[places[0]]
        return np.array([found.get(name, 0.0) for name in self._names])


class MTLREstimator(_Estimator):
    """Multi-task logistic regression.

    Parameters
    ----------
    formula : str, optional
        The right side of a formula. By default, every column.
    C1, time_points, nintervals, normalize, smooth, partial_credit, preset, weight_type
        As in ``sf.mtlr``.

    Attributes
    ----------
    result_
        The fit, with its summary, tests and other predictions.
    """

    _model, __init__ = MTLR, _constructor(MTLR)


class NeuralMTLREstimator(_Estimator):
    """Neural multi-task logistic regression. Fitting needs TensorFlow; predicting does not.

    Parameters
    ----------
    formula : str, optional
        The right side of a formula. By default, every column.
    hidden, activation, dropout, l2, ensemble, epochs, validation_fraction
        As in ``sf.nmtlr``.
    time_points, nintervals, partial_credit, weight_type, seed
        As in ``sf.nmtlr``.

    Attributes
    ----------
    result_
        The fit, with its summary, training history and other predictions.
    """

    _model, __init__ = NeuralMTLR, _constructor(NeuralMTLR)
