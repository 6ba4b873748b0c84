"""What MkDocs adds to the pages: the examples' output, the shared options' help, and MathML."""

import html
import inspect
import re
import sys
from pathlib import Path, PurePosixPath

import griffe
import matplotlib
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
_ROLE = re.compile(r":(?:func|class|meth|attr|mod):(?=<code)")


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Run each page's examples, and put what they print and draw after them."""
    matplotlib.use("agg")
    # MkDocs restores sys.path after it imports a hook, and `validation` is not installed.
    sys.path.insert(0, str(Path(config.config_file_path).parent))
    from validation import manual

    for page in files.documentation_pages():
        page.content_string, images = manual.with_output(Path(config.docs_dir, page.src_uri))
        for name, image in images.items():
            files.append(
                File.generated(config, str(PurePosixPath(page.src_uri).with_name(name)), content=image)
            )


def on_page_content(content: str, **_: object) -> str:
    """Turn maths into MathML, which needs no script or font from elsewhere, and drop docstrings' reST roles."""
    return _MATHS.sub(_mathml, _ROLE.sub("", content))


def _mathml(found: re.Match[str]) -> str:
    return convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline")


class SharedOptions(griffe.Extension):
    """Show the help on shared options, which survform's decorators add on import and the source does not hold."""

    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        if func.docstring and any(each.callable_path.startswith("survform.") for each in func.decorators):
            func.docstring.value = inspect.getdoc(griffe.dynamic_import(func.path))
