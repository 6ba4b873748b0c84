"""How often the 95% intervals of ``compare`` and ``cross_validate`` cover the truth.

Run as ``python -m validation.studies.score_intervals [replicates]``.
"""

import argparse

import numpy as np
import pandas as pd

import survform as sf
from survform.numerics.arrays.blocks import progress

ROWS, FOLDS, POPULATION = 300, 5, 10_000
TIMES = np.linspace(1, 15, 15)
NOISE = " + ".join(f"x{j}" for j in range(3, 9))
#: The coefficients of x1 and x2, and the right sides of the two models.
SETTINGS = {
    "a useful covariate is added": ((0.7, 0.4), "x1", "x1 + x2"),
    "six noise columns are added": ((0.7, 0.0), "x1", f"x1 + {NOISE}"),
    "no covariate matters": ((0.0, 0.0), "x1 + x2", NOISE),
}


def draw(generator, n, coefficients):
    x = generator.normal(size=(n, 8))
    failure = generator.exponential(10 * np.exp(-x[:, :2] @ coefficients))
    censoring = generator.uniform(0, 30, n)
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(1, 9)])
    return frame.assign(time=np.minimum(failure, censoring), event=failure < censoring)


def replicate(generator, coefficients, formulas):
    """The intervals from one data set, and the population scores of fits to a training-sized part of it."""
    data, test, population = (draw(generator, n, coefficients) for n in (ROWS, ROWS, POPULATION))
    fits = {name: sf.coxph(formula, data[ROWS // FOLDS :]) for name, formula in formulas.items()}
    return {
        "truth": sf.compare(fits, population, TIMES, horizons=7),
        "test": sf.compare(fits, test, TIMES, horizons=7),
        "folds": sf.cross_validate(sf.coxph, formulas, data, FOLDS, times=TIMES),
        "repeats": sf.cross_validate(sf.coxph, formulas, data, FOLDS, times=TIMES, repeats=3),
    }


def coverage(tables, truths):
    """The share of intervals that cover, for the second model and for the difference, by metric."""
    truths = (truth[table.index] for table, truth in zip(tables, truths, strict=True))
    covered = [truth.between(table.lower, table.upper) for table, truth in zip(tables, truths, strict=True)]
    shares = 100 * sum(covered) / len(covered)
    return {
        metric: f"{shares['b', metric]:.0f} / {shares['b - a', metric]:.0f}" for metric in shares["b"].index
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replicates", nargs="?", type=int, default=400)
    replicates, generator, rows = parser.parse_args().replicates, np.random.default_rng(0), []
    for setting, (coefficients, *sides) in SETTINGS.items():
        formulas = {name: f"Surv(time, event) ~ {side}" for name, side in zip("ab", sides, strict=True)}
        steps = progress(range(replicates), setting, replicates)
        runs = [replicate(generator, coefficients, formulas) for _ in steps]
        own = [run["truth"].estimate for run in runs]
        expected = [sum(own) / replicates] * replicates
        for label, key, truths in (
            ("test set", "test", own),
            ("5 folds", "folds", expected),
            ("3 × 5 folds", "repeats", expected),
        ):
            rows.append({"setting": setting, "method": label} | coverage([run[key] for run in runs], truths))
    print(pd.DataFrame(rows).drop(columns="brier_gain(7)").fillna("").to_markdown(index=False))


if __name__ == "__main__":
    main()
