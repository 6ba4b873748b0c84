"""Every phrase in the R-to-survform table runs, and every public name is in the API reference."""

import importlib
import re

import matplotlib.pyplot as plt
import pytest

import survform as sf
from validation import manual

REFERENCE = manual.ROOT / "docs" / "reference"


def test_every_phrase_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = REFERENCE / "phrases.md", {}
    exec(manual.blocks(page)[0], names)
    text = page.read_text(encoding="utf-8")
    phrases = re.findall(r"^\| `.*` \| `(.*)` \|$", text, re.MULTILINE)
    assert len(phrases) == text.count("\n| `") > 0
    for phrase in phrases:
        eval(phrase, names)
    plt.close("all")


@pytest.mark.parametrize(
    "module", ["", ".datasets", ".metrics", ".plots", ".reshape", ".simulate", ".sklearn"]
)
def test_the_api_reference_has_every_public_name(module):
    entries = re.findall(r"^::: (\S+)$", (REFERENCE / "api.md").read_text(encoding="utf-8"), re.MULTILINE)
    names = set(importlib.import_module(sf.__name__ + module).__all__)
    assert (module and f"survform{module}" in entries) or names <= {entry.split(".")[-1] for entry in entries}
