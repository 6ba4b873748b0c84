"""Fits to Parquet files on two Dask workers: ``python -m validation.benchmarks.cluster``.

By default each is timed beside the same rows read and fitted in memory. ``--capped`` fits more than the workers hold.
"""

import argparse
import logging
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import survform as sf
from validation.benchmarks.samples import formula

COLUMNS, PARTITION = 20, 200_000
TRUTH = np.linspace(-0.3, 0.3, COLUMNS)
#: Each job's model, its column of times and its options.
JOBS = {
    "daily": (sf.coxph, "day", {}),
    "untied": (sf.coxph, "time", {}),
    "cluster": (sf.coxph, "time", {"cluster": "site"}),
    "mtlr": (sf.mtlr, "day", {"nintervals": 20}),
}


def write(folder, rows):
    """Untied times and the same in whole days. A site has 100 rows, which lie in any of the files."""
    for seed in range(rows // PARTITION):
        part = sf.simulate.cox(PARTITION, coef=TRUTH, lam=1 / 1500, rho=1, cens_par=3650, seed=seed)
        site = np.random.default_rng([seed, 1]).integers(0, rows // 100, PARTITION)
        part.assign(day=np.ceil(part["time"]), site=site).to_parquet(Path(folder) / f"{seed:04}.parquet")


@contextmanager
def two_workers(memory):
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(memory_limit=memory, silence_logs=logging.ERROR, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def timed(job, read, source):
    """The seconds to read the job's columns, fit and print the summary; and the fit."""
    model, times, options = JOBS[job]
    columns = [*(f"x{j + 1}" for j in range(COLUMNS)), times, "event", *(["site"] * ("cluster" in options))]
    began = time.perf_counter()
    fit = model(formula(COLUMNS, response=f"{times}, event"), read(source, columns=columns), **options)
    str(fit.summary())
    return time.perf_counter() - began, fit


def compare(folder, jobs, repeats):
    with two_workers("auto"):
        for job in jobs:
            for read in (pd.read_parquet, dd.read_parquet):  # So that no import is timed.
                timed(job, read, sorted(Path(folder).iterdir())[:2])
            seconds = []
            for _ in range(repeats):
                (alone, expected), (shared, fit) = (
                    timed(job, r, folder) for r in (pd.read_parquet, dd.read_parquet)
                )
                seconds.append((alone, shared))
            alone, shared = np.median(seconds, axis=0)
            print(
                f"{job}: Dask {shared:.1f} s, in memory {alone:.1f} s, ratio {shared / alone:.2f}; "
                f"same summary {str(fit.summary()) == str(expected.summary())}",
                flush=True,
            )


def peak_gigabytes():
    """Read from /proc, as a worker's ``getrusage`` starts at the peak of the client that launched it."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def capped(folder, jobs, memory):
    for job in jobs:
        with two_workers(memory) as client:
            workers = set(client.nthreads())
            seconds, fit = timed(job, dd.read_parquet, folder)
            print(
                f"{job}: {seconds:.0f} s, {fit._record.iterations} iterations, converged {fit.converged}, "
                f"concordance {fit.concordance.estimate:.5f}"
            )
            if job != "mtlr":
                print(f"  largest error: {(abs(fit.params - TRUTH) / fit.bse).max():.1f} standard errors")
            print(
                f"  peak GB: client so far {peak_gigabytes():.2f}, "
                f"workers {max(client.run(peak_gigabytes).values()):.2f}; "
                f"workers restarted: {len(workers - set(client.nthreads()))}",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capped", action="store_true", help="fit 20,000,000 rows under the cap")
    parser.add_argument("--memory", default="1.2GB", help="the cap on each of the two workers")
    parser.add_argument("--rows", type=int, help="in place of 3,000,000 or 20,000,000")
    parser.add_argument("--jobs", nargs="+", choices=JOBS)
    parser.add_argument("--repeats", type=int, default=3, help="of each comparison, whose medians are given")
    options = parser.parse_args()
    rows = options.rows or (20_000_000 if options.capped else 3_000_000)
    with tempfile.TemporaryDirectory() as folder:
        write(folder, rows)
        print(f"{rows:,} rows, {rows * (COLUMNS + 2) * 8 / 1e9:.1f} GB", flush=True)
        if options.capped:
            capped(folder, options.jobs or ["daily", "mtlr", "untied"], options.memory)
        else:
            compare(folder, options.jobs or ["daily", "untied", "cluster"], options.repeats)


if __name__ == "__main__":
    main()
