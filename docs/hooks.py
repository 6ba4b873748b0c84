"""What MkDocs does to each page's HTML."""

import html
import re

from latex2mathml.converter import convert

_MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
_ROLE = re.compile(r":(?:func|class|meth|attr|mod):(?=<code)")


def on_page_content(content: str, **_: object) -> str:
    """Turn maths into MathML, which needs no script or font from elsewhere, and drop docstrings' reST roles."""
    return _MATHS.sub(_mathml, _ROLE.sub("", content))


def _mathml(found: re.Match[str]) -> str:
    return convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline")
