"""Random accelerated failure time fits."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import survform as sf
from validation.differential.draws import Draw
from validation.differential.trial import DEVIANCE, Reading, Sides, Trial, disagreement, r_options

DISTRIBUTIONS = ("weibull", "exponential", "lognormal", "loglogistic", "gaussian", "logistic")

READINGS = {
    "names": Reading("names(coef(fit))", lambda fit: list(fit.design.column_names)),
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
    readings = dict(READINGS)
    if kind != "interval":
        readings["response"] = Reading(
            'unname(resid(fit, "response"))', lambda fit: fit.residuals("response")
        )
        readings["deviance"] = DEVIANCE
    used = d.assign(o=d.o * ("offset" in formula), w=d.w if draw.weights else 1)
    return Trial(
        f"survreg({formula}{r_options(options)}); {', '.join(draw.features)}",
        {"d": d},
        f"""fit <- survreg({formula}, d{r_options(options)}, x = TRUE, rel.tolerance = 1e-14, maxiter = 300)
            all <- unname(c(coef(fit), log(fit$scale))[seq_len(nrow(fit$var))]); fit""",
        lambda: sf.survreg(formula, d, **options),
        readings,
        {
            "The likelihood has no bound as a scale shrinks": partial(_unbounded, d=used),
            "No finite estimate": partial(_judge, d=used, finite=False),
            "R stops short of the maximum": partial(_judge, d=used, finite=True),
            "A flat direction has a huge error, not NaN": partial(_flat, d=used),
        },
    )


def _bounds(draw: Draw, kind: str) -> dict[str, np.ndarray]:
    time, event = draw.data.time, draw.data.event
    lower, upper = time.where(event.notna()), time.where(event.notna())
    if kind == "left":
        return {"lower": lower.where(event == 1), "upper": upper}
    widths = draw.random.choice([1, 1.5, 2.5], draw.n) if kind == "interval" else 1
    return {"lower": lower, "upper": upper.where(event == 1) * widths}


def _row_logliks(sides: Sides, d: pd.DataFrame, params: np.ndarray) -> np.ndarray:
    """Each row's weighted log-likelihood from SciPy's distributions, on R's model matrix."""
    x, dist = sides.r("x"), sides.fit.model.dist
    law = {
        "weibull": stats.gumbel_l,
        "exponential": stats.gumbel_l,
        "lognormal": stats.norm,
        "gaussian": stats.norm,
    }
    law, logged = law.get(dist, stats.logistic), dist in DISTRIBUTIONS[:4]
    scales = np.exp(params[x.shape[1] :]) if len(params) > x.shape[1] else np.ones(1)
    scale = scales[np.unique(d.s, return_inverse=True)[1]] if len(scales) > 1 else scales[0]
    location = x @ params[: x.shape[1]] + d.o.to_numpy()
    lower, upper = (
        ((np.log(t) if logged else t) - location) / scale for t in d[["lower", "upper"]].to_numpy().T
    )
    inside = np.where(lower > 0, law.sf(lower) - law.sf(upper), law.cdf(upper) - law.cdf(lower))
    density = law.logpdf(lower) - np.log(scale * (d.lower if logged else 1))
    kinds = [np.isnan(lower), np.isnan(upper), d.lower == d.upper]
    return d.w.to_numpy() * np.select(kinds, [law.logcdf(upper), law.logsf(lower), density], np.log(inside))


def _judge(sides: Sides, d: pd.DataFrame, *, finite: bool) -> bool:
    """By the definition our log-likelihood is what we report, and no lower than at R's estimate.

    For a finite estimate, steps of a small share of our standard errors must also show no slope, and the
    curvature that those errors claim.
    """
    fit = sides.fit
    if fit is None or "x" not in sides.theirs or fit.converged != finite:
        return False
    d, params = d.loc[sides.r("rows").astype(int)], np.nan_to_num(fit.params.to_numpy())
    with np.errstate(all="ignore"):
        reached, rival = (_row_logliks(sides, d, np.nan_to_num(p)).sum() for p in (params, sides.r("beta")))
        if not abs(reached - fit.llf) < 1e-5 or reached < rival - 1e-6:
            return False
        if finite and not (abs(reached - rival) > 1e-9 or np.isnan(rival)):
            return False
        if finite and not _is_peak(
            lambda p: _row_logliks(sides, d, p).sum(), params, fit.record.model_covariance
        ):
            return False
    return sides.settle(*sides.problems.keys() - {"names"})


def _flat(sides: Sides, d: pd.DataFrame) -> bool:
    """R calls a column aliased if the likelihood is flat along it; by the definition, ours is as high."""
    if sides.fit is None or "x" not in sides.theirs:
        return False
    flat = np.isnan(sides.r("beta")) & sides.fit.params.notna().to_numpy()
    with np.errstate(all="ignore"):
        reached = _row_logliks(
            sides, d.loc[sides.r("rows").astype(int)], sides.fit.params.fillna(0).to_numpy()
        )
    if not (flat.any() and (sides.fit.pvalues[flat] > 0.999).all()):
        return False
    return not disagreement(reached.sum(), sides.r("loglik")) and sides.settle(
        *sides.problems.keys() - {"names", "loglik"}
    )


def _unbounded(sides: Sides, d: pd.DataFrame) -> bool:
    """Where the events are fitted exactly, the likelihood rises for ever as a scale shrinks to round-off."""
    if sides.fit is None or "x" not in sides.theirs or sides.fit.converged:
        return False
    d, params = d.loc[sides.r("rows").astype(int)], np.nan_to_num(sides.fit.params.to_numpy())
    unit = 1 if sides.fit.model.dist in DISTRIBUTIONS[:4] else d.time.max()
    is_scale = np.arange(len(params)) >= sides.r("x").shape[1]
    with np.errstate(all="ignore"):
        wide, narrow = (
            _row_logliks(sides, d, np.where(is_scale, np.maximum(params, np.log(unit * least)), params)).sum()
            for least in (1e-5, 1e-7)
        )
    return narrow > wide + 0.1 and sides.settle(*sides.problems.keys() - {"names"})


def _is_peak(loglik: Callable[[np.ndarray], float], params: np.ndarray, covariance: np.ndarray) -> bool:
    free, step = covariance.diagonal() > 0, 1e-3
    axes = np.zeros((len(params), free.sum()))
    axes[free] = step * np.linalg.cholesky(covariance[np.ix_(free, free)])
    up, down = (np.array([loglik(params + sign * axis) for axis in axes.T]) for sign in (1, -1))
    slope, curvature = (up - down) / (2 * step), (up + down - 2 * loglik(params)) / step**2
    return bool(np.abs(slope).max() < 1e-4 and np.abs(curvature + 1).max() < 1e-3)
