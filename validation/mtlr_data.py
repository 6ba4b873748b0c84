"""Simulated rows with every kind of response that MTLR takes."""

import numpy as np
import pandas as pd

RIGHT = "Surv(time, event) ~ x + z"
BOUNDS = "Surv(lower, upper, type = 'interval2') ~ x + z"
LATE = "Surv(entry, time, event) ~ x + z"


def draw(n=200, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.integers(2, size=n)
    true, leaves = rng.exponential(np.exp(-0.7 * x)), rng.exponential(2, n)
    time, kind = np.minimum(true, leaves), rng.integers(4, size=n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "time": time,
            "event": true < leaves,
            "entry": time * rng.uniform(-1, 1, n).clip(0),
            "lower": np.choose(kind, [true, np.nan, true * 0.6, true * 0.7]),
            "upper": np.choose(kind, [true, true * 1.5, np.nan, true * 1.3]),
            "w": rng.uniform(0.2, 3, n),
            "count": rng.integers(4, size=n),
        }
    )
