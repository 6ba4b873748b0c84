"""Print a parsed formula as R source."""

from ...errors import UnsupportedError
from .plan import FormulaPlan
from .tree import Node, chain_node, name_node


def r_text(plan: FormulaPlan, engine: str) -> tuple[str, list[str]]:
    """The formula with ``.`` written out and every name and string quoted and escaped, and the names in it."""
    if engine != "r":
        source = "a ready-made matrix" if engine == "matrix" else f"engine={engine!r}"
        raise UnsupportedError(
            f'A fit from {source} has no R formula. Fit it from a formula with engine="r".'
        )
    sides = [side for side in (plan.response, _without_dot(plan.right, plan.dot)) if side is not None]
    names = dict.fromkeys(name for side in sides for name in side.names())
    return f"{plan.response.text if plan.response else ''} ~ {sides[-1].text}".lstrip(), list(names)


def _without_dot(node: Node, dot: tuple[str, ...]) -> Node:
    if node.kind == "name" and node.value == ".":
        members = [name_node(name) for name in dot] or [Node("literal", "1", 1.0)]
        inner = chain_node(members, ["+"] * (len(members) - 1))
        return Node("group", f"({inner.text})", None, (inner,))
    if node.kind in ("name", "literal", "call"):
        return node
    args = [_without_dot(arg, dot) for arg in node.args]
    if node.kind == "chain":
        return chain_node(args, list(node.tags))
    text = f"({args[0].text})" if node.kind == "group" else f"{node.value}{args[0].text}"
    return Node(node.kind, text, node.value, tuple(args))
