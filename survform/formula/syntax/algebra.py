"""R's algebra of model terms. A term is a set of variables, held as the bits of an integer."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from ...errors import FormulaError
from .limits import MAX_TERM_PRODUCTS, MAX_TERM_VARIABLES, MAX_TERMS, check_limit
from .tree import Node, name_node

_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%")
Terms = dict[int, None]


class Expansion:
    """The right side of a formula, multiplied out."""

    def __init__(self, right: Node, dot: Sequence[str]) -> None:
        #: In order of first appearance, with those that were later removed.
        self.variables: list[Node] = []
        self.intercept = True
        self._bits: dict[str, int] = {}
        self._dot = dot
        self._products = 0
        terms = sorted(self._expand(right, True), key=int.bit_count)
        check_limit(sum(map(int.bit_count, terms)), MAX_TERM_VARIABLES, "variables over all terms")
        #: Positions in ``variables``; main effects come first, then pairs, and so on.
        self.terms = [_members(term) for term in terms]

    def _expand(self, node: Node, adding: bool) -> Terms:
        if node.kind == "group" or (node.kind == "unary" and node.value == "+"):
            return self._expand(node.args[0], adding)
        if node.kind == "unary" and node.value == "-":
            self._expand(node.args[0], not adding)
            return {}
        if node.kind == "literal":
            if node.value not in (0, 1):
                raise FormulaError(
                    f"{node.text} is not a term. Put arithmetic inside I(), and a column name in backticks."
                )
            self.intercept = adding == (node.value == 1)
            return {}
        if node.kind == "name" and node.value == ".":
            self._spend(len(self._dot), len(self._dot))
            return {self._bit(name_node(name, (".",))): None for name in self._dot}
        if node.kind != "chain" or node.tags[0] not in _OPERATORS or {"%%", "%/%"} & set(node.tags):
            return {self._bit(node): None}
        terms = self._expand(node.args[0], adding)
        for operator, arg in zip(node.tags, node.args[1:], strict=True):
            if operator == "^":
                terms = self._power(terms, arg)
            else:
                terms = self._combine(operator, terms, self._expand(arg, adding != (operator == "-")))
            check_limit(len(terms), MAX_TERMS, "terms")
        return terms

    def _bit(self, node: Node) -> int:
        if node.text not in self._bits:
            check_limit(len(self.variables) + 1, MAX_TERMS, "variables")
            self._bits[node.text] = 1 << len(self.variables)
            self.variables.append(node)
        return self._bits[node.text]

    def _combine(self, operator: str, left: Terms, right: Terms) -> Terms:
        if operator == "+":
            left.update(right)
        elif operator == "-":
            for term in right:
                left.pop(term, None)
        elif operator == ":":
            return self._cross(left, right)
        elif operator == "%in%":
            return self._cross(left, {reduce(or_, right, 0): None})
        elif left:
            inner = self._cross(left, right) if operator == "*" else self._cross([reduce(or_, left)], right)
            return left | right | inner if operator == "*" else left | inner
        return left

    def _cross(self, left: Iterable[int], right: Terms) -> Terms:
        crossed: Terms = {}
        for first in left:
            crossed.update(dict.fromkeys(first | second for second in right))
            self._spend(len(right) + 1, len(crossed))
        return crossed

    def _power(self, base: Terms, exponent: Node) -> Terms:
        power = exponent.value
        if not (exponent.kind == "literal" and isinstance(power, float) and power >= 1 and power % 1 == 0):
            raise FormulaError(
                f"The power {exponent.text} must be a whole number from 1 up. For arithmetic write I(x^2)."
            )
        terms = base
        for _ in range(min(int(power) - 1, len(base))):
            terms = self._cross(base, terms)
        return terms

    def _spend(self, products: int, terms: int) -> None:
        self._products += products * (1 + len(self.variables) // 500)  # Wider sets cost more to join.
        check_limit(terms, MAX_TERMS, "terms")
        check_limit(self._products, MAX_TERM_PRODUCTS, "products of terms")


def _members(term: int) -> tuple[int, ...]:
    members = []
    while term:
        lowest = term & -term
        members.append(lowest.bit_length() - 1)
        term ^= lowest
    return tuple(members)


def takes_contrasts(terms: Sequence[tuple[int, ...]]) -> list[tuple[bool, ...]]:
    """For each variable of each term: whether the rest of the term is empty or inside an earlier term."""
    holders: dict[int, int] = {}  # For each variable, the earlier terms that hold it, as bits.
    flags = []
    for position, term in enumerate(terms):
        before, after = [-1], [-1]
        for first, last in zip(term, reversed(term), strict=True):
            before.append(before[-1] & holders.get(first, 0))
            after.append(after[-1] & holders.get(last, 0))
        flags.append(tuple(bool(before[k] & after[len(term) - 1 - k]) for k in range(len(term))))
        for variable in term:
            holders[variable] = holders.get(variable, 0) | 1 << position
    return flags
