"""Every example in the README and the manual runs, without a warning."""

import runpy
import sys

import matplotlib.pyplot as plt
import pytest

from validation import manual


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def name(path):
    return path.relative_to(manual.ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in manual.PAGES if manual.blocks(page)], ids=name)
def test_page(page):
    manual.run(page, with_r=False)


@pytest.mark.parametrize("script", sorted(manual.ROOT.glob("docs/examples/*.py")), ids=name)
def test_example(script, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")


def test_a_broken_block_fails_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 0\n```\n\n- item\n\n    ```python\n    1 / x\n    ```\n")
    with pytest.raises(ZeroDivisionError) as caught:
        manual.run(page, with_r=False)
    assert caught.traceback[-1].lineno + 1 == 8
