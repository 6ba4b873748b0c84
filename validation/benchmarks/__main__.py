"""Print the table of the manual's performance page; each contender's own figures go to standard error."""

import argparse
import importlib
import pkgutil
import secrets
import sys

import numpy as np

from validation import benchmarks
from validation.benchmarks.contenders import SLOW, Timing, isolated

#: How often we and the fastest peer take turns, unless it is SLOW: other work on a host comes in bursts.
TURNS = 3


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def memory(megabytes):
    return "" if np.isnan(megabytes) else f"{megabytes:.0f}"


def lines(row, options):
    """A line for each of our interfaces, against the fastest peer with the same answer."""
    data, timings = row.data(options.seed), {}
    peers = {name: peer for name, peer in row.peers.items() if name not in options.without}
    for name, contender in {**row.ours, **peers}.items():
        found = isolated(contender, data, options.rscript, options.patience)
        if isinstance(found, Timing):
            reference = next(iter(timings.values()), found).answer
            same = found.answer.shape == reference.shape
            if same and np.abs(found.answer - reference).max() <= row.tolerance * np.abs(reference).max():
                timings[name] = found
            note = "" if name in timings else f", another answer than {reference[:4]}"
            found = f"{duration(found.seconds)}, {memory(found.megabytes)} MB, {found.answer[:4]}{note}"
        print(f"{row.name}: {name}: {found}", file=sys.stderr)
        if name in row.ours and name not in timings:
            raise SystemExit(f"{row.name}: {name} gave no right answer.")
    best = min(timings.keys() & peers, key=lambda name: timings[name].seconds, default=None)
    if best is None or timings[best].seconds < SLOW:
        for name in [*row.ours, *filter(None, [best])] * (TURNS - 1):
            again = isolated((row.ours | peers)[name], data, options.rscript, options.patience)
            timings[name] = min(timings[name], again, key=lambda timing: timing.seconds)
    for position, name in enumerate(row.ours):
        ours = timings[name]
        cells = [
            f"… through `{name}`" if position else row.name,
            duration(ours.seconds),
            memory(ours.megabytes),
        ]
        if best is None:
            yield [*cells, "none ran", "", "", ""]
            continue
        peer, ratio = timings[best], timings[best].seconds / ours.seconds
        shown = f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}×"
        yield [*cells, best, duration(peer.seconds), memory(peer.megabytes), shown]


def rows(topics):
    """The ``ROWS`` of these modules, or of all."""
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]
    for name in topics or sorted(modules, key=lambda name: name != "fits"):
        yield from getattr(importlib.import_module(f"{benchmarks.__name__}.{name}"), "ROWS", [])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the rows whose name contains one of these")
    parser.add_argument("--topic", action="append", help="run only this module's rows")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default a fresh one")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument(
        "--patience", type=float, default=120, help="seconds after which a contender is stopped"
    )
    parser.add_argument("--without", action="append", default=[], help="leave out this peer")
    options = parser.parse_args()
    print(f"Seed {options.seed}.\n")
    print("| Work | Ours | MB | Fastest peer | Its time | MB | Ratio |\n|---|--:|--:|---|--:|--:|--:|")
    for row in rows(options.topic):
        if not options.names or any(name in row.name for name in options.names):
            for cells in lines(row, options):
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
