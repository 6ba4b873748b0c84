"""One model fitted many times over to the same data, for a table of its terms or of its subgroups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..cox import coxph
from ..data import DataTable
from ..errors import UnsupportedError, gathered_warnings, warn
from ..formula import as_frame, is_dask_frame
from ..formula.frame.from_formula import FixedFormula
from ..formula.levels import Levels
from ..formula.syntax.plan import FormulaPlan, plan_formula
from ..formula.syntax.tree import without_dot
from ..results.inference.coefficients import CoefficientResults
from ..signatures import Data, row_options

Regression = Callable[..., CoefficientResults]
#: An option that is left at its default is not passed on, so a ``partial`` keeps its own.
_DEFAULTS = {"weight_type": "auto", "missing": "drop", "time_unit": "days"}


@dataclass
class Refits:
    """A model with its data and options. ``caller`` is the public function, for messages."""

    caller: str
    model: Regression
    data: Data
    options: dict[str, Any]
    plan: FormulaPlan
    _warned: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, caller: str, arguments: Mapping[str, Any]) -> "Refits":
        """From the caller's own arguments. Refuses what would not mean the same in every fit."""
        model, formula, data = (arguments[name] for name in ("model", "formula", "data"))
        model = coxph if model is None else model
        if not callable(model) or isinstance(model, type):
            raise UnsupportedError(f"model must be a function such as sf.coxph, but is {model!r}.")
        if is_dask_frame(data):
            raise UnsupportedError(f"{caller} cannot take a Dask frame. Pass data.compute().")
        options = dict(getattr(model, "keywords", {}))
        for name in (*row_options(arguments), "ties", "robust", "cause", "dist"):
            value = arguments[name]
            if value is not None and not (isinstance(value, str) and value == _DEFAULTS.get(name)):
                options[name] = value
        for name, usual in {"engine": ["r"], "init": [], "tt": []}.items():
            if (value := options.get(name)) is not None and not (isinstance(value, str) and value in usual):
                shown = repr(value) if isinstance(value, str) else ""
                raise UnsupportedError(f"{caller} cannot honour {name}={shown}. Leave that option out.")
        data = as_frame(data)
        plan = plan_formula(formula, "r", data.columns)
        plan.refuse_unsupported(caller, set(plan.specials) - {"tt", "list"})
        return cls(caller, model, data, options, plan)

    @cached_property
    def _table(self) -> DataTable:
        return DataTable(self.data)

    @property
    def imputes(self) -> bool:
        return self.options.get("missing") == "impute"

    @cached_property
    def right(self) -> str:
        """The formula's right side, with any dot written out."""
        return without_dot(self.plan.right, self.plan.dot).text

    def fit(
        self, right: str, where: str = "", levels: Mapping[str, Levels] | None = None, **options: Any
    ) -> CoefficientResults:
        """The fit with this right side, whose factors keep any ``levels`` given even where the rows lack them.

        Its warnings say ``where`` they arose, unless another fit gave them.
        """
        left = "" if self.plan.response is None else self.plan.response.text
        formula = FixedFormula(f"{left} ~ {right}", levels)
        formula.table = self._table
        with gathered_warnings() as found:
            fit = self.model(formula, self.data, **self.options | options)
        if not isinstance(fit, CoefficientResults):
            raise UnsupportedError(
                f"{self.caller} needs coefficients with errors, which a {type(fit).__name__} lacks. "
                "Choose model=sf.coxph, sf.crr or sf.survreg."
            )
        if fit.model._frame.response.states is not None:
            raise UnsupportedError(
                f"{self.caller} takes one kind of event. Write Surv(time, status == ...) for the hazard of a "
                "cause, or pass model=sf.crr and cause=."
            )
        for warning in found:
            if str(warning) not in self._warned:
                self._warned.add(str(warning))
                warn(f"{where}: {warning}" if where else str(warning), type(warning))
        return fit
