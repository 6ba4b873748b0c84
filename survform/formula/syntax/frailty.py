"""Which of a formula's terms is a shared frailty, and where it may stand."""

from collections.abc import Collection, Sequence

from ...errors import FormulaError, UnsupportedError, listed
from .tree import Node


def is_frailty_call(node: Node) -> bool:
    """Whether this is ``frailty()``, or one of its forms such as ``frailty.gamma()``."""
    return node.kind == "call" and str(node.value).partition(".")[0] == "frailty"


def _is_random_intercept(node: Node) -> bool:
    return node.kind == "chain" and node.tags == ("|",) and node.args[0].text == "1"


def group_of(node: Node) -> Node:
    """The expression that gives a frailty term's groups."""
    if node.kind == "chain":
        return node.args[1]
    if not (given := [k for tag in ("x", "") for k, own in enumerate(node.tags) if own == tag]):
        raise FormulaError(f"{node.text} does not name the groups. Write frailty(centre).")
    return node.args[given[0]]


def frailty_in(nodes: Sequence[Node], used: Collection[int], crossed: Collection[int]) -> int | None:
    """The position of the frailty term among the ``used`` variables, if there is one."""
    found = []
    for k in (k for k, node in enumerate(nodes) if node.kind != "name" and k in used):
        nodes[k].refuse_within(is_frailty_call)
        if is_frailty_call(nodes[k]) or _is_random_intercept(nodes[k]):
            found.append(k)
    if len(found) > 1:
        raise UnsupportedError(
            f"A formula takes one frailty, but has {listed(nodes[k].text for k in found)}. Put the coarser "
            "grouping in strata(), or in ridge(factor(...))."
        )
    for k in found:
        if k in crossed:
            raise FormulaError(f"{nodes[k].text} cannot be part of an interaction. Add it as its own term.")
        if any(each.kind == "chain" and {"/", ":", "+", "*"} & set(each.tags) for each in _outer(nodes[k])):
            raise UnsupportedError(
                f"{nodes[k].text} reads as nested or crossed groups, which are not supported. For one effect "
                "in each combination, write interaction(a, b) as the group."
            )
    return found[0] if found else None


def _outer(node: Node) -> list[Node]:
    """The group of a random intercept, with and without its brackets."""
    found = [group_of(node)]
    while found[-1].kind == "group":
        found.append(found[-1].args[0])
    return found if node.kind == "chain" else []
