"""Compare survform with live R on random cases. The default is the quick slice that CI runs."""

import argparse
import importlib
import sys
import traceback
from collections import Counter
from collections.abc import Iterable

from tabulate import tabulate

from survform.r import bridge
from validation import harness, recordings
from validation.differential.trial import Outcome

#: Each family's module, and its cases in every 50.
SHARES = {"cox": 22, "survfit": 8, "survdiff": 4, "survreg": 8, "metrics": 4, "auc": 2, "mtlr": 2}
QUICK = 200
COLUMNS = {
    "cases": "Cases",
    "agree": "Agree",
    "documented": "Documented difference",
    "partly": "Partly compared",
    "refused": "Both refuse",
    "mismatch": "Mismatch",
    "recorded": "Against a recording",
}


def run(family: str, seeds: Iterable[int]) -> Counter:
    """Run a family's cases, print each mismatch, and count the outcomes."""
    module, tally = importlib.import_module(f"{__package__}.{family}"), Counter()
    for seed in seeds:
        trial = module.trial(seed)
        if family != "mtlr" or "MTLR" in bridge.versions(["MTLR"]):
            theirs = harness.r_answers(trial.case)
        else:
            theirs, tally["recorded"] = (
                recordings.recorded("differential", trial.case)[0],
                tally["recorded"] + 1,
            )
        try:
            outcome = trial.judge(theirs)
        except Exception:  # A crash is a mismatch like any other.
            outcome = Outcome([], {"crash": traceback.format_exc(limit=-2)}, [])
        tally.update(["cases", outcome.kind])
        tally.update(("difference", name) for name in outcome.met)
        if problems := outcome.problems:
            print(f"MISMATCH {family} --seed {seed}: {trial.name}")
            print(
                "".join(f"    {name}: {problem}\n" for name, problem in problems.items()), end="", flush=True
            )
    return tally


def record() -> None:
    """Record the quick slice of the one family whose R package may be absent."""
    from validation.differential import mtlr

    cases = [mtlr.trial(seed).case for seed in range(QUICK * SHARES["mtlr"] // 50)]
    versions = bridge.require(["survival", "MTLR"])
    entries = {case.name: recordings.entry(case, harness.r_answers(case), versions) for case in cases}
    recordings.write("differential", entries)


def report(tallies: dict[str, Counter]) -> str:
    """The counts, as Markdown."""
    rows = [[family, *(tally[kind] for kind in COLUMNS)] for family, tally in tallies.items()]
    rows.append(["all", *(sum(tally[kind] for tally in tallies.values()) for kind in COLUMNS)])
    header = ["Family", *COLUMNS.values()]
    met = [
        [family, key[1], count]
        for family, tally in tallies.items()
        for key, count in tally.most_common()
        if isinstance(key, tuple)
    ]
    return (
        f"{tabulate(rows, header, 'github')}\n\n{tabulate(met, ['Family', 'Difference', 'Cases'], 'github')}"
    )


def main() -> int:
    """Run the cases that the command line asks for, and give the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(SHARES), help=f"default: {' '.join(SHARES)}")
    parser.add_argument("--cases", type=int, default=QUICK, help="over all the families")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seed", type=int, nargs="+", help="run only these cases of each family")
    parser.add_argument("--record", action="store_true", help="record R's MTLR for the quick slice")
    arguments = parser.parse_args()
    bridge.require(["survival"])
    if arguments.record:
        record()
    tallies = {}
    for family in arguments.families:
        first, count = arguments.first, arguments.cases * SHARES[family] // 50
        tallies[family] = run(family, arguments.seed or range(first, first + count))
    total = sum(tallies.values(), Counter())
    print(f"{report(tallies)}\n\n{total['cases'] - total['mismatch']} passed, {total['mismatch']} failed")
    return int(total["mismatch"] > 0 or not total["cases"])


if __name__ == "__main__":
    sys.exit(main())
