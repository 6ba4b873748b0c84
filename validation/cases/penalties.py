"""A ridge penalty attached to a design's terms, against R's ``ridge()``."""

from dataclasses import replace

import numpy as np

import survform as sf
from survform.formula import model_frame
from validation.cases import Case

LUNG = sf.datasets.load("lung").dropna(subset=["ph.ecog"]).assign(w=lambda d: 1 + d.age % 3)
LUNG = LUNG.assign(one=1.0 * (LUNG["ph.ecog"] == 1), two=1.0 * (LUNG["ph.ecog"] > 1))
#: Each term as we write it, as R's ``ridge`` takes it, and its θ.
TERMS = {"age": ("age", 5000.0), "sex": ("sex", 0.0), "factor(pmin(ph.ecog, 2))": ("one, two", 15.0)}
FAMILIES = {
    "coxph": (sf.CoxPH, "eps = 1e-12, toler.chol = 1e-13"),
    "survreg": (sf.AFT, "rel.tolerance = 1e-13"),
}


def ridge_fit(model, formula, data, thetas, weights=None, **options):
    """The fit with a ridge of strength ``thetas[term]`` on some terms."""
    kind = {"model": model._name, "supports": model._supports, "intercept": model._intercept}
    frame = model_frame(formula, data, weights=weights, **kind)
    penalties = {
        term: theta * np.eye(len(frame.design.terms[term])) for term, theta in thetas.items() if theta
    }
    return model(replace(frame, design=replace(frame.design, penalties=penalties)), **options).fit()


def ridge_case(function, weighted):
    """The fit, and each model that ``drop1`` refits."""
    model, control = FAMILIES[function]
    written = ", ".join(
        f'"ridge({columns}, theta = {theta}, scale = FALSE)"' if theta else f'"{columns}"'
        for columns, theta in TERMS.values()
    )
    r = f"""terms <- c({written})
        fit_to <- function(terms) {function}(reformulate(terms, quote(Surv(time, status))), d,
                                             {"weights = w, " * weighted}{control})
        fit <- fit_to(terms); less <- lapply(1:3, function(k) fit_to(terms[-k]))
        list(coef = unname(c(coef(fit), if (!is.null(fit$scale)) log(fit$scale))), var = unname(fit$var),
             loglik = unname(fit$loglik), df = sum(fit$df),
             dropped_df = sum(fit$df) - sapply(less, function(each) sum(each$df)),
             dropped_chisq = 2 * (fit$loglik[2] - sapply(less, function(each) each$loglik[2])))"""

    def python(d):
        thetas = {term: theta for term, (_, theta) in TERMS.items()}
        fit = ridge_fit(
            model, "Surv(time, status) ~ " + " + ".join(TERMS), d, thetas, "w" if weighted else None
        )
        dropped = fit.drop1().iloc[1:]
        return {
            "coef": fit.params.to_numpy(),
            "var": fit.cov_params().to_numpy(),
            "loglik": [fit.llnull, fit.llf],
            "df": fit.df_model,
            "dropped_df": dropped["df"].to_numpy(),
            "dropped_chisq": dropped["chisq"].to_numpy(),
        }

    return Case(function + ", weighted" * weighted, {"d": LUNG}, r, python)


CASES = [ridge_case(function, weighted) for function in FAMILIES for weighted in (False, True)]
