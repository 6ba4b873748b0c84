"""The Python code in the README and the manual, and what it prints and draws."""

import contextlib
import io
import re
import tempfile
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NEEDS_R = "# needs R"

_BLOCK = re.compile(r"^( *)```python\b.*\n((?:.*\n)*?)\1```", re.MULTILINE)
# Otherwise pandas fits its tables to the terminal that builds the site.
_DISPLAY = ("display.width", 110, "display.max_columns", 20, "display.precision", 3)


def blocks(page: Path) -> list[str]:
    """A page's Python blocks, each padded so that a traceback gives the page's own line numbers."""
    return [_code(found) for found in _BLOCK.finditer(page.read_text(encoding="utf-8"))]


def _code(found: re.Match[str]) -> str:
    return "\n" * found.string.count("\n", 0, found.start(2)) + textwrap.dedent(found[2])


def needs_r(block: str) -> bool:
    """Whether a block is left to the live checks."""
    return block.lstrip().startswith(NEEDS_R)


def run(page: Path, *, with_r: bool) -> None:
    """Run a page from top to bottom, in one namespace."""
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if with_r or not needs_r(block):
            exec(compile(block, str(page), "exec"), namespace)


def with_output(page: Path) -> tuple[str, dict[str, bytes]]:
    """A page with each block's printout and figures after it, and those figures by file name."""
    namespace, images = {"__name__": "__main__"}, {}

    def shown(found: re.Match[str]) -> str:
        if needs_r(code := _code(found)):
            return found[0]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, str(page), "exec"), namespace)
        text = printed.getvalue().rstrip()
        output = f"\n\n```{{.text .output .no-copy}}\n{text}\n```" if text else ""
        for number in plt.get_fignums():
            name = f"{page.stem}-{len(images) + 1}.png"
            plt.figure(number).savefig(image := io.BytesIO(), dpi=100, bbox_inches="tight")
            images[name] = image.getvalue()
            output += f"\n\n![The figure that the code above draws]({name})"
        plt.close("all")
        return found[0] + textwrap.indent(output, found[1])

    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pd.option_context(*_DISPLAY):
        return _BLOCK.sub(shown, text), images
