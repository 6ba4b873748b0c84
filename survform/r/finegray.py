"""The counterpart of a Fine-Gray fit: R's ``coxph`` on the weighted rows that its ``finegray`` makes."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..cox.finegray_results import FineGrayResults
from ..formula.syntax.tree import quote
from .counterpart import Cause, Counterpart, learned_terms, refuse
from .regressions import cox_counterpart
from .translation import RCall


class FineGrayCall(RCall):
    """``finegray`` carries only each row's number, by which the data's columns are joined on again."""

    def __init__(self, fit: FineGrayResults, data: Any) -> None:
        super().__init__("coxph", replace(fit.model._frame, response=fit.model.endog), data)
        frame = self.frame
        self._row = self._column("row", frame.rows)
        self._by = self._row
        if frame.strata is not None:
            self._by += f" + strata({self._column('stratum', frame.strata)})"
        # Rows that the fit left out must stay out of the censoring curve too.
        self._expansion = f"etype = {quote(fit._causes.name)}, subset = !is.na({self._row})"
        self.send_arguments(["id", "cluster"])
        if subject := self.options.pop("id", None):
            self._expansion += f", id = {subject}"
        if frame.design.coding.plan.cluster is None:
            self.options.setdefault("cluster", subject or self._row)
        self.options["weights"] = "fgwt"

    @property
    def source(self) -> str:
        """The call, as R source."""
        data, merging = self._free_name("data"), ", timefix = FALSE" * ("timefix" in self.options)
        rows = f"finegray({self.left} ~ {self._by}, {data}, {self._expansion}{merging})"
        joined = f"merge({rows}, {data}, by = {quote(self._row)}, suffixes = c('', '.data'))"
        return self._written("Surv(fgstart, fgstop, fgstatus)", joined)


def crr(fit: FineGrayResults, data: Any) -> Counterpart:
    frame = fit.model._frame
    lacking = {"weights in the censoring curve": frame.sampling.weights is not None}
    refuse("finegray", lacking | learned_terms(frame.design))
    pair, y = cox_counterpart(fit, FineGrayCall(fit, data), own_rows=False), frame.response
    if y.start is not None and np.isin(y.time.min(), y.start):
        text = "R's finegray ignores late entry if the latest falls exactly on the earliest exit."
        moved = ("log-likelihood", "coef", "se", "tests", "concordance", "concordance se")
        pair.causes.append(Cause(text, moved))
    return pair
