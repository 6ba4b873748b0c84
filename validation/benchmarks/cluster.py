"""Fit data that is larger than the workers' memory: ``python -m validation.benchmarks.cluster``."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

import survform as sf
from validation.benchmarks.samples import formula

COLUMNS, PARTITION = 20, 200_000
TRUTH = np.linspace(-0.3, 0.3, COLUMNS)


def write(folder, rows):
    for seed in range(rows // PARTITION):
        part = sf.simulate.cox(PARTITION, coef=TRUTH, lam=1 / 1500, rho=1, cens_par=3650, seed=seed)
        part.assign(time=np.ceil(part["time"])).to_parquet(Path(folder) / f"{seed:04}.parquet")


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--memory", default="1.2GB", help="the cap on each of the two workers")
    options = parser.parse_args()
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as folder:
        write(folder, options.rows)
        print(
            f"{options.rows:,} rows, {options.rows * (COLUMNS + 2) * 8 / 1e9:.1f} GB; 2 workers of {options.memory}"
        )
        with LocalCluster(memory_limit=options.memory, **settings) as cluster, Client(cluster) as client:
            workers = set(client.nthreads())
            for model, settings in ((sf.coxph, {}), (sf.mtlr, {"nintervals": 20})):
                began = time.perf_counter()
                fit = model(formula(COLUMNS), dd.read_parquet(folder), **settings)
                print(
                    f"{model.__name__}: {time.perf_counter() - began:.0f} s, {fit._record.iterations} iterations, "
                    f"converged {fit.converged}, concordance {fit.concordance.estimate:.5f}"
                )
                if model is sf.coxph:
                    print(f"  largest error: {(abs(fit.params - TRUTH) / fit.bse).max():.1f} standard errors")
            print(
                f"Peak GB: client {peak_gigabytes():.2f}, workers {max(client.run(peak_gigabytes).values()):.2f}"
            )
            print(f"Workers restarted: {len(workers - set(client.nthreads()))}")


if __name__ == "__main__":
    main()
