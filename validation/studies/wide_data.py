"""MTLR's automatic penalty with more columns than rows, against the true curves and ridge Cox.

Run ``python -m validation.studies.wide_data``.
"""

import numpy as np
import pandas as pd

import survform as sf

_FACTORS, _NEW_ROWS = 10, 300


def sample(seed, n, p, effect=1.0, follow_up=3.0):
    """Columns that share ten factors, a response, and the log hazards, whose deviation is ``effect``."""
    random = np.random.default_rng(seed)
    factors = random.normal(size=(n, _FACTORS))
    loadings = random.normal(size=(_FACTORS, p)) * (random.random((_FACTORS, p)) < 0.15)
    risk = effect * factors[:, :3].sum(axis=1) / np.sqrt(3)
    time, censoring = random.exponential(np.exp(-risk)), random.uniform(0, follow_up, n)
    y = sf.Surv(np.minimum(time, censoring), time <= censoring)
    return factors @ loadings + random.normal(size=(n, p)), y, risk


def errors(seed, n, p, **truth):
    """Each model's mean absolute error of survival in new rows, at the quartiles of the event times."""
    x, y, risk = sample(seed, n + _NEW_ROWS, p, **truth)
    y, times = y[:n], np.quantile(y.time[:n][y.event[:n]], [0.25, 0.5, 0.75])
    survival = np.exp(-np.outer(np.exp(risk[n:]), times))
    predicted = {
        "mtlr": sf.MTLR(y, x[:n]).fit().predict_survival(x[n:], times),
        "ridge Cox": sf.Coxnet(y, x[:n], l1_ratio=0).fit().predict_survival(x[n:], times),
        "no covariates": sf.CoxPH(y).fit().predict_survival(x[n:, :0], times),
    }
    return {name: np.abs(values.to_numpy() - survival).mean() for name, values in predicted.items()}


if __name__ == "__main__":
    settings = [(0.0, 3.0), (0.5, 3.0), (1.0, 3.0), (2.0, 3.0), (1.0, 0.25)]
    rows = {
        (f"{effect:g}", f"up to {follow_up:g}"): pd.DataFrame(
            [errors(seed, 200, 3000, effect=effect, follow_up=follow_up) for seed in range(5)]
        ).mean()
        for effect, follow_up in settings
    }
    table = pd.DataFrame(rows).T.map("{:.3f}".format).rename_axis(["effect", "follow-up"]).reset_index()
    print(table.to_markdown(index=False, disable_numparse=True))
