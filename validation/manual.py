"""The Python code in the README and the manual."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NEEDS_R = "# needs R"

_BLOCK = re.compile(r"^( *)```python\b.*\n((?:.*\n)*?)\1```", re.MULTILINE)


def blocks(page: Path) -> list[str]:
    """A page's Python blocks, each padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    return ["\n" * text.count("\n", 0, m.start(2)) + textwrap.dedent(m[2]) for m in _BLOCK.finditer(text)]


def needs_r(block: str) -> bool:
    """Whether a block is left to the live checks."""
    return block.lstrip().startswith(NEEDS_R)


def run(page: Path, *, with_r: bool) -> None:
    """Run a page from top to bottom, in one namespace."""
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if with_r or not needs_r(block):
            exec(compile(block, str(page), "exec"), namespace)
