"""Compare every case with live R. Without R this fails."""

import sys
import traceback
from pathlib import Path

from survform.r import bridge
from validation import harness, recordings
from validation.cases import Case, cases
from validation.report import Outcome, counts, parity_report

# CRAN packages that conda-forge does not build for this R. Any other missing package is a failure.
RECORDED_IF_ABSENT = {"MTLR", "msm"}


def check(topic: str, case: Case, folder: Path | None) -> Outcome:
    """Run one case against R, or against its recording if it needs a package that may be absent."""
    if case.files and folder is None:
        return Outcome(topic, case, "not run")
    absent = set(case.packages) - set(bridge.versions(harness.packages(case)))
    source = "recorded" if absent and absent <= RECORDED_IF_ABSENT else "live"
    try:
        if source == "recorded":
            answers, versions = recordings.recorded(topic, case)
        else:
            versions = bridge.require(harness.packages(case))
            answers = harness.r_answers(case, folder)
        found = harness.differences(case, answers, folder)
    except Exception:  # One broken case must not hide the outcome of the others.
        return Outcome(topic, case, source, problems=[traceback.format_exc(limit=-4)])
    size = sum(answer.values.size for answer in answers.values())
    return Outcome(topic, case, source, harness.problems(found), found, size, versions)


def main(argv: list[str] | None = None) -> int:
    """Check the topics named on the command line, and give the exit status."""
    parser = harness.topic_parser(__doc__)
    parser.add_argument("-k", default="", metavar="TEXT", help="only the cases whose name holds this text")
    parser.add_argument("--report", type=Path, help="write the parity report here, if every case agrees")
    arguments = parser.parse_args(argv)
    print(", ".join(f"{name} {version}" for name, version in bridge.require(["survival"]).items()))
    outcomes, broken = [], 0
    for topic in arguments.topics:
        try:
            chosen = [case for case in cases(topic) if arguments.k in case.name]
        except Exception:
            print(f"FAILED {topic} cannot be imported\n{traceback.format_exc(limit=-4)}")
            broken += 1
            continue
        found = [check(topic, case, arguments.data) for case in chosen]
        for outcome in found:
            for problem in outcome.problems:
                print(f"FAILED {topic}: {outcome.case.name}: {problem}")
        print(f"{topic}: {counts(found)}", flush=True)
        outcomes += found
    ran = [outcome for outcome in outcomes if outcome.source != "not run"]
    passed = sum(not outcome.problems for outcome in ran)
    failed = len(ran) - passed + broken
    print(f"{passed} passed, {failed} failed, {len(outcomes) - len(ran)} skipped")
    if failed or not passed:
        return 1
    if arguments.report:
        arguments.report.write_text(parity_report(outcomes), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
