"""Many columns: fits from the frame to the summary, and permutation importance."""

from functools import partial

import numpy as np
import survival.r_api as rust
from sklearn.inspection import permutation_importance
from sksurv.linear_model import CoxPHSurvivalAnalysis

import survform as sf
from survform.sklearn import CoxPHEstimator, MTLREstimator
from validation.benchmarks.contenders import Python, R, Row, printed, printed_r, printed_survival
from validation.benchmarks.samples import cohort, formula, names, structured

FORMULA = "Surv(time, event) ~ ."
#: Importance is judged on the last rows, with this many shuffles of each column.
COLUMNS, TEST_ROWS, REPEATS = 300, 1000, 3


def ranking(fit):
    """The concordance on the training rows of the weights' sum over time, which R can give too."""
    model, weights = fit.model, fit.params.iloc[:, 1:].sum().to_numpy()
    return sf.metrics.concordance(model.endog, model.exog @ (weights / model.exog.std(axis=0))).estimate


def compiled(d):
    sf.nmtlr(FORMULA, d)
    return d


def mtlr(n, p, peers, **options):
    timed = printed(lambda d: sf.mtlr(FORMULA, d, **options), ranking)
    return Row(
        f"mtlr {n:,} × {p:,}", partial(cohort, n, p, effects=10), {"mtlr": timed}, peers, tolerance=0.02
    )


def levels(n, count, peers=True):
    text = formula(5, " + factor(group)")
    others = {
        "R": printed_r(f"coxph({text}, d)", "coef(result)"),
        "survival": printed_survival(lambda d: rust.coxph(text, data=d), lambda fit: fit.coefficients),
    }
    return Row(
        f"Cox {n:,} × 5 and a factor of {count:,} levels",
        partial(cohort, n, 5, groups=count),
        {"coxph": printed(lambda d: sf.coxph(text, d), lambda fit: fit.params)},
        others if peers else {},
    )


def strongest(falls):
    """The models differ, so the answer is which column matters most."""
    return 1 + np.argmax(falls)


def by_sklearn(estimator):
    """scikit-learn's function, for an estimator that is already fitted."""

    def fitted(d):
        train, test = d[:-TEST_ROWS], d[-TEST_ROWS:]
        fit = estimator().fit(train[names(COLUMNS)], structured(train))
        return fit, test[names(COLUMNS)], structured(test)

    return Python(
        lambda given: permutation_importance(*given, n_repeats=REPEATS, random_state=0),
        lambda found: strongest(found.importances_mean),
        fitted,
    )


BY_NETWORK = Python(
    lambda given: given[0].permutation_importance(given[1], repeats=REPEATS),
    lambda found: strongest(found.concordance[names(COLUMNS)]),
    lambda d: (sf.nmtlr(FORMULA, d[:-TEST_ROWS]), d[-TEST_ROWS:]),
)
INDEX = "c(result$x %*% colSums(result$weight_matrix[, -1]))"
R_MTLR = R(
    f"MTLR::mtlr({FORMULA}, d)", f"concordance(Surv(time, event) ~ {INDEX}, d, reverse = TRUE)$concordance"
)
ROWS = [
    mtlr(120, 500, {"R": R_MTLR}, preset="r"),
    mtlr(300, 20_000, {}),
    Row(
        "nmtlr 300 × 20,000, once compiled",
        partial(cohort, 300, 20_000, effects=10),
        {"nmtlr": printed(partial(sf.nmtlr, FORMULA), lambda fit: fit.concordance.estimate, setup=compiled)},
        {},
    ),
    levels(20_000, 500),
    levels(50_000, 2000, peers=False),
    Row(
        f"Permutation importance of {COLUMNS} columns on {TEST_ROWS:,} rows, Cox",
        partial(cohort, 2000 + TEST_ROWS, COLUMNS, effects=1),
        {
            "CoxPHEstimator": by_sklearn(CoxPHEstimator),
            "MTLREstimator": by_sklearn(MTLREstimator),
            "nmtlr": BY_NETWORK,
        },
        {"scikit-survival": by_sklearn(CoxPHSurvivalAnalysis)},
    ),
]
