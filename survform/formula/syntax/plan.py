"""What a formula asks for, before any data is read."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import pandas as pd

from ...errors import FormulaError, UnsupportedError, check_choice
from .algebra import Expansion, takes_contrasts
from .frailty import frailty_in
from .limits import MAX_CHARACTERS, check_limit
from .parser import SPECIALS, parse_formula
from .penalties import penalties_in, with_dot_in_ridge
from .transitions import is_list, read_list
from .tree import Node, frame_of

_PYTHON_PIECE = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|[^"'`]""", re.DOTALL)
_SPECIAL_CALL = re.compile(rf"(?<![\w.])(\w+::)?({'|'.join(SPECIALS)}|frailty(\.\w+)?)\s*\(")


class Term(NamedTuple):
    """A product of variables. A hidden term is a strata() main effect: it shapes the coding only."""

    label: str
    variables: tuple[int, ...]
    contrasts: tuple[bool, ...]
    hidden: bool


@dataclass(frozen=True, eq=False)
class FormulaPlan:
    """A formula with its terms expanded and its special terms split off."""

    response: Node | None
    right: Node
    #: What the terms are made of.
    variables: tuple[Node, ...]
    terms: tuple[Term, ...]
    intercept: bool
    strata: tuple[Node, ...]
    offsets: tuple[Node, ...]
    cluster: Node | None
    frailty: Node | None
    #: Variables taken out with ``-``, whose missing values still drop rows.
    removed: tuple[Node, ...]
    specials: tuple[str, ...]
    #: All that the formula reads, from the data or elsewhere.
    names: tuple[str, ...]
    #: The names that the terms, strata and offsets read.
    covariates: frozenset[str]
    #: The main effects in order, special ones included.
    labels: tuple[str, ...]
    #: The columns that ``.`` stands for.
    dot: tuple[str, ...]
    #: The part of the right side that is left for formulaic or patsy.
    python: str | None

    @cached_property
    def frame(self) -> str | None:
        """The name by which the formula refers to the data, as in ``d$x``."""
        nodes = (node for side in (self.response, self.right) if side for node in side.walk())
        return next(filter(None, map(frame_of, nodes)), None)

    def refuse_unsupported(self, model: str, supports: Collection[str]) -> None:
        """Refuse by name the special terms that a model cannot honour."""
        if "list" in self.specials and "list" not in supports:
            raise UnsupportedError(
                f"{model} takes one formula here. A list of them is for coxph with a status of several states."
            )
        for special in self.specials:
            if special not in supports:
                hint = " Only coxph of one kind of event, in memory, takes one." * (special == "frailty")
                raise UnsupportedError(
                    f"{model} cannot honour {special}(). Remove it from the formula.{hint}"
                )


def plan_formula(formula: str, engine: str, columns: Collection[object]) -> FormulaPlan:
    """The plan of a formula for data with these columns."""
    if not isinstance(formula, str):
        raise FormulaError(
            f'The formula must be text such as "Surv(time, status) ~ age", not a {type(formula).__name__}.'
        )
    text = str(formula)
    if is_list(text):
        if engine != "r":
            raise UnsupportedError(f'A list of formulas needs engine="r", not {engine!r}.')
        pooled = plan_formula(read_list(text)[0], engine, columns)
        return replace(pooled, specials=(*pooled.specials, "list"))
    left, _, _, has_dot = _sides(text, engine if isinstance(engine, str) else repr(engine))
    if not has_dot:
        return _plan(text, engine, ())
    taken = set(left.names() if left else ())
    labels = map(str, columns.tolist() if isinstance(columns, pd.Index) else columns)
    return _plan(text, engine, tuple([label for label in labels if label not in taken]))


@lru_cache(maxsize=128)
def _sides(text: str, engine: str) -> tuple[Node | None, Node, str | None, bool]:
    check_choice("engine", engine, ("r", "formulaic", "patsy"))
    ours, python = (text, None) if engine == "r" else _split_python(text)
    left, right = parse_formula(ours)
    return left, right, python, "." in right.names() or python is not None


def _split_python(text: str) -> tuple[str, str]:
    """Part a formula into the response and special terms, and the Python that is left."""
    check_limit(len(text), MAX_CHARACTERS, "characters")
    # With quotations and brackets blanked out, every sign that remains is at the top level.
    outline, unquoted, depth = [" "] * len(text), [" "] * len(text), 0
    for piece in _PYTHON_PIECE.finditer(text):
        depth -= piece[0] in (")", "]", "}")
        unquoted[piece.start()] = piece[0][0]
        outline[piece.start()] = piece[0][0] if depth == 0 else " "
        depth += piece[0] in ("(", "[", "{")
    skeleton, code = "".join(outline), "".join(unquoted)
    tilde = skeleton.find("~")
    if tilde < 0:
        raise FormulaError("The formula has no '~'. A formula looks like Surv(time, status) ~ age + sex.")
    ours, theirs = ["1"], []
    for part in re.compile(r"[+-]?[^+-]+|[+-]").finditer(skeleton, tilde + 1):
        source = text[part.start() : part.end()]
        if not _SPECIAL_CALL.search(code, part.start(), part.end()):
            theirs.append(source)
        elif re.fullmatch(r"\+?\s*(\w+::)?[\w.]+\s*\(\s*\)\s*", part[0]) and _SPECIAL_CALL.search(part[0]):
            ours.append(source.lstrip("+"))
        else:
            raise UnsupportedError(
                f"In {source.strip(' +')!r}: with this engine strata(), cluster(), offset(), frailty() and tt() must "
                'stand alone as terms. engine="r" takes them in interactions.'
            )
    return f"{text[:tilde]}~ {' + '.join(ours)}", "".join(theirs).strip().removeprefix("+").strip() or "1"


