"""With a covariate that is pure noise, N-MTLR's mean curve should be Kaplan-Meier's.

Run ``python -m validation.studies.nmtlr_kaplan_meier [folder with telco_churn.csv]``.
"""

import sys

import numpy as np
import pandas as pd

import survform as sf
from survform.numerics.kaplan_meier import risk_table
from validation.studies.mtlr_kaplan_meier import samples

SEEDS = 5


def largest_gap(time, event, seed):
    """The largest gap from Kaplan-Meier over the observed times up to their 95th percentile."""
    time, event = np.asarray(time, dtype=float), np.asarray(event, dtype=bool)
    data = pd.DataFrame(
        {"time": time, "event": event, "noise": np.random.default_rng(seed).normal(size=len(time))}
    )
    table = risk_table(time, event)
    shown = table.time <= np.quantile(time, 0.95)
    mean = (
        sf.nmtlr("Surv(time, event) ~ noise", data, seed=seed)
        .predict_survival(data, table.time[shown])
        .mean()
    )
    return np.abs(mean - table.survival[shown]).max()


if __name__ == "__main__":
    folder = sys.argv[1] if len(sys.argv) > 1 else None
    gaps = pd.DataFrame(
        {name: [largest_gap(*data, seed) for seed in range(SEEDS)] for name, *data in samples(folder)}
    )
    print(gaps.agg(["mean", "max"]).T.to_markdown(floatfmt=".4f"))
