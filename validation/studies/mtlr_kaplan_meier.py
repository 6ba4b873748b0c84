"""With a covariate that is pure noise, MTLR's mean curve should be Kaplan-Meier's.

Run ``python -m validation.studies.mtlr_kaplan_meier [folder with telco_churn.csv]``.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import survform as sf
from survform.numerics.kaplan_meier import risk_table
from survform.results.summary import Table


def samples(folder):
    """Times and events by name."""
    flchain, mgus2, lung = (sf.datasets.load(name) for name in ("flchain", "mgus2", "lung"))
    if folder is not None:
        telco = pd.read_csv(Path(folder) / "telco_churn.csv")
        yield "Telco churn, months", telco.time, telco.event
    yield "flchain, days", flchain.futime, flchain.death
    yield "flchain, whole years", np.ceil(flchain.futime / 365.25), flchain.death
    yield "mgus2, months", mgus2.futime, mgus2.death
    yield "mgus2, whole years", np.ceil(mgus2.futime / 12), mgus2.death
    yield "lung, days", lung.time, lung.status == 2
    yield "lung, whole quarters", np.ceil(lung.time / 91.3), lung.status == 2


def largest_gaps(time, event):
    """The largest gap from Kaplan-Meier over the observed times up to their 95th percentile."""
    time, event = np.asarray(time, dtype=float), np.asarray(event, dtype=bool)
    d = pd.DataFrame({"time": time, "event": event, "noise": np.random.default_rng(0).normal(size=len(time))})
    table = risk_table(time, event)
    shown = table.time <= np.quantile(time, 0.95)
    partial, published = (sf.mtlr("Surv(time, event) ~ noise", d, partial_credit=on) for on in (True, False))
    gaps = []
    for fit, interpolation in ((partial, "km"), (published, "km"), (published, "spline")):
        mean = fit.predict_survival(d, table.time[shown], interpolation=interpolation).mean()
        gaps.append(f"{np.abs(mean - table.survival[shown]).max():.4f}")
    return gaps


if __name__ == "__main__":
    found = {name: largest_gaps(*data) for name, *data in samples(sys.argv[1] if len(sys.argv) > 1 else None)}
    columns = ["partial credit", "R's censoring rule (default)", "R's rule and spline"]
    print(Table.from_frame(pd.DataFrame(found, columns).T).as_markdown())
