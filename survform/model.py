"""What every regression model shares: the two ways in, from a formula and from a matrix."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from .errors import DataError
from .formula import ModelFrame, matrix_frame, model_frame
from .surv import Surv


class Model:
    """Checked data and options. ``fit()`` returns a separate result and never changes the model.

    A subclass's constructor takes ``(endog, exog=None, *, its options, **data)``, passes them to
    :meth:`_read`, and copies what it needs of the returned frame's ``exog``.
    """

    #: The function that fits the model, as messages name it.
    _name: ClassVar[str]
    #: The special terms and kinds of response that the model honours.
    _supports: ClassVar[frozenset[str]]
    _intercept: ClassVar[bool] = False

    #: The rows used, without their covariates.
    _frame: ModelFrame

    def __init__(self, endog: Surv | ModelFrame, exog: Any = None, **data: Any) -> None:
        self._read(endog, exog, **data)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        weights: Any = None,
        weight_type: str = "auto",
        subset: Any = None,
        id: Any = None,
        cluster: Any = None,
        missing: str = "drop",
        engine: str = "r",
        context: Mapping[str, Any] | None = None,
        time_unit: str = "days",
        **options: Any,
    ) -> Self:
        """Build the model from a formula.

        Parameters
        ----------
        formula : str
            As in R: ``"Surv(time, event) ~ x1 + x2"``.
        data : pandas or polars frame, Arrow table or dict of arrays
        weights, id, cluster : column name or array, optional
            Case weights; the subject that each row belongs to; groups of correlated rows.
        weight_type : {"auto", "frequency", "sampling"}
            Whether a weight counts identical rows, or says how much of a population one row stands for.
            By default whole numbers are frequencies, unless ``robust=True``, and any others are sampling weights.
        subset : optional
            The rows to use: a condition in R's syntax, or a mask.
        missing : {"drop", "raise"}
            What to do with incomplete rows.
        engine : {"r", "formulaic", "patsy"}
            The dialect of the formula's right side.
        context : mapping, optional
            Extra values and functions that the formula may name.
        time_unit : str
            The unit that dates and durations are turned into.
        **options
            The model's own options.
        """
        frame = model_frame(
            formula,
            data,
            model=cls._name,
            supports=cls._supports,
            intercept=cls._intercept,
            weights=weights,
            weight_type=weight_type,
            subset=subset,
            id=id,
            cluster=cluster,
            missing=missing,
            engine=engine,
            context=context,
            time_unit=time_unit,
        )
        return cls(frame, **options)

    def _read(self, endog: Surv | ModelFrame, exog: Any, **data: Any) -> ModelFrame:
        """The checked rows. Their ``exog`` may be a view of the user's data, so ``self._frame`` leaves it out."""
        unknown = data.keys() - {"weights", "weight_type", "strata", "offset", "id", "cluster", "missing"}
        if isinstance(endog, ModelFrame):
            frame, unknown = endog, set(data)
        if unknown:
            name = min(unknown)
            if name in inspect.signature(self.fit).parameters:
                raise DataError(f"{name} is an option of the fit, not of the model. Pass it to fit().")
            raise DataError(f"{self._name} has no option {name!r}. See help(sf.{self._name}).")
        if not isinstance(endog, ModelFrame):
            frame = matrix_frame(
                endog, exog, model=self._name, supports=self._supports, intercept=self._intercept, **data
            )
        self._frame = frame.without_exog()
        return frame

    @property
    def endog_names(self) -> str:
        """The response, as the formula writes it."""
        return self._frame.design.formula.partition("~")[0].strip()

    @property
    def exog_names(self) -> list[str]:
        """The names of the parameters."""
        return list(self._frame.design.column_names)

    def fit(self) -> Any:
        """Estimate the model, and return its result."""
        raise NotImplementedError

    def _refit(self, columns: list[int]) -> tuple[float, int]:
        """The greatest log-likelihood, and the parameters estimated, with only some of the design's columns."""
        raise NotImplementedError

    def _not_nested_in(self, other: Self) -> str | None:
        """Why this model is no special case of ``other``, which has the same rows; None if it is one."""
        raise NotImplementedError
