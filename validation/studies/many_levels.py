"""How well the level scores of ``missing="impute"`` predict, and why a fit with them gives no tests.

Run as ``python -m validation.studies.many_levels [replicates]``.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import survform as sf

Y = "Surv(time, event) ~ "
#: The rows, the levels, and the standard deviation of the levels' log hazard ratios.
SETTINGS = [
    (2000, 200, 0.5),
    (20_000, 2000, 0.5),
    (20_000, 5000, 0.5),
    (100_000, 5000, 0.25),
    (20_000, 2000, 0.0),
]


def draw(random, size, effects):
    """Levels whose sizes fall off as 1 / √rank. ``treated`` has no effect, but is commoner where the hazard is high."""
    shares = np.arange(1, len(effects) + 1) ** -0.5
    level, x = random.choice(len(effects), size, p=shares / shares.sum()), random.normal(size=size)
    time, censoring = random.exponential(np.exp(-effects[level] - x / 2)), random.uniform(0, 2, size)
    treated = effects[level] + random.normal(size=size) > 0
    columns = {"x": x, "level": level, "effect": effects[level], "treated": treated}
    return pd.DataFrame(columns | {"time": np.minimum(time, censoring), "event": time < censoring})


def replicate(random, size, count, spread):
    effects = random.normal(0, spread, count)
    train, test = draw(random, size, effects), draw(random, 20_000, effects)
    scored = sf.coxph(Y + "x + factor(level)", train, missing="impute")
    for rows in (train, test):
        rows["rate"] = rows.level.map(train.groupby("level").event.mean()).fillna(train.event.mean())
    fits = {"left out": "x", "event share": "x + rate", "true effects": "x + effect"}
    fits = {name: sf.coxph(Y + terms, train) for name, terms in fits.items()} | {"scores": scored}
    y = sf.Surv(test.time, test.event)
    found = {name: sf.metrics.concordance(y, fit.predict_risk(test)).estimate for name, fit in fits.items()}
    found["slope"] = sf.coxph(Y + "risk", test.assign(risk=scored.predict_risk(test))).params["risk"]
    train["score"] = scored.model.exog[:, 1]
    for name, terms in {"beside a score": "score", "with strata": "strata(level)"}.items():
        found[name] = sf.coxph(f"{Y}treated + x + {terms}", train).pvalues.iloc[0] < 0.05
    return found


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The new data has levels")
    random, replicates = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 20
    table = pd.DataFrame(
        {
            each: pd.DataFrame([replicate(random, *each) for _ in range(replicates)]).mean()
            for each in SETTINGS
        }
    )
    table = table.T.rename_axis(["rows", "levels", "spread"]).reset_index()
    scores = ["left out", "event share", "scores", "true effects", "slope"]
    print(table.iloc[:, :3].join(table[scores].round(3)).to_markdown(index=False))
    rejected = (replicates * table.loc[table.spread > 0, ["beside a score", "with strata"]].sum()).round()
    print(f"\nData sets with level effects in which the treatment was significant:\n{rejected.to_string()}")
