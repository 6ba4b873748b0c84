"""The size and power of MTLR's test per term, and the accuracy of its standard errors.

Run ``python -m validation.studies.mtlr_tests [replicates]``.
"""

import sys

import numpy as np
import pandas as pd

import survform as sf
from survform.numerics.arrays.blocks import progress
from survform.results.report.summary import Table

RIGHT = "Surv(time, event) ~ x + null + group"
NOISE = [f"v{j}" for j in range(12)]


def draw(rng, n, censoring=2.0, effect=0.8):
    """``x`` acts on a Weibull hazard; ``null`` (correlation 0.7 with it) and the factor ``group`` do not."""
    x = rng.normal(size=n)
    true_time = (rng.exponential(size=n) * np.exp(-effect * x)) ** (1 / 1.3)
    leaves = rng.exponential(censoring, n)
    return pd.DataFrame(
        {
            "x": x,
            "null": 0.7 * x + np.sqrt(0.51) * rng.normal(size=n),
            "group": rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2]),
            "true_time": true_time,
            "time": np.minimum(true_time, leaves),
            "event": true_time < leaves,
        }
    )


def plain(rng, n, **options):
    return sf.mtlr(RIGHT, draw(rng, n, **options))


def rounded(rng):
    d = draw(rng, 500)
    return sf.mtlr(RIGHT, d.assign(time=np.ceil(4 * d.time)))


def visits(rng):
    d = draw(rng, 500)
    seen = np.minimum(np.floor(d.true_time * 2) / 2, 2)
    d = d.assign(lower=seen, upper=np.where(seen < 2, seen + 0.5, np.nan))
    return sf.mtlr("Surv(lower, upper, type = 'interval2') ~ x + null + group", d)


def late_entry(rng):
    d = draw(rng, 800).assign(entry=rng.uniform(-0.3, 0.8, 800).clip(0))
    return sf.mtlr("Surv(entry, time, event) ~ x + null + group", d[d.entry < d.time])


def weighted(rng):
    return sf.mtlr(RIGHT, draw(rng, 1000), weights=rng.uniform(0.3, 3, 1000))


def clustered(rng):
    d = draw(rng, 500).assign(pair=np.arange(500))
    return sf.mtlr(
        RIGHT + " + cluster(pair)", pd.concat([d, d.assign(time=d.time * rng.uniform(0.9, 1.1, 500))])
    )


def few_clusters(rng):
    """A frailty, ``null`` and ``group`` are all shared within each of 12 sites."""
    site = np.arange(360) % 12
    d = draw(rng, 360).assign(site=site, null=rng.normal(size=12)[site], group=np.array([*"abc"])[site % 3])
    return sf.mtlr(RIGHT + " + cluster(site)", d.assign(time=d.time * rng.lognormal(0, 0.5, 12)[site]))


def many_columns(rng):
    d = draw(rng, 500)
    d[NOISE] = rng.normal(size=(500, len(NOISE)))
    return sf.mtlr(" + ".join([RIGHT, *NOISE]), d)


SCENARIOS = {
    "100 rows": lambda rng: plain(rng, 100),
    "300 rows": lambda rng: plain(rng, 300),
    "2,000 rows": lambda rng: plain(rng, 2000),
    "500 rows, none censored": lambda rng: plain(rng, 500, censoring=1e9),
    "500 rows, 80% censored": lambda rng: plain(rng, 500, censoring=0.27),
    "500 rows, times rounded": rounded,
    "500 rows, seen at four visits": visits,
    "500 rows, 16 columns": many_columns,
    "about 500 rows, late entry": late_entry,
    "1,000 rows, sampling weights": weighted,
    "500 clusters of two": clustered,
    "12 clusters of 30": few_clusters,
}


def rejections(replicates):
    """How often each null term is rejected at the 5% and 1% levels."""
    rows = {}
    for seed, (name, fit) in enumerate(progress(SCENARIOS.items(), "Scenarios", len(SCENARIOS))):
        rng = np.random.default_rng(seed)
        p = np.array([fit(rng).wald_test_terms().p[["null", "group"]] for _ in range(replicates)])
        if np.isnan(p).any():
            raise RuntimeError(f"{name}: a test was not computed.")
        rows[name] = [f"{share:.1%}" for level in (0.05, 0.01) for share in (p < level).mean(axis=0)]
    return pd.DataFrame(rows, ["null at 5%", "group at 5%", "null at 1%", "group at 1%"]).T


def power(replicates):
    """Rejections at 5%, beside Cox's Wald test, under proportional and under crossing hazards."""
    rng, rows = np.random.default_rng(100), {}
    for name, shape, scale in (("proportional hazards", 1.0, 0.7), ("crossing hazards", 1.4, 1.0)):
        p = []
        for _ in range(replicates):
            arm = rng.integers(2, size=300)
            time = rng.exponential(size=300) ** np.where(arm, 1 / shape, 1) * np.where(arm, scale, 1)
            leaves = rng.exponential(4, 300)
            d = {"time": np.minimum(time, leaves), "event": time < leaves, "arm": arm}
            p.append(
                [fit("Surv(time, event) ~ arm", d).wald_test_terms().p["arm"] for fit in (sf.mtlr, sf.coxph)]
            )
        rows[name] = [f"{share:.0%}" for share in (np.array(p) < 0.05).mean(axis=0)]
    return pd.DataFrame(rows, ["MTLR", "Cox"]).T


def standard_errors(replicates):
    """Mean standard error over the weights' true spread, and how often ±1.96 of them covers their mean."""
    rng, rows = np.random.default_rng(200), {}
    for C1 in (1.0, 0.01):
        fits = [
            sf.mtlr(RIGHT, draw(rng, 500), C1=C1, time_points=[0.2, 0.4, 0.7, 1, 1.5])
            for _ in range(replicates)
        ]
        params, bse = np.array([fit.params for fit in fits]), np.array([fit.bse for fit in fits])
        ratio = bse.mean(axis=0) / params.std(axis=0, ddof=1)
        covered = (np.abs(params - params.mean(axis=0)) < 1.96 * bse).mean(axis=0)
        rows[f"C1 = {C1:g}"] = (
            f"{ratio.min():.2f} to {ratio.max():.2f}",
            f"{covered.min():.1%} to {covered.max():.1%}",
        )
    return pd.DataFrame(rows, ["standard error / spread", "coverage"]).T


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for study in (rejections, power, standard_errors):
        print(Table.from_frame(study(count)).as_markdown(), end="\n\n", flush=True)
