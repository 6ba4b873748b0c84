"""For each kind of fit: the R call with the same options, and the quantities to compare."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..aft.results import AFTResults
from ..cox.results import CoxResults
from ..errors import UnsupportedError, listed
from ..multitask.intervals import DEFAULT_LIMIT
from ..multitask.results import MTLRResults
from ..nonparametric.results import StateCurves, SurvivalCurves
from ..nonparametric.testing import LogRankTest
from .causes import Cause, cox_causes, curve_causes, mtlr_causes, survreg_causes
from .translation import RCall

_ROW_ARGUMENTS = ("weights", "subset", "id", "cluster")
#: For what can be tiny and still matter, where any floor would let a wrong value pass.
_RELATIVE = (1e-6, 0.0)


@dataclass
class Counterpart:
    """An R call, and what to read from its result.

    Attributes
    ----------
    reader : str
        The body of an R function of ``fit`` that gives a list with the names of ``ours``.
    ours : callable
        Gives survform's values.
    limits : dict
        The (relative, absolute) tolerance of each quantity that does not take the usual one.
    causes : list of Cause
        Known reasons for this fit to differ from R's, each shown if a quantity that it can move does.
    """

    call: RCall
    reader: str
    ours: Callable[[], dict[str, Any]]
    limits: dict[str, tuple[float, Any]] = field(default_factory=dict)
    causes: list[Cause] = field(default_factory=list)


def counterpart(fit: Any, data: Any) -> Counterpart:
    """The counterpart of a fitted result."""
    builders: dict[type, Any] = {
        CoxResults: _coxph,
        AFTResults: _survreg,
        SurvivalCurves: _survfit,
        StateCurves: _survfit,
        LogRankTest: _survdiff,
        MTLRResults: _mtlr,
    }
    if type(fit) not in builders:
        raise UnsupportedError(
            f"A {type(fit).__name__} cannot be refitted in R. "
            "Pass the result of coxph, survreg, survfit, survdiff or mtlr."
        )
    return builders[type(fit)](fit, data)


def _coxph(fit: CoxResults, data: Any) -> Counterpart:
    record, call = fit.record, RCall("coxph", fit.model.frame, data)
    if fit.design.time_terms:
        raise UnsupportedError(
            f"{listed(fit.design.time_terms)} calls a Python function, which R does not have. "
            "Cut follow-up with sf.survsplit and use an ordinary term."
        )
    call.send_arguments(_ROW_ARGUMENTS)
    call.set(
        {"ties": record.ties, "robust": record.robust, "init": record.init if record.init.any() else None}
    )
    unfinished = not record.converged and not record.runaway.any()
    call.set({"model": True, "eps": 1e-11, "iter.max": record.iterations if unfinished else 100})
    reader = """coefficients <- c(numeric(), stats::coef(fit))
      found <- list(rows = fit$n, events = fit$nevent, `log-likelihood` = rev(fit$loglik)[1])
      if (!length(coefficients)) return(found)
      ranks <- fit$concordance[c("concordance", "std")]
      # Round-off in a spline basis can make R rank rows whose covariates are the same.
      rounded <- round(fit$linear.predictors, 11)
      if (length(unique(rounded)) < length(unique(fit$linear.predictors))) {
        fit$linear.predictors <- rounded
        ranks <- with(survival::concordance(fit), c(concordance, sqrt(var)))
      }
      c(found, list(coef = coefficients, se = ifelse(is.na(coefficients), NA, sqrt(diag(fit$var))),
        tests = c("Likelihood ratio" = 2 * diff(fit$loglik), Wald = unname(fit$wald.test),
                  Score = unname(fit$score), "Robust score" = unname(c(fit$rscore))),
        concordance = unname(ranks[1]), `concordance se` = unname(ranks[2]),
        `martingale residuals` = unname(fit$residuals)))"""

    def ours() -> dict[str, Any]:
        found = {"rows": fit.nobs, "events": fit.nevents, "log-likelihood": fit.llf}
        if fit.params.empty:
            return found
        return found | {
            "coef": fit.params,
            "se": fit.bse,
            "tests": fit.tests["chisq"],
            "concordance": fit.concordance.estimate,
            "concordance se": fit.concordance.se,
            "martingale residuals": fit.residuals("martingale").to_numpy(),
        }

    return Counterpart(call, reader, ours, _coefficient_limits(fit), cox_causes(fit))


def _survreg(fit: AFTResults, data: Any) -> Counterpart:
    model, call = fit.model, RCall("survreg", fit.model.frame, data)
    call.send_arguments(("weights", "subset", "cluster"))
    if model.robust and model.frame.sampling.cluster is None and model.frame.sampling.id is not None:
        call.send_arguments(["id"])
        call.options["cluster"] = call.options.pop("id")
    call.set({"dist": model.dist, "scale": None if model.distribution.fixed_scale else model.scale})
    call.set({"robust": model.robust, "model": True, "rel.tolerance": 1e-13, "maxiter": 200})
    reader = """all <- unname(c(fit$coefficients, log(fit$scale))[seq_len(nrow(fit$var))])
      list(rows = length(fit$linear.predictors), `log-likelihood` = fit$loglik[2], coef = all,
           se = ifelse(is.na(all), NA, sqrt(diag(fit$var))), `linear predictor` = unname(fit$linear.predictors))"""

    def ours() -> dict[str, Any]:
        found = {"rows": fit.nobs, "log-likelihood": fit.llf, "coef": fit.params, "se": fit.bse}
        return found | {"linear predictor": fit.predict(type="lp").to_numpy()}

    return Counterpart(call, reader, ours, _coefficient_limits(fit), survreg_causes(fit))


def _coefficient_limits(fit: CoxResults | AFTResults) -> dict[str, tuple[float, Any]]:
    # A column's unit can make its coefficient any size, so the floor is a share of its standard error.
    return {"coef": (1e-6, 1e-8 * np.nan_to_num(fit.bse.to_numpy(), posinf=0.0)), "se": _RELATIVE}


def _survfit(fit: SurvivalCurves | StateCurves, data: Any) -> Counterpart:
    call, options = RCall("survfit", fit.frame, data), dict(fit.options)
    call.send_arguments(_ROW_ARGUMENTS)
    if (cluster := fit.frame.design.coding.plan.cluster) is not None:
        call.right, call.options["cluster"] = f"{call.right} - cluster({cluster.text})", cluster.text
        call.notes.append("R's survfit would take cluster() for a group, so it was given as an argument.")
    if (istate := options.pop("istate")) is not None:
        if (source := call.expression(istate)) is None:
            raise UnsupportedError("R can only be given istate as a column. Make it one, and pass its name.")
        call.options["istate"] = source
    if isinstance(fit, StateCurves):
        options = {"start_time": options["start_time"]}
    options |= {"conf_type": fit.conf_type, "conf_int": fit.conf_int}
    call.set({name.replace("_", "."): value for name, value in options.items()})
    names = {
        "time": "time",
        "n_risk": "n.risk",
        "n_event": "n.event",
        "std_err": "std.err",
        "cumhaz": "cumhaz",
    }
    names |= {"pstate": "pstate"} if isinstance(fit, StateCurves) else {"survival": "surv"}
    names |= {} if fit.conf_type == "none" else {"lower": "lower", "upper": "upper"}
    members = ", ".join(f"{ours} = unname(fit${theirs})" for ours, theirs in names.items())
    reader = f"""if (isTRUE(fit$logse) && !is.null(fit$surv)) fit$std.err <- fit$std.err * fit$surv
      list(rows = fit$n, events = sum(fit$n.event), {members})"""

    def ours() -> dict[str, Any]:
        return {"rows": fit.n, "events": fit.n_event.sum()} | {name: getattr(fit, name) for name in names}

    return Counterpart(call, reader, ours, {"time": _RELATIVE}, curve_causes(fit))


def _survdiff(fit: LogRankTest, data: Any) -> Counterpart:
    frame, call = fit.frame, RCall("survdiff", fit.frame, data)
    _refuse(
        "survdiff",
        {"start-stop rows": frame.response.start is not None, "weights": frame.sampling.weights is not None},
    )
    call.send_arguments(["subset"])
    call.set({"rho": fit.rho})
    reader = """list(rows = c(fit$n), observed = rowSums(cbind(fit$obs)), expected = rowSums(cbind(fit$exp)),
      variance = fit$var, chisq = fit$chisq, p = fit$pvalue)"""

    def ours() -> dict[str, Any]:
        found = {"rows": fit.n, "observed": fit.observed, "expected": fit.expected}
        return found | {"variance": fit.variance, "chisq": fit.statistic, "p": fit.pvalue}

    return Counterpart(call, reader, ours, {"p": _RELATIVE})


def _mtlr(fit: MTLRResults, data: Any) -> Counterpart:
    record, frame, options = fit.record, fit.model.frame, fit.model.options
    call, y = RCall("mtlr", frame, data, "MTLR"), frame.response
    lacking = {
        "start-stop rows": y.start is not None,
        "weights": frame.sampling.weights is not None,
        "smooth": record.smooth > 0,
        "partial_credit": record.partial_credit,
        "cluster()": "cluster" in frame.design.coding.plan.specials,
    }
    _refuse("mtlr", lacking)
    if "subset" in frame.arguments:
        call.send_response()
    if not frame.design.coding.plan.intercept:
        call.right += " + 1"
        call.notes.append(
            "R's mtlr drops the first covariate along with the intercept, so that was put back."
        )
    if len(options.candidates) > 1:
        call.notes.append(
            "The folds of a cross-validation differ, so R was given the C1 that survform chose."
        )
    capped = options.nintervals is None and options.time_points is None and len(y) > DEFAULT_LIMIT**2
    if capped:
        call.notes.append(f"survform's default grid stops at {DEFAULT_LIMIT} intervals, so R was given that.")
    call.set({"C1": record.C1, "normalize": record.normalize, "time_points": options.time_points})
    call.set({"nintervals": DEFAULT_LIMIT if capped else options.nintervals})
    # With its defaults R stops well short of the optimum, and clips the weights.
    call.set({"threshold": 1e-14, "maxit": 10_000, "train_biases": False, "train_uncensored": False})
    call.options |= {"lower": "-Inf", "upper": "Inf"}
    return _mtlr_quantities(fit, call, data)


def _mtlr_quantities(fit: MTLRResults, call: RCall, data: Any) -> Counterpart:
    y, points = call.frame.response, fit.time_points
    reader = """list(rows = nrow(fit$x), `time points` = unname(fit$time_points), weights = unname(fit$weight_matrix),
      survival = unname(t(stats::predict(fit, add_zero = FALSE)[-1])))"""
    occupied = np.bincount(points.searchsorted(y.time[y.event], "right"), minlength=len(points) + 1).all()
    if not occupied:
        call.notes.append(
            "An interval without exact events may have no finite bias, so weights are not compared."
        )

    def ours() -> dict[str, Any]:
        survival = fit.predict_survival(data, points, interpolation="spline").to_numpy()[call.frame.rows]
        found = {"rows": fit.nobs, "time points": points, "survival": survival}
        return found | ({"weights": fit.params.fillna(0)} if occupied else {})

    limits = dict.fromkeys(("weights", "survival"), (0.0, 1e-4)) | {"time points": _RELATIVE}
    return Counterpart(call, reader, ours, limits, mtlr_causes(fit))


def _refuse(function: str, lacking: dict[str, bool]) -> None:
    if used := [feature for feature, is_used in lacking.items() if is_used]:
        raise UnsupportedError(f"R's {function} has no counterpart of {' or '.join(used)}. Fit without it.")
