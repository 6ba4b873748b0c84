"""The last pass over partitioned data: what each partition tells of the whole, and how that is merged."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data import KIND_WORDS, Column
from ..errors import DataError, SurvformWarning, gathered_warnings, warn
from ..formula.design.contrasts import Variable
from ..formula.frame.response import read_outcome
from ..formula.frame.rows import count_gaps
from ..formula.frame.sampling import Sampling
from ..formula.guards.covariates import check_text_covariate
from ..formula.guards.follow_up import Outcome
from ..formula.guards.spellings import check_spellings
from ..formula.levels import Levels, as_factor, find_levels, level_counts, text_levels, union
from ..formula.rlang.calls import Memory
from ..formula.rlang.strata import Grouping, combine, group_rows
from ..formula.syntax.plan import FormulaPlan
from ..formula.syntax.tree import Node
from ..numerics.arrays.types import Ints
from .reader import PartitionReader, same_levels


class Survey(NamedTuple):
    """What one partition tells of the whole."""

    totals: tuple[int, int, int]
    outcome: Outcome
    gaps: Counter[str]
    frequencies: bool
    variables: list[Variable]
    text_counts: list[Ints | None]
    strata: Grouping | None
    strata_kinds: list[str]
    memory: Memory
    functions: dict[str, Any]
    warnings: list[SurvformWarning]
    #: The levels of the factors whose codes the options take.
    numbered: dict[str, Levels]


def survey_partition(reader: PartitionReader, partition: Any) -> Survey:
    """Count the rows and the values of one partition."""
    scope = reader.scope(partition)
    with gathered_warnings() as warnings:
        response, wanted = reader.response(scope)
        rows, columns, strata, styles = reader.rows(scope, response, wanted)
    with gathered_warnings():  # They are among those above.
        numbered = {node.text: scope.aside().evaluate(node) for node in reader.numbered if scope.table.size}
    assert rows.response is not None
    return Survey(
        totals=(rows.size, int(np.count_nonzero(rows.response.status)), rows.n_dropped),
        outcome=read_outcome(reader.plan.response, scope, response, wanted),
        gaps=count_gaps(rows.gaps),
        frequencies=Sampling(rows.size, rows.weights, reader.options.weight_type).frequencies,
        variables=[
            Variable(each.levels if each.is_coded else None, each.ordered, each.suffixes) for each in columns
        ],
        text_counts=[level_counts(each.take(rows.pick)) if each.kind == "text" else None for each in columns],
        strata=group_rows([as_factor(each) for each in strata], styles, rows.pick)[1] if strata else None,
        strata_kinds=[each.kind for each in strata],
        memory=Memory(inputs=scope.memory.inputs, constants=scope.memory.constants),
        functions=scope.functions,
        warnings=warnings,
        numbered={text: each.levels for text, each in numbered.items() if each.kind == "factor"},
    )


def check_numbering(surveys: Sequence[Survey]) -> None:
    """Refuse the codes of a factor in the options, if they would differ by partition."""
    for text in dict.fromkeys(text for survey in surveys for text in survey.numbered):
        same_levels([survey.numbered[text] for survey in surveys if text in survey.numbered], text)


def give_warnings(surveys: Sequence[Survey]) -> None:
    """Give once each kind of warning that the partitions met, since the user may not see a worker's."""
    kinds: dict[str, list[SurvformWarning]] = {}
    for warning in (warning for survey in surveys for warning in survey.warnings):
        kinds.setdefault(re.sub(r"[\d,. ]+", "", str(warning)), []).append(warning)
    for first, *others in kinds.values():
        more = f" {len(others):,} more gave such a warning." * bool(others)
        warn(f"In one partition: {first}{more}", type(first))


def merge_inputs(surveys: Sequence[Survey]) -> dict[str, Column]:
    """The kinds of the columns read, which must be the same in every partition."""
    inputs = surveys[0].memory.inputs
    for name, first in inputs.items():
        others = [survey.memory.inputs[name] for survey in surveys]
        if len(kinds := {KIND_WORDS[each.kind] for each in others}) > 1:
            raise DataError(f"{name!r} holds {' in some partitions and '.join(sorted(kinds))} in others.")
        if first.kind == "factor":
            same_levels([each.levels for each in others], name)
    return inputs


def merge_variable(position: int, node: Node, surveys: Sequence[Survey]) -> Variable:
    """The coding of a variable; text gets its levels from all partitions."""
    if surveys[0].text_counts[position] is None:
        return surveys[0].variables[position]
    counts: Counter[str] = Counter()
    for survey in surveys:
        words, numbers = survey.variables[position].levels, survey.text_counts[position]
        assert words is not None and numbers is not None
        counts.update(dict(zip(words[numbers > 0].tolist(), numbers[numbers > 0].tolist(), strict=True)))
    if node.kind == "name":
        check_text_covariate(str(node.value), list(counts), np.array(list(counts.values())))
    return Variable(union([text_levels(list(counts))]))


def merge_strata(surveys: Sequence[Survey], plan: FormulaPlan) -> Grouping | None:
    """The strata found in any partition."""
    groupings = [survey.strata for survey in surveys if survey.strata is not None]
    if not groupings:
        return None
    parts, codes = [], []
    for k, (first, kind) in enumerate(zip(groupings[0].parts, surveys[0].strata_kinds, strict=True)):
        own = [grouping.parts[k].levels for grouping in groupings]
        levels = first.levels if kind == "factor" else union(own)
        if kind == "text":
            check_spellings(" + ".join(node.text for node in plan.strata), levels.tolist())
        parts.append(first._replace(levels=levels))
        used = np.concatenate([grouping.parts[k].levels[grouping.combinations[k]] for grouping in groupings])
        codes.append(find_levels(used, levels))
    return Grouping(tuple(parts), combine(codes)[1])
