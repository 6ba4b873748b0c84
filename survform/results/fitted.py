"""What every fitted model reports about its likelihood, under statsmodels' names."""

from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from ..errors import UnsupportedError, warn
from .report.summary import Summarised


@dataclass(frozen=True)
class ModelNames:
    """Stands for a model whose rows are gone. It keeps the names that statsmodels' ``summary_col`` reads."""

    endog_names: str
    exog_names: list[str]

    def __getattr__(self, name: str) -> NoReturn:
        # Python probes for special methods, and statsmodels looks for names in ``data`` first.
        if name.startswith("__") or name == "data":
            raise AttributeError(name)
        raise UnsupportedError(
            "This needs the training rows, which neither a saved model nor a fit to a Dask frame holds. "
            "Fit the model to a frame in memory."
        )


class FittedModel(Summarised):
    """A result whose ``_record`` has ``llf`` and ``converged``, and whose ``_sample`` describes the rows."""

    _record: Any
    _sample: Any
    #: Whether the rows belong to subjects or clusters.
    _clustered: Any = True

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._sample.nobs

    @property
    def converged(self) -> bool:
        """Whether the fit reached a finite optimum."""
        return bool(self._record.converged)

    @property
    def llf(self) -> float:
        """The log-likelihood at the estimate."""
        return float(self._record.llf)

    @property
    def df_model(self) -> float:
        """The number of parameters estimated; with a penalty, their effective number."""
        raise UnsupportedError("A network has no degrees of freedom or AIC. Judge it by sf.cross_validate.")

    @property
    def df_resid(self) -> float:
        """The number of rows less `df_model`. Frequency weights count that many times."""
        total = getattr(self._sample, "total_weight", None)
        return (total if total and self._sample.weight_type == "frequency" else self.nobs) - self.df_model

    @property
    def aic(self) -> float:
        """Akaike's information criterion, 2 `df_model` − 2 `llf`."""
        return self._criterion("AIC", 2.0)

    @property
    def cov_type(self) -> Literal["nonrobust", "HC0", "cluster", "cluster-jk"]:
        """The inverse information, the sandwich over rows or over clusters, or the jackknife of few clusters."""
        if not hasattr(self, "cov_params"):
            raise UnsupportedError("A network has no covariance. For intervals on its scores use evaluate.")
        if getattr(self._record, "t_df", None) is not None:
            return "cluster-jk"
        return "nonrobust" if not self._sandwich else "cluster" if self._clustered else "HC0"

    @property
    def _robust(self) -> bool:
        """Whether the fit allows for correlated rows or sampling weights, which its likelihood ignores."""
        return self._sample.weight_type == "sampling"

    @property
    def _sandwich(self) -> bool:
        return self._robust

    def _criterion(self, name: str, penalty: float) -> float:
        value = penalty * self.df_model - 2 * self.llf
        if self._robust:
            warn(
                f"The {name} assumes independent rows and weights that are counts, but this fit has a robust "
                "variance. Compare such models with wald_test or sf.cross_validate."
            )
        return value
