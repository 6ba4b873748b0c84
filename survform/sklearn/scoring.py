"""A scorer of whole curves for ``scoring=``."""

from dataclasses import dataclass
from typing import Any

from ..errors import needs_extra
from ..metrics import integrated_brier_score
from .response import as_surv

with needs_extra("sklearn", "survform.sklearn"):
    from sklearn.pipeline import Pipeline


@dataclass(frozen=True)
class IntegratedBrierScorer:
    """Minus the integrated Brier score over ``times``, for ``scoring=``; it sees through pipelines and searches.

    The censoring curve comes from the scored rows, so every test fold must have follow-up to the last time.

    Examples
    --------
    >>> import survform as sf
    >>> from sklearn.model_selection import cross_val_score
    >>> from survform.sklearn import CoxPHEstimator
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
        return -integrated_brier_score(as_surv(y, estimator.event_code_), survival, weights=sample_weight)
