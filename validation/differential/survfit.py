"""Random Kaplan-Meier, Nelson-Aalen and Aalen-Johansen curves."""

import numpy as np
import pandas as pd

import survform as sf
from validation.cases.survfit import FEW
from validation.differential.draws import Draw
from validation.differential.trial import Reading, Trial, r_options

COUNTS = ("time", "n_risk", "n_event", "n_censor")
DELTA = "With stype=2, the robust error of S is S times that of H"
ZERO = "A curve that reaches zero has no round-off"
WIDEN = "(if (is.null(fit$widen)) 1 else fit$widen)"
ZAP = """gone <- abs(fit$surv) < 1e-14; fit$surv[gone] <- 0
    fit$std.err <- if (fit$logse) replace(fit$std.err, gone, Inf) else round(fit$std.err, 14)
    """


def trial(seed: int) -> Trial:
    """The case of one seed."""
    draw = Draw(seed)
    d, options = (
        draw.data,
        {"conf_type": draw.pick(["log", "log-log", "plain", "logit", "arcsin"]), **draw.weights},
    )
    ours = {}
    side = "s" if "many strata" in draw.features else draw.pick(["1", "z", "g", "z + g"])
    options |= {"cluster": "k"} if draw.flip(0.25) else {"robust": False} if draw.late else {}
    if not draw.late and draw.flip(0.2):
        d = d.dropna(subset="event")
        d = d.assign(event=pd.Categorical(d.event * (1 + d.k % 2), [0, 1, 2]))
        del options["conf_type"]
        # R's robust variance reads every weight as a sampling weight.
        ours = {"weight_type": "sampling"} if draw.weights else {}
        readings = {name: _member(name) for name in (*COUNTS, "pstate", "std_err", "cumhaz")}
    else:
        options |= draw.pick([{}, {}, {}, {"stype": 2}, {"stype": 2, "ctype": 2}])
        readings = {name: _member(name) for name in (*COUNTS, "cumhaz")} | _survival(draw.times())
    if side != "1":
        readings["groups"] = Reading(
            'gsub(" +(,|$)", "\\\\1", names(fit$strata))', lambda fit: list(fit.labels)
        )
    if "tied" not in draw.features and ("cluster" in options or draw.weights or "pstate" in readings):
        d = d.head(4_000)  # R's robust errors take rows × times.
    formula = f"{draw.response} ~ {side}"
    return Trial(
        f"survfit({formula}{r_options(options)}); {', '.join(draw.features)}",
        {"d": d, "times": draw.times()},
        f"{FEW}; few(survfit({formula}, d{r_options(options)}))",
        lambda: sf.survfit(formula, d, **options, **ours),
        readings,
    )


def _member(name: str) -> Reading:
    return Reading(f"unname(fit${name.replace('_', '.')})", lambda fit: getattr(fit, name))


def _limit(name: str) -> Reading:
    limit = f"survival:::survfit_confint(fit$surv, {WIDEN} * %s, fit$conf.type, fit$conf.int)${name}"
    otherwise = {
        DELTA: "if (identical(fit$call$stype, 2)) " + limit % "fit$std.chaz, TRUE",
        ZERO: ZAP + limit % "fit$std.err, fit$logse",
    }
    return _member(name)._replace(otherwise=otherwise)


def _survival(times: np.ndarray) -> dict[str, Reading]:
    error = "fit$std.err * (if (fit$logse) fit$surv else 1)"
    quantiles = "c(t(quantile(fit, c(0.25, 0.5), conf.int = FALSE)))"
    return {
        "survival": Reading("fit$surv", lambda fit: fit.survival),
        "std_err": Reading(
            error,
            lambda fit: fit.std_err,
            {DELTA: "if (identical(fit$call$stype, 2)) fit$std.chaz * fit$surv", ZERO: ZAP + error},
        ),
        "cumhaz_se": Reading("fit$std.chaz", lambda fit: fit.cumhaz_se),
        "lower": _limit("lower"),
        "upper": _limit("upper"),
        "quantiles": Reading(
            quantiles, lambda fit: fit.quantile([0.25, 0.5])["quantile"], {ZERO: ZAP + quantiles}
        ),
        "table": Reading(
            "summary(fit, times = times, extend = TRUE)$surv",
            lambda fit: fit.table(times, extend=True).survival,
        ),
        "rmst": Reading(
            'unname(rbind(summary(fit, rmean = max(times))$table)[, "rmean"])',
            lambda fit: fit.rmst(times.max(), extend=True).rmst,
        ),
    }
