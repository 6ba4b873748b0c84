"""How often the bands of ``pspline()`` cover a known curve, and how often the penalised tests reject a true null.

``python -m validation.studies.penalised [REPEATS]`` prints the tables of docs/studies/penalised.md.
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import chi2
from tabulate import tabulate

import survform as sf

CURVES = {
    "line": lambda x: 0.5 * x,
    "U": lambda x: 0.4 * x**2,
    "step": lambda x: 0.6 * np.tanh(2 * x),
}
#: Rows, the share that fail, and the number of distinct times.
DESIGNS = {
    "300 rows": (300, 0.7, None),
    "2,000 rows": (2000, 0.7, None),
    "3,000 rows, 3% events": (3000, 0.03, None),
    "1,000 rows, six times": (1000, 0.5, 6),
}
GRID = np.linspace(-1.8, 1.8, 18)


def sample(rng, curve, n, share, times):
    """x is uniform from −2 to 2, and follow-up ends on one day."""
    x, z = rng.uniform(-2, 2, n), rng.integers(2, size=n)
    failure = rng.exponential(np.exp(-curve(x) - 0.5 * z))
    time = np.minimum(failure / np.quantile(failure, share), 1)
    data = {"x": x, "z": z, "time": np.ceil(time * times) if times else time, "event": time < 1}
    return pd.DataFrame(data)


def coverage(fit, data, curve):
    """The share of the grid at which the band holds the true log hazard ratio against x = 0."""
    band, truth = np.log(fit.effect("x", data, values=GRID, reference=0)), curve(GRID) - curve(0)
    return np.mean((band["lower"] <= truth) & (truth <= band["upper"]))


def splines(rng, design, repeats):
    """The coverage for each curve; and for the line, how often the nonlinear test and ``zph`` reject."""
    found = []
    for _ in range(repeats):
        row = []
        for curve in reversed(CURVES.values()):
            data = sample(rng, curve, *design)
            fit = sf.coxph("Surv(time, event) ~ pspline(x) + z", data)
            row.insert(0, coverage(fit, data, curve))
        tests = [fit.spline_tests()["p"].iloc[1], *(fit.zph(g).table["p"].iloc[0] for g in ("km", "rank"))]
        found.append(row + [p < 0.05 for p in tests])
    return np.mean(found, axis=0)


def flexible(rng, rows, term, repeats):
    """The coverage of the step, how often the summary calls a fit too stiff, and how often a line is rejected."""
    found = []
    for _ in range(repeats):
        step, line = (sample(rng, CURVES[name], rows, 0.7, None) for name in ("step", "line"))
        fits = [sf.coxph(f"Surv(time, event) ~ {term} + z", data) for data in (step, line)]
        noted, rejected = (
            [bool(fit._record.penalised.stiff) for fit in fits],
            fits[1].spline_tests()["p"].iloc[1] < 0.05,
        )
        found.append([coverage(fits[0], step, CURVES["step"]), *noted, rejected])
    return np.mean(found, axis=0)


def ridges(rng, columns, repeats):
    """How often the global statistics of a default ridge exceed R's critical value, on 100 rows of noise."""
    found = []
    for _ in range(repeats):
        data = pd.DataFrame(rng.normal(size=(100, columns))).add_prefix("g")
        fit = sf.coxph("Surv(time, event) ~ ridge(.)", data.assign(time=rng.exponential(size=100), event=1))
        found.append(chi2.sf(fit.tests["chisq"], fit.tests["df"]) < 0.05)
    return np.mean(found, axis=0)


def show(header, rows):
    print(
        tabulate([[name, *(f"{share:.1%}" for share in shares)] for name, shares in rows], header, "github")
    )
    print(flush=True)


if __name__ == "__main__":
    rng, repeats = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 300
    header = ["Data", *CURVES, "Nonlinear test", "zph", 'zph("rank")']
    show(header, [(name, splines(rng, design, repeats)) for name, design in DESIGNS.items()])
    terms = [(n, "pspline(x)") for n in (2000, 8000)] + [(2000, f"pspline(x, df = {df})") for df in (8, 0)]
    rows = [
        (f"`{term}`, {n:,} rows", flexible(np.random.default_rng(1), n, term, repeats)) for n, term in terms
    ]
    show(["Term", "Coverage of the step", "Note on the step", "Note on the line", "Nonlinear test"], rows)
    show(
        ["Columns", "Likelihood ratio", "Wald"],
        [(p, ridges(np.random.default_rng(2), p, repeats)) for p in (5, 30, 120)],
    )
