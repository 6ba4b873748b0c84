"""The counterpart of a multi-state Markov fit."""

from typing import Any

import numpy as np
import pandas as pd

from ..formula.rlang.evaluate import Scope
from ..markov.results import MarkovResults
from ..markov.rows import read_rows
from .counterpart import Cause, Counterpart, learned_terms, refuse
from .translation import RSource

_READER = """if (is.null(fit$QmatricesSE)) stop("msm found no peak at which to measure standard errors")
  cells <- t(fit$qmodel$imatrix == 1); by_row <- function(matrix) t(matrix)[cells]
  rates <- msm::qmatrix.msm(fit, covariates = 0); effects <- fit$qcmodel$covlabels
  law <- function(name) c(numeric(), unname(fit$hmodel$pars[fit$hmodel$plabs == name]))
  list(`log-likelihood` = -fit$minus2loglik / 2, emissions = c(law("mean"), law("sd")),
    coef = unname(c(log(by_row(rates$estimates)), unlist(lapply(fit$Qmatrices[effects], by_row)))),
    se = unname(c(by_row(rates$SE / rates$estimates), unlist(lapply(fit$QmatricesSE[effects], by_row)))))"""


class MarkovCall(RSource):
    """R's ``msm`` takes only visits, in order, whose states are numbered from 1."""

    def __init__(self, fit: MarkovResults, data: Any) -> None:
        super().__init__("msm", fit._design, data, "msm")
        sample, hidden = fit._sample, None if fit._decoder is None else fit._decoder.emissions
        scope = Scope(self._table, None, sample.unit or "days")
        rows = read_rows(sample.formula, scope, sample.options, fit._structure, hidden)[0]
        visits: dict[str, Any] = {
            "subject": rows.subject,
            "time": rows.time,
            "state": rows.state + 1 if rows.y is None else rows.y,
        }
        sent = rows.position
        if rows.span is not None and rows.target is not None:
            # Each stay is a history of two visits, which gives the same likelihood.
            ends = {
                "subject": np.arange(len(rows.time)),
                "time": rows.time + rows.span,
                "state": rows.target + 1,
            }
            visits["subject"], sent = ends["subject"], rows.position.repeat(2)
            visits = {name: np.column_stack([visits[name], ends[name]]).ravel() for name in visits}
        if sample.weight_type is not None:
            visits["subject.weights"] = rows.weights.repeat(len(sent) // len(rows.time))
        self._read(self._names)
        self.options = {name: self._free_name(f".{name}") for name in visits}
        self._columns = {name: values[sent] for name, values in self._columns.items()}
        self._columns |= {self.options[name]: values for name, values in visits.items()}
        self._index = None
        self.left, self.right = self.options.pop("state"), self.options.pop("time")
        if fit._design.column_names:
            self.options["covariates"] = self._text
        self.notes.append("R was given the visits in order, and started from survform's estimates, rounded.")


def msm(fit: MarkovResults, data: Any) -> Counterpart:
    refuse("msm", {"sampling weights": fit._sample.weight_type == "sampling"} | learned_terms(fit._design))
    call = MarkovCall(fit, data)
    structure = fit._structure
    rounded = np.vectorize(lambda x: float(f"{x:.2g}"))
    dead = np.flatnonzero(structure.fatal) + 1
    exact_death = dead if len(dead) and not fit._sample.exact else None
    call.set({"qmatrix": rounded(fit.qmatrix()), "deathexact": exact_death, "exacttimes": fit._sample.exact})
    # With its defaults R stops well short of the optimum.
    call.options["control"] = f"list(fnscale = {fit.nobs}, reltol = 1e-15, maxit = 1000)"
    if fit._decoder is not None:
        hidden = fit._decoder.emissions
        laws = iter(fit.emissions()["estimate"].to_numpy().reshape(2, -1).T)
        models = [
            "hmmNorm({:.4g}, {:.2g})".format(*next(laws)) if np.isnan(mark) else f"hmmIdent({mark})"
            for mark in hidden.markers
        ]
        call.options["hmodel"] = f"list({', '.join(models)})"
        call.set({"initprobs": fit.initial.to_numpy(), "est.initprobs": hidden.initial is None})
        if hidden.initial is None:
            # R's default optimiser never reaches the optimum of such a model.
            del call.options["control"]
            call.set({"opt.method": "nlm", "gradtol": 1e-9})
    errors = fit.bse.iloc[: fit._effects.stop]

    def ours() -> dict[str, Any]:
        found = {"log-likelihood": fit.llf, "coef": fit.params[errors.index], "se": errors}
        if fit._decoder is not None:
            laws = fit.emissions()["estimate"]
            found["emissions"] = pd.Series(
                laws.to_numpy(), [f"{name}[{state}]" for name, state in laws.index]
            )
        return found

    limits = {
        "coef": (1e-4, 1e-4 * np.nan_to_num(errors, posinf=0)),
        "se": (1e-3, 0.0),
        "emissions": (1e-4, 1e-6),
    }
    text = "The fit did not reach a finite, isolated optimum, so each program reports where it gave up."
    return Counterpart(
        call, _READER, ours, limits, [] if fit.converged else [Cause(text, ("log-likelihood", *limits))]
    )
