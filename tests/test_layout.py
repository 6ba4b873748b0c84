"""The shape of the source, which import-linter's layers do not hold."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("survform/**/*.py")
}
NODES = {name: list(ast.walk(ast.parse(path.read_text(encoding="utf-8")))) for name, path in FILES.items()}


def imported(name):
    """The files that one imports, inside functions and for type checking too."""
    for node in NODES[name]:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
            for alias in node.names:
                tried = (f"{base}.{alias.name}", f"{base}.{alias.name}.__init__", base, f"{base}.__init__")
                yield next(each for each in tried if each in FILES)


def test_no_imports_go_in_a_circle():
    assert len(list(TopologicalSorter({name: set(imported(name)) for name in FILES}).static_order())) == len(
        FILES
    )


def test_no_two_classes_share_a_name():
    names = Counter(node.name for nodes in NODES.values() for node in nodes if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1]
