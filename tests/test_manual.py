"""Every example in the README and the manual runs, without a warning."""

import runpy
import subprocess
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


def test_the_readme_shows_what_its_code_prints(capsys):
    readme = manual.ROOT / "README.md"
    manual.run(readme, with_r=False)
    assert f"```text\n{capsys.readouterr().out}```" in readme.read_text(encoding="utf-8")


def test_the_quickstart_runs_without_tensorflow():
    script = manual.ROOT / "docs" / "examples" / "quickstart.py"
    code = "import runpy, sys; sys.modules['tensorflow'] = None; runpy.run_path(sys.argv[1])"
    printed = subprocess.check_output([sys.executable, "-c", code, script], cwd=manual.ROOT, text=True)
    assert "The network is left out" in printed
    assert "MTLR - Cox" in printed


def test_the_quickstart_network_beats_cox_on_held_out_rows():
    pytest.importorskip("tensorflow")
    scores = runpy.run_path(str(manual.ROOT / "docs" / "examples" / "quickstart.py"))["scores"]
    assert scores.loc[("N-MTLR - Cox", "concordance"), "lower"] > 0
    assert scores.loc[("N-MTLR - Cox", "integrated_brier"), "upper"] < 0


def test_output_and_figures_follow_their_block(tmp_path):
    first = "```python\nimport matplotlib.pyplot as plt\nx = 6\n```"
    second = "```python\nprint(7 * x)\nplt.plot([0, x])\n```"
    in_r = "```python\n# needs R\nprint(undefined)\n```"
    page = tmp_path / "page.md"
    page.write_text(f"{first}\n\n{second}\n\n{in_r}\n")
    text, images = manual.with_output(page)
    output = "```{.text .output .no-copy}\n42\n```\n\n![The figure that the code above draws](page-1.png)"
    assert text == f"{first}\n\n{second}\n\n{output}\n\n{in_r}\n"
    assert list(images) == ["page-1.png"]
    assert images["page-1.png"].startswith(b"\x89PNG")


def test_a_broken_block_fails_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 0\n```\n\n- item\n\n    ```python\n    1 / x\n    ```\n")
    with pytest.raises(ZeroDivisionError) as caught:
        manual.run(page, with_r=False)
    assert caught.traceback[-1].lineno + 1 == 8
