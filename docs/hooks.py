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


class RuntimeHelp(griffe.Extension):
    """Show the help that exists only once survform is imported, and that a reader of the source would miss."""

    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        """Show the shared options, which decorators add to a docstring."""
        if func.docstring and any(each.callable_path.startswith("survform.") for each in func.decorators):
            func.docstring.value = inspect.getdoc(griffe.dynamic_import(func.path))

    def on_attribute(self, *, attr: griffe.Attribute, **_: object) -> None:
        """Show a function that a class takes as a method, as in ``evaluate = evaluate``."""
        if (
            attr.parent.is_class
            and "class-attribute" in attr.labels
            and isinstance(attr.value, griffe.ExprName)
        ):
            value = getattr(griffe.dynamic_import(attr.parent.path), attr.name, None)
            if inspect.isfunction(value):
                target = f"{value.__module__}.{value.__name__}"
                attr.parent.set_member(attr.name, griffe.Alias(attr.name, target, parent=attr.parent))

    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        """Give a method without a docstring that of the method that it overrides, as `help` does."""
        for base in cls.mro():
            for name in cls.members.keys() & base.members.keys():
                if not cls.members[name].has_docstring:
                    cls.members[name].docstring = base.members[name].docstring
