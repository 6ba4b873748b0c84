"""Random log-rank and G-rho tests."""

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Trial

READINGS = {
    "n": Reading("c(fit$n)", lambda test: test.n),
    "observed": Reading("rowSums(cbind(fit$obs))", lambda test: test.observed),
    "expected": Reading("rowSums(cbind(fit$exp))", lambda test: test.expected),
    "variance": Reading("fit$var", lambda test: test.variance),
    "test": Reading("cbind(fit$chisq, fit$pvalue)", lambda test: [[test.statistic, test.pvalue]]),
}


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed, without=["late entry", "weights"])
    side = "z" if "tiny" in draw.features else draw.pick(["z", "g", "z + g"])
    formula, rho = f"{draw.response} ~ {side}{draw.strata()}", draw.pick([0, 0, 1, 0.5, 2])
    return Trial(
        f"survdiff({formula}, rho = {rho}); {', '.join(draw.features)}",
        {"d": draw.data},
        f"survdiff({formula}, d, rho = {rho})",
        lambda: sf.survdiff(formula, draw.data, rho=rho),
        READINGS,
    )
