"""The outcomes of the checks, and the manual's page about them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tabulate import tabulate

from survform.r.quantities import Difference
from validation.cases import Case
from validation.tolerances import TOLERANCES

_SOURCES = {
    "live": "live",
    "recorded": "against recorded answers (an R package is absent)",
    "not run": "not run (they need --data)",
}


@dataclass(frozen=True)
class Outcome:
    """How one case went. ``source`` is "live", "recorded" or "not run"; ``size`` counts the values."""

    topic: str
    case: Case
    source: str
    problems: Sequence[str] = ()
    differences: Mapping[str, Difference] = field(default_factory=dict)
    size: int = 0
    versions: Mapping[str, str] = field(default_factory=dict)


def counts(outcomes: Sequence[Outcome]) -> str:
    """How many cases ran against what."""
    tally = Counter(outcome.source for outcome in outcomes)
    return ", ".join(f"{tally[source]} {words}" for source, words in _SOURCES.items() if tally[source])


def parity_report(outcomes: Sequence[Outcome]) -> str:
    """The Markdown page for a run in which every case agreed."""
    by_topic = defaultdict(list)
    for outcome in outcomes:
        by_topic[outcome.topic].append(outcome)
    topics = [
        [topic, counts(found), f"{sum(outcome.size for outcome in found):,}", _largest(found)]
        for topic, found in by_topic.items()
    ]
    versions = sorted({f"{name} {version}" for one in outcomes for name, version in one.versions.items()})
    limits = [[f"`{name}`", f"{a:g}", f"{b:g}", reason] for name, (a, b, reason) in TOLERANCES.items()]
    return f"""# Parity with R

Each case in `validation/cases/` is computed by survform and by R ({", ".join(versions)}).
Shapes, labels, missing places and every value are compared, and every case that ran agrees.
`validation/run check --report docs/reference/parity.md` writes this page.

{_table(topics, ["Topic", "Cases", "Values", "Largest difference, by tolerance"])}

## Tolerances

A number agrees when it is within *relative* × |R's| + *absolute* of R's. Differences above are relative,
unless *relative* is zero.

{_table(limits, ["Tolerance", "Relative", "Absolute", "Reason"])}
"""


def _largest(outcomes: Sequence[Outcome]) -> str:
    largest = defaultdict(float)
    for outcome in outcomes:
        for name, difference in outcome.differences.items():
            row = outcome.case.tolerances.get(name, outcome.case.tolerance)
            largest[row] = max(largest[row], difference.largest)
    return ", ".join(f"`{row}` {value:.1g}" for row, value in largest.items())


def _table(rows: Sequence[Sequence[str]], headers: Sequence[str]) -> str:
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)
