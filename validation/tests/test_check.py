"""The live check fails when it should, and says what it ran against."""

import pytest

from survform.r import bridge
from validation import check, harness, recordings
from validation.cases import Case


def run(monkeypatch, capsys, *cases, arguments=()):
    monkeypatch.setattr(check, "cases", lambda topic: cases)
    status = check.main(["trial", *arguments])
    return status, capsys.readouterr().out


def case(answer, **options):
    return Case("root", {"x": 2}, "list(root = sqrt(x))", lambda x: {"root": answer}, **options)


@pytest.mark.parametrize(("answer", "status"), [(2**0.5, 0), (1.41421, 1)])
def test_the_report_is_written_only_when_all_agree(monkeypatch, capsys, tmp_path, answer, status):
    page = tmp_path / "parity.md"
    assert run(monkeypatch, capsys, case(answer), arguments=["--report", str(page)])[0] == status
    assert page.exists() == (status == 0)


def test_only_the_named_packages_may_be_absent(monkeypatch, capsys):
    status, output = run(monkeypatch, capsys, case(2**0.5, packages=("absent",)))
    assert status == 1
    assert "install.packages" in output


def test_without_mtlr_the_recording_is_used_and_named(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(recordings, "FOLDER", tmp_path)
    recordings.write("trial", {"root": recordings.entry(case(0), harness.r_answers(case(0)), {})})
    monkeypatch.setattr(bridge, "versions", lambda names: {"survival": "3"})
    status, output = run(monkeypatch, capsys, case(2**0.5, packages=("MTLR",)))
    assert (status, "1 against recorded answers" in output) == (0, True)
    assert run(monkeypatch, capsys, case(1.5, packages=("MTLR",)))[0] == 1


def test_a_run_of_nothing_fails(monkeypatch, capsys):
    status, output = run(monkeypatch, capsys, case(2**0.5, files={"d": "d.csv"}))
    assert (status, "need --data" in output) == (1, True)
