"""How often a 5% test rejects a column without any effect, when the clusters are few; and how well bands cover.

Run as ``python -m validation.studies.few_clusters [replicates]``.
"""

import argparse
import warnings

import numpy as np
from tabulate import tabulate

import survform as sf
from survform.numerics.arrays.blocks import progress

#: The rows of each cluster.
SIZES = {
    "2 equal": [60] * 2,
    "4 equal": [30] * 4,
    "6 equal": [25] * 6,
    "9 equal": [20] * 9,
    "4 unequal": [80, 30, 15, 10],
    "7 unequal": [60, 35, 20, 15, 10, 10, 10],
    "8 unequal": [100, 12, 12, 12, 12, 12, 12, 12],
}
#: The column in each cluster, given a generator and the number of clusters; or None for a value in each row.
COLUMNS = {
    "half": lambda random, size: random.permutation(size) < size // 2,
    "two": lambda random, size: random.permutation(size) < min(2, size - 1),
    "continuous": lambda random, size: random.normal(size=size),
    "within": None,
}
MODELS = {
    "coxph": (sf.coxph, "event"),
    "survreg": (sf.survreg, "event"),
    "crr": (sf.crr, "factor(cause)"),
}


def draw(random, sizes, column, frailty=0.5):
    """Exponential times with a normal frailty for each cluster, a real covariate z, and a quarter censored."""
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    n, by_cluster = len(cluster), COLUMNS[column]
    x = random.normal(size=n) if by_cluster is None else 1.0 * by_cluster(random, len(sizes))[cluster]
    z, end = random.normal(size=n), random.exponential(3, n)
    time = random.exponential(np.exp(random.normal(0, frailty, len(sizes))[cluster] - 0.5 * z))
    columns = {"time": np.minimum(time, end), "event": time < end, "x": x, "z": z, "cluster": cluster}
    return columns | {"cause": (time < end) * random.choice([1, 1, 2], n)}


def pvalues(model, sizes, column, replicates, seed=0):
    """For each data set, the p-value of x, and that from R's sandwich."""
    (function, status), random, found = MODELS[model], np.random.default_rng(seed), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.SurvformWarning)
        for k in range(replicates):
            data = draw(random, sizes, column, frailty=0.7 * (k % 2))
            fit = function(f"Surv(time, {status}) ~ x + z", data, cluster="cluster")
            found.append((fit.pvalues["x"], fit.plain_sandwich().pvalues["x"]))
    return np.array(found)


def cell(model, sizes, column, replicates):
    found = pvalues(model, sizes, column, replicates)
    ours, in_r = 100 * (found < 0.05).mean(axis=0)
    return f"{'NaN' if np.isnan(found[:, 0]).all() else format(ours, '.1f')} ({in_r:.0f})"


def coverage(n_clusters, replicates):
    """How often the 95% limits of a Cox curve, and R's, cover the mean estimate; in percent."""
    random, found = np.random.default_rng(0), []
    for _ in range(replicates):
        data = draw(random, [30] * n_clusters, "within", frailty=0.7)
        fit = sf.coxph("Surv(time, event) ~ z", data, cluster="cluster")
        curves = (each.survfit({"z": [0]}, conf_type="log-log") for each in (fit, fit.plain_sandwich()))
        found.append(
            [curve.table([0.5], extend=True)[["survival", "lower", "upper"]].iloc[0] for curve in curves]
        )
    estimate, lower, upper = np.array(found).T
    return 100 * ((lower < estimate.mean()) & (estimate.mean() < upper)).mean(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replicates", type=int, nargs="?", default=1000)
    replicates = parser.parse_args().replicates
    rows = [(model, name) for model in MODELS for name in SIZES]
    cells = [
        [f"`{model}`", name, *(cell(model, SIZES[name], column, replicates) for column in COLUMNS)]
        for model, name in progress(rows, "Designs", len(rows))
    ]
    print(tabulate(cells, ["Model", "Clusters", *map(str.title, COLUMNS)], "github"), end="\n\n")
    bands = [[count, *map("{:.1f}%".format, coverage(count, replicates))] for count in (4, 30)]
    print(tabulate(bands, ["Clusters", "survform", "R's variance"], "github"))


if __name__ == "__main__":
    main()
