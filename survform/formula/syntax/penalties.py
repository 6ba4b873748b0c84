"""Which of a formula's calls carry a penalty, and where they may stand."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...errors import FormulaError
from .tree import Node, name_node

#: A model that honours one of these lists it in ``_supports``.
PENALTIES = ("ridge", "pspline")


def is_penalised(node: Node) -> bool:
    """Whether this is the call of a penalised term. Its columns' names do not begin with its own text."""
    if node.kind != "call" or node.value not in PENALTIES:
        return False
    options = zip(node.tags, node.args, strict=True)
    return not any(tag and "penalty".startswith(tag) and arg.text in ("FALSE", "F") for tag, arg in options)


def with_dot_in_ridge(node: Node, dot: Sequence[str], named: Collection[str]) -> Node:
    """The formula's right side with a ``ridge(.)`` given the columns that are not ``named``. Its text stays."""
    if node.kind != "call" and node.args:
        return replace(node, args=tuple(with_dot_in_ridge(arg, dot, named) for arg in node.args))
    if not node.calls("ridge") or "." not in (texts := [arg.text for arg in node.args]):
        return node
    k, columns = texts.index("."), tuple(name_node(name, (".",)) for name in dot if name not in named)
    tags = (*node.tags[:k], *[""] * len(columns), *node.tags[k + 1 :])
    return replace(node, args=(*node.args[:k], *columns, *node.args[k + 1 :]), tags=tags)


def penalties_in(nodes: Sequence[Node], used: Collection[int], crossed: Collection[int]) -> tuple[str, ...]:
    """The kinds of penalty among the ``used`` variables. One that would be lost on the way is refused."""
    kinds: dict[str, None] = {}
    for k in (k for k, node in enumerate(nodes) if node.args and k in used):
        nodes[k].refuse_within(is_penalised)
        if is_penalised(nodes[k]):
            if k in crossed:
                raise FormulaError(
                    f"{nodes[k].text} is penalised, so it cannot be part of an interaction. Make a column for "
                    "each group, as in pspline(ifelse(sex == 1, age, 60)), or use ns()."
                )
            kinds[str(nodes[k].value)] = None
    return tuple(kinds)
