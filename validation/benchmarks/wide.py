"""MTLR and N-MTLR with more columns than rows, from ``~ .`` to the summary."""

from functools import partial

import survform as sf
from validation.benchmarks.contenders import Python, R, Row
from validation.benchmarks.samples import cohort

FORMULA = "Surv(time, event) ~ ."


def ours(d, **options):
    fit = sf.mtlr(FORMULA, d, **options)
    return fit, str(fit)


def ranking(found):
    """The concordance on the training rows of the weights' sum over time, which R can give too."""
    model, weights = found[0].model, found[0].params.iloc[:, 1:].sum().to_numpy()
    return sf.metrics.concordance(model.endog, model.exog @ (weights / model.exog.std(axis=0))).estimate


def network(d):
    fit = sf.nmtlr(FORMULA, d)
    str(fit)
    return fit.concordance.estimate


def compiled(d):
    network(d)
    return d


def row(n, p, peers, **options):
    timed = Python(partial(ours, **options), ranking)
    return Row(
        f"mtlr {n:,} × {p:,}", partial(cohort, n, p, effects=10), {"mtlr": timed}, peers, tolerance=0.02
    )


INDEX = "c(result$x %*% colSums(result$weight_matrix[, -1]))"
R_MTLR = R(
    f"MTLR::mtlr({FORMULA}, d)", f"concordance(Surv(time, event) ~ {INDEX}, d, reverse = TRUE)$concordance"
)
ROWS = [
    row(120, 500, {"R": R_MTLR}, preset="r"),
    row(300, 20_000, {}),
    Row(
        "nmtlr 300 × 20,000, once compiled",
        partial(cohort, 300, 20_000, effects=10),
        {"nmtlr": Python(network, setup=compiled)},
        {},
    ),
]