@lru_cache(maxsize=32)
def _plan(text: str, engine: str, dot: tuple[str, ...]) -> FormulaPlan:
    response, right, python, _ = _sides(text, engine)
    right = with_dot_in_ridge(right, dot, set(right.names())) if dot else right
    expansion = Expansion(right, dot)
    nodes = expansion.variables
    used = set(chain.from_iterable(expansion.terms))
    crossed = {variable for term in expansion.terms if len(term) > 1 for variable in term}
    calls = [k for k, node in enumerate(nodes) if node.kind == "call" and k in used]
    special = {name: [k for k in calls if nodes[k].calls(name)] for name in SPECIALS}
    _check_specials(nodes, special, crossed)
    if subtracted := [node for k, node in enumerate(nodes) if k not in used and node.calls("offset")]:
        raise FormulaError(
            f"{subtracted[0].text} cannot be subtracted: R would add it all the same. Put the sign inside, "
            "as in + offset(-x), or leave it out."
        )
    leaving = set(special["offset"] + special["cluster"])
    if crossed.isdisjoint(special["strata"]):
        leaving.update(special["strata"])
    frailty = frailty_in(nodes, used, crossed)
    kept = [term for term in expansion.terms if term[0] not in leaving and term[0] != frailty]
    # R writes the formula out again once it has taken strata() or cluster() away, which reorders variables.
    rewritten = len(leaving) > len(special["offset"])
    order = list(dict.fromkeys(chain.from_iterable(kept)))
    variables, terms = _renumber(nodes, kept, order if rewritten else sorted(order))
    if rewritten and not special["cluster"]:  # Without cluster(), the terms keep their first labels.
        labels = (":".join(nodes[k].text for k in term) for term in kept)
        terms = tuple(term._replace(label=label) for term, label in zip(terms, labels, strict=True))
    reads = [node.names() for node in nodes]
    return FormulaPlan(
        response=response,
        right=right,
        variables=variables,
        terms=terms,
        intercept=expansion.intercept,
        strata=tuple(nodes[k] for k in special["strata"]),
        offsets=tuple(nodes[k] for k in special["offset"]),
        cluster=next((nodes[k].args[0] for k in special["cluster"]), None),
        frailty=None if frailty is None else nodes[frailty],
        removed=tuple(node for k, node in enumerate(nodes) if k not in used),
        specials=tuple(name for name in SPECIALS if special[name])
        + ("frailty",) * (frailty is not None)
        + penalties_in(nodes, used, crossed),
        names=tuple(dict.fromkeys(chain(response.names() if response else (), *reads))),
        covariates=frozenset(name for k in used.difference(special["cluster"]) for name in reads[k]),
        labels=tuple(nodes[term[0]].text for term in expansion.terms if len(term) == 1),
        dot=dot,
        python=python,
    )


def _renumber(
    nodes: Sequence[Node], terms: Sequence[tuple[int, ...]], order: Sequence[int]
) -> tuple[tuple[Node, ...], tuple[Term, ...]]:
    variables = tuple(nodes[k] for k in order)
    place = {old: new for new, old in enumerate(order)}
    members = [
        (place[term[0]],) if len(term) == 1 else tuple(sorted(map(place.__getitem__, term))) for term in terms
    ]
    texts = [node.text for node in variables]
    length = sum(len(texts[k]) for term in members if len(term) > 1 for k in term)
    check_limit(length, 50 * MAX_CHARACTERS, "characters of term labels")
    return variables, tuple(
        Term(texts[term[0]], term, contrasts, variables[term[0]].calls("strata"))
        if len(term) == 1
        else Term(":".join([texts[k] for k in term]), term, contrasts, False)
        for term, contrasts in zip(members, takes_contrasts(members), strict=True)
    )


def _check_specials(nodes: Sequence[Node], special: dict[str, list[int]], crossed: set[int]) -> None:
    if len(special["cluster"]) > 1:
        raise FormulaError("A formula takes one cluster(). Combine the columns: cluster(interaction(a, b)).")
    for k in special["offset"] + special["cluster"] + special["tt"]:
        if len(nodes[k].args) != 1:
            raise FormulaError(f"{nodes[k].text} must have one argument.")
        if k in crossed and not nodes[k].calls("tt"):
            raise FormulaError(f"{nodes[k].text} cannot be part of an interaction. Add it as its own term.")
    for node in (node for node in nodes if node.args):
        node.refuse_within(lambda inner: inner.kind == "call" and inner.value in SPECIALS)
