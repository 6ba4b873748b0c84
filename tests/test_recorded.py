"""Every validation case, against R's recorded answers."""

import pytest

from validation import harness, recordings
from validation.cases import cases, topics


def collected():
    for topic in topics():
        try:
            found = cases(topic)
        except Exception as error:  # It fails as one test, and leaves the other topics to run.
            yield pytest.param(topic, error, id=topic)
        else:
            yield from (pytest.param(topic, c, id=f"{topic}: {c.name}") for c in found if not c.files)


@pytest.mark.parametrize(("topic", "case"), list(collected()))
def test_agrees(topic, case):
    if isinstance(case, Exception):
        raise case
    answers, _ = recordings.recorded(topic, case)
    if problems := harness.problems(harness.differences(case, answers)):
        pytest.fail("\n".join(problems), pytrace=False)
