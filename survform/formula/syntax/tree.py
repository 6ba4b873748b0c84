"""The nodes of a parsed formula. Each knows its text as R prints it, which names the coefficients."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from ...errors import FormulaError

_SYNTACTIC = re.compile(r"([^\W\d_]|\.(?!\d))[\w.]*")
_RESERVED = re.compile(
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_[a-z]+_)?|\.\.(\.|\d+)"
)
_FRAMED = re.compile(r"([\w.]+)[$\[]")
_UNSPACED = ("/", "^", ":", "%%", "%/%")
_ESCAPES = {code: f"\\{code:03o}" for code in range(32)}
_ESCAPES |= str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"})


@dataclass(eq=False, slots=True)
class Node:
    """One piece of an expression. It is never changed; freezing it would slow a dot over many columns."""

    #: A chain is a run of operators of one precedence, kept flat so that a long sum does not nest.
    kind: Literal["name", "literal", "call", "unary", "chain", "group"]
    #: R source for the piece, with every name and string quoted and escaped.
    text: str
    #: The name, the constant, the function's name or the unary operator.
    value: str | int | float | bool | None = None
    args: tuple["Node", ...] = ()
    #: A call's argument names ("" if positional), or a chain's operators; (".",) for a name that a dot stood for.
    tags: tuple[str, ...] = ()

    def walk(self) -> Iterator["Node"]:
        """This node and all below it."""
        yield self
        for arg in self.args:
            yield from arg.walk()

    def refuse_within(self, is_term: Callable[["Node"], bool]) -> None:
        """Refuse a call below this node that has a meaning only as a term of the formula."""
        if inner := next((each for arg in self.args for each in arg.walk() if is_term(each)), None):
            raise FormulaError(f"{inner.text} must be a term of its own, but is inside {self.text}.")

    def names(self) -> list[str]:
        """The names that the expression reads, in order."""
        if self.kind == "name":
            return [str(self.value)]
        return list(dict.fromkeys(str(node.value) for node in self.walk() if node.kind == "name"))

    def calls(self, function: str) -> bool:
        """Whether this node is a call of ``function``."""
        return self.kind == "call" and self.value == function


def name_node(name: str, tags: tuple[str, ...] = ()) -> Node:
    return Node("name", quote_name(name), name, (), tags)


def call_node(function: str, args: tuple[Node, ...], tags: tuple[str, ...], package: str = "") -> Node:
    listing = ", ".join(
        f"{quote_name(tag)} = {arg.text}" if tag else arg.text for tag, arg in zip(tags, args, strict=True)
    )
    prefix = f"{package}::" if package else ""
    return Node("call", f"{prefix}{quote_name(function)}({listing})", function, args, tags)


def chain_node(args: list[Node], operators: list[str]) -> Node:
    pieces = [args[0].text]
    for operator, arg in zip(operators, args[1:], strict=True):
        pieces += [operator if operator in _UNSPACED else f" {operator} ", arg.text]
    return Node("chain", "".join(pieces), None, tuple(args), tuple(operators))


def frame_of(node: Node) -> str | None:
    """The ``d`` of a column written ``d$x``, ``d[["x"]]`` or ``d[, "x"]``, or of ``nrow(d)``."""
    if node.calls("nrow") and not node.args:
        return node.text.partition("(")[2][:-1]
    found = _FRAMED.match(node.text) if node.kind == "name" else None
    return found and found[1]


def without_dot(node: Node, dot: tuple[str, ...]) -> Node:
    """The expression with the columns ``dot`` in place of each ``.``."""
    if node.kind == "name" and node.value == ".":
        members = [name_node(name) for name in dot] or [Node("literal", "1", 1.0)]
        inner = chain_node(members, ["+"] * (len(members) - 1))
        return Node("group", f"({inner.text})", None, (inner,))
    if node.kind in ("name", "literal", "call"):
        return node
    args = [without_dot(arg, dot) for arg in node.args]
    if node.kind == "chain":
        return chain_node(args, list(node.tags))
    text = f"({args[0].text})" if node.kind == "group" else f"{node.value}{args[0].text}"
    return Node(node.kind, text, node.value, tuple(args))


def quote_name(name: str) -> str:
    """A name as R source: in backticks unless it is syntactic."""
    return name if _SYNTACTIC.fullmatch(name) and not _RESERVED.fullmatch(name) else quote(name, "`")


def quote(text: str, mark: str = '"') -> str:
    """Text between quotation marks, with nothing in it that could end them."""
    return mark + text.translate(_ESCAPES).replace(mark, f"\\{mark}") + mark


def number_text(number: float) -> str:
    """A number as R prints it: 15 digits, in fixed notation unless scientific is shorter.

    >>> [number_text(x) for x in (2.0, 0.1 + 0.2, 100000.0, 123456.0, 0.0001)]
    ['2', '0.3', '1e+05', '123456', '1e-04']
    """
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Inf" if number > 0 else "-Inf"
    digits, exponent = f"{number + 0.0:.14e}".split("e")
    digits = digits.rstrip("0").rstrip(".")
    decimals = max(len(digits.partition(".")[2]) - int(exponent), 0)
    return min(f"{number + 0.0:.{decimals}f}", f"{digits}e{exponent}", key=len)
