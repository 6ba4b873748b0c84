"""The tests and hazard ratios that a plot of curves prints. They come from the curves' own rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..cox import CoxPH
from ..errors import DataError, UnsupportedError
from ..formula import GroupFrame
from ..surv import Surv
from .rank_tests.samples import Samples
from .rank_tests.sums import LOG_RANK
from .survdiff_model import LogRankTest
from .survfit_rows import read_sample


def compared_rows(frame: GroupFrame, options: Mapping[str, Any], origin: float, option: str) -> GroupFrame:
    """The rows that the curves use: those with some weight, from ``start_time`` on."""
    if not frame.groups.any():
        raise DataError(f"{option} compares curves, but there is only one. Put a group in the formula.")
    if options["istate"] is not None or options.get("p0") is not None:
        raise UnsupportedError(f"{option} cannot honour istate= or p0=: all must begin free of any event.")
    used = frame.sampling.counts > 0
    if options["start_time"] is not None:
        used &= read_sample(frame)[0].tied_time >= origin
    if used.all():
        return frame
    rows = np.flatnonzero(used)
    parts = {"response": frame.response[used], "groups": frame.groups[rows], "picked": frame.rows[rows]}
    return replace(frame, sampling=frame.sampling.take(rows), **parts)  # type: ignore[arg-type]


def own_test_line(frame: GroupFrame, robust: bool, cause: str | None = None) -> str:
    """The log-rank test of the groups or, for a cause, Gray's."""
    samples = Samples.read(frame, cause, "pvalue=True")
    samples = replace(samples, robust=samples.robust or robust)
    pvalue = samples.checked_test(samples.summing()(LOG_RANK)).pvalue
    return _p_text("Log-rank" if cause is None else "Gray's", _design(frame, samples.robust), pvalue)


def given_test_line(test: Any, frame: GroupFrame) -> str:
    """The user's own test, which must be of the same rows, groups, weights and independent units."""
    if not isinstance(test, LogRankTest):
        raise DataError(f"pvalue must be True, False or a result of survdiff, but is {test!r:.60}.")
    other = compared_rows(test._group_frame, {"istate": None, "start_time": None}, 0, "pvalue")
    for name, own, theirs in zip(
        *zip(*_identity(frame).items(), strict=True), _identity(other).values(), strict=True
    ):
        if np.shape(own) != np.shape(theirs) or not np.allclose(own, theirs, rtol=1e-7, atol=0):
            raise DataError(
                f"The test given as pvalue has other {name} than the curves. Give survdiff the data and the "
                "options that survfit had, or use pvalue=True."
            )
    name, _, weighing = test._title(" for trend" * (test._scores is not None)).partition(", ")
    details = [weighing] * bool(weighing) + ["stratified"] * (other.strata is not None)
    return _p_text(name.removesuffix(" test"), details + _design(frame, test.robust), test.pvalue)


def _identity(frame: GroupFrame) -> dict[str, Any]:
    response, sampling = frame.response, frame.sampling
    units = np.arange(sampling.size) if sampling.n_units == sampling.size else sampling.units
    return {
        "times or events": [response.time, response.status],
        "entry times": [] if response.start is None else response.start,
        "groups": frame.groups,
        "weights": np.append(sampling.row_weights, sampling.frequencies),
        "subjects or clusters": units if sampling.needs_robust(response.event) else [],
    }


def ratio_lines(
    frame: GroupFrame, robust: bool, names: Sequence[str], level: float, measure: str
) -> list[str]:
    """Each later group against the first, from a Cox model of the groups alone, with Efron's ties."""
    sampling, response = frame.sampling, frame.response
    if not (events := np.bincount(frame.groups, response.event) > 0)[0]:
        raise DataError(f"hazard_ratio compares with the first curve, {names[0]!r}, which has no events.")
    # A group without events has a ratio of zero, at which its rows drop out of the likelihood.
    rows, later = np.flatnonzero(events[frame.groups]), np.flatnonzero(events)[1:]
    sampling, texts = sampling.take(rows), dict.fromkeys(names[1:], "not estimable (no events)")
    robust = robust or sampling.needs_robust(response.event[rows])
    if len(later):
        times: list[Any] = [
            part[rows] for part in (response.start, response.time, response.event) if part is not None
        ]
        exog = pd.DataFrame({names[g]: 1.0 * (frame.groups[rows] == g) for g in later})
        units: dict[str, Any] = {"id": sampling.id, "cluster": sampling.cluster}
        model = CoxPH(
            Surv(*times),
            exog,
            robust=robust or None,
            weights=sampling.weights,
            weight_type=sampling.weight_type,  # type: ignore[arg-type]
            **units,
        )
        fit = model.fit()
        limits = np.column_stack([fit.params, fit.conf_int(1 - level)])
        limits[fit._record.infinite] = np.nan
        for g, row in zip(later, np.exp(limits), strict=True):
            known = np.isfinite(row).all()
            texts[names[g]] = "{} ({}–{})".format(*map(_ratio_text, row)) if known else "not estimable"
    details = ", ".join([f"{100 * level:g}% CI", *_design(frame, robust)])
    return [f"{measure} ({details})", *(f"{name} vs {names[0]}: {text}" for name, text in texts.items())]


def _ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:#.2g}"


def _design(frame: GroupFrame, robust: bool) -> list[str]:
    """What a reader must know of the weights and the variance."""
    variance = "robust" if frame.sampling.cluster is None else "cluster-robust"
    return ["weighted"] * (not frame.sampling.frequencies) + [variance] * robust


def _p_text(name: str, details: Sequence[str], pvalue: float) -> str:
    # More decimals keep a p-value near 0.05 on its own side.
    decimals = 4 if round(pvalue, 3) == 0.05 else 3 if pvalue < 0.1 else 2
    value = "< 0.001" if pvalue < 0.001 else f"= {pvalue:.{decimals}f}"
    return f"{name} p {value}" + f" ({', '.join(details)})" * bool(details)
