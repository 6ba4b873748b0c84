"""Record R's answers in tests/recorded/, so that the tests need no R."""

import sys
from pathlib import Path
from typing import Any

from survform.r import bridge
from validation import harness, recordings
from validation.cases import Case, cases


def record(topic: str, folder: Path | None) -> None:
    """Record one topic."""
    entries = {case.name: _entry(topic, case, folder) for case in cases(topic)}
    path = recordings.write(topic, {name: entry for name, entry in entries.items() if entry})
    print(f"{topic}: {len(recordings.read(topic))} cases, {path.stat().st_size / 1000:.0f} KB")


def _entry(topic: str, case: Case, folder: Path | None) -> dict[str, Any] | None:
    versions = bridge.versions(harness.packages(case))
    lacking = [name for name in harness.packages(case) if name not in versions]
    if case.files and folder is None:
        lacking.append("--data")
    if lacking:
        print(f"{topic}: {case.name}: not recorded anew, for lack of {' and '.join(lacking)}")
        return recordings.read(topic).get(case.name)
    try:
        return recordings.entry(case, harness.r_answers(case, folder), versions)
    except bridge.RError as error:
        sys.exit(f"{topic}: {case.name}: {error}")


if __name__ == "__main__":
    arguments = harness.topic_parser(__doc__).parse_args()
    for name in arguments.topics:
        record(name, arguments.data)
