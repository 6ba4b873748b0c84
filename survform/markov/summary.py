"""The printed summary of a multi-state fit."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import listed
from ..results.report.summary import Summary, Table, number

if TYPE_CHECKING:
    from .results import MarkovResults


def summarise(fit: "MarkovResults", alpha: float, ratios: pd.DataFrame, notes: list[str]) -> Summary:
    """The facts, the tables and the fit statistics."""
    structure, hidden = fit._structure, fit._sample.counts is None
    where = ", at the covariates' means" * bool(fit._design.column_names)
    rates = (
        fit.rates(alpha=alpha).query("estimate > 0").set_axis(pd.Index(structure.names, name="transition"))
    )
    if fit._sample.counts is not None:
        counts = fit._sample.counts[structure.origins, structure.targets]
        rates.insert(0, "moves" if fit._sample.exact else "visit pairs", [f"{n:,.10g}" for n in counts])
    tables = {f"Rates{where}": rates}
    if fit._design.column_names:
        tables["Hazard ratios"] = ratios
    tables[f"Mean sojourn times{where}"] = fit.sojourn(alpha=alpha)
    if hidden:
        tables["Emissions"] = fit.emissions(alpha)
    ends = {end: f"{end} {100 * (1 - alpha):g}%" for end in ("lower", "upper")}
    return Summary(
        "Hidden Markov model" if hidden else "Markov multi-state model",
        _facts(fit),
        [Table.from_frame(table.rename(columns=ends), title) for title, table in tables.items()],
        [
            ("-2 log-likelihood:", f"{-2 * fit.llf:.2f} on {fit.df_model} parameters"),
            ("AIC:", f"{fit.aic:.2f}"),
        ],
        notes,
    )


def _facts(fit: "MarkovResults") -> list[tuple[str, str]]:
    sample, states = fit._sample, np.array(fit._structure.states, dtype=object)
    facts = [("Formula:", sample.formula)]
    if fit._design.column_names:
        facts.append(("Covariates:", fit._design.formula))
    dropped = f"{sample.n_dropped:,} dropped as incomplete" if sample.n_dropped else "none dropped"
    facts.append(("Rows:", f"{sample.nobs:,} used, {dropped}"))
    if sample.nsubjects is not None:
        facts.append(("Subjects:", f"{sample.nsubjects:,}"))
    if sample.weight_type is not None:
        robust = ", with robust standard errors" * (sample.weight_type == "sampling")
        facts.append(("Weights:", f"read as {sample.weight_type} weights{robust}"))
    deaths = f", and the exact time of entering {listed(states[fit._structure.fatal])}" * bool(
        fit._structure.fatal.any()
    )
    facts.append(("Observed:", "every transition" if sample.exact else f"at visits{deaths}"))
    if sample.unit is not None:
        facts.append(("Time unit:", sample.unit))
    if sample.counts is None:
        shares = (f"{state}: {number(share)}" for state, share in fit.initial.items() if share > 1e-6)
        facts.append(("First state:", ", ".join(shares)))
    return facts
