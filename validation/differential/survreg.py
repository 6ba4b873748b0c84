"""Random accelerated failure time fits."""

from functools import partial

import numpy as np

import survform as sf
from validation.differential.draws import Draw
from validation.differential.survreg_by_definition import DIFFERENCES
from validation.differential.trial import DEVIANCE, Reading, Trial, r_options

DISTRIBUTIONS = ("weibull", "exponential", "lognormal", "loglogistic", "gaussian", "logistic")

READINGS = {
    "names": Reading("names(coef(fit))", lambda fit: list(fit._design.column_names)),
    "converged": Reading("TRUE", lambda fit: fit.converged),
    "loglik": Reading("fit$loglik[2]", lambda fit: fit.llf),
    "z": Reading("all / sqrt(diag(unname(fit$var)))", lambda fit: fit.tvalues),
    "se": Reading("rbind(ifelse(is.na(all), NA, sqrt(diag(fit$var))))", lambda fit: [fit.bse]),
    "lp": Reading("unname(fit$linear.predictors)", lambda fit: fit.predict(type="lp")),
    "beta": Reading("all"),
    "x": Reading("fit$x"),
    "rows": Reading("rownames(fit$x)"),
}


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed, without=["late entry", "many strata"])
    d, options = draw.data, {"dist": draw.pick(DISTRIBUTIONS), **draw.weights}
    kind = draw.pick(["right", "right", "left", "interval"])
    d = d.assign(**_bounds(draw, kind))
    response = {
        "left": "Surv(time, event, type = 'left')",
        "interval": "Surv(lower, upper, type = 'interval2')",
    }
    formula = f"{response.get(kind, draw.response)} ~ {draw.side()}"
    if options["dist"] != "exponential" and "tiny" not in draw.features:
        formula += draw.strata(0.2)
    if options["dist"] in DISTRIBUTIONS[:4] and draw.flip(0.15):
        formula += " + offset(o)"
    if kind != "interval" and draw.flip(0.2):
        options["cluster"] = "k"
    if draw.weights and "cluster" not in options and (d.w % 1).any():
        # R must be asked for the sandwich that sampling weights need, and its own is wrong for intervals.
        options["robust"] = kind != "interval"
    readings = dict(READINGS)
    if kind != "interval":
        readings["response"] = Reading(
            'unname(resid(fit, "response"))', lambda fit: fit.residuals("response")
        )
        readings["deviance"] = DEVIANCE
    used = d.assign(o=d.o * ("offset" in formula), w=d.w if draw.weights else 1)
    used["k"] = d.k if "cluster" in options else d.index
    # Ours is left to choose the sandwich, and R has no other robust variance.
    ours = {name: value for name, value in options.items() if (name, value) != ("robust", True)}
    return Trial(
        f"survreg({formula}{r_options(options)}); {', '.join(draw.features)}",
        {"d": d},
        f"""fit <- survreg({formula}, d{r_options(options)}, x = TRUE, rel.tolerance = 1e-14, maxiter = 300)
            all <- unname(c(coef(fit), log(fit$scale))[seq_len(nrow(fit$var))]); fit""",
        lambda: sf.survreg(formula, d, **ours).plain_sandwich(),
        readings,
        {name: partial(judge, d=used) for name, judge in DIFFERENCES.items()},
    )


def _bounds(draw: Draw, kind: str) -> dict[str, np.ndarray]:
    time, event = draw.data.time, draw.data.event
    lower, upper = time.where(event.notna()), time.where(event.notna())
    if kind == "left":
        return {"lower": lower.where(event == 1), "upper": upper}
    widths = draw.random.choice([1, 1.5, 2.5], draw.n) if kind == "interval" else 1
    return {"lower": lower, "upper": upper.where(event == 1) * widths}
