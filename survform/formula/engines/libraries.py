"""All use of formulaic and patsy, behind one interface. Both run formula text as Python."""

import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...data import read_column
from ...errors import DataError, UnsupportedError, listed
from ..levels import match_seen

#: For each factor's text, the rows that it learns its knots or centre from.
Lessons = Mapping[str, pd.DataFrame]


class Formulaic:
    """A right side in formulaic's dialect."""

    def __init__(self, code: str, dot: Sequence[str]) -> None:
        from formulaic import Formula

        everything = f"({' + '.join(f'`{name}`' for name in dot)})"
        self.code = re.sub(r"""(?<![\w.)\]'"`])\.(?![\w.'"`])""", lambda _: everything, code)
        self._formula: Any = Formula(self.code)
        self._factors = {
            factor.expr: factor.eval_method.value
            for term in self._formula
            for factor in term.factors
            if factor.eval_method.value != "literal"
        }
        self.terms = [
            [factor.expr for factor in term.factors if factor.expr in self._factors] for term in self._formula
        ]
        self._learned: dict[str, set[str]] = {}
        self.info: Any = None

    def source(self, factor: str) -> str:
        """A factor as Python, with its columns in ``Q()``."""
        if self._factors[factor] == "lookup":
            return f"Q({factor!r})"
        return re.sub(r"`([^`]*)`", lambda name: f"Q({name[1]!r})", factor)

    def evaluate(self, factor: str, frame: pd.DataFrame, context: Mapping[str, Any]) -> Any:
        """The values of one factor."""
        return self._run(factor, frame, context, {})[0]

    def _run(
        self, factor: str, frame: pd.DataFrame, context: Mapping[str, Any], state: Any
    ) -> tuple[Any, Any]:
        """A factor's values before coding, and the transforms' state afterwards."""
        from formulaic import Formula, ModelSpec
        from formulaic.parser.types import Factor, Term

        if self._factors[factor] == "lookup":
            return frame[factor] if factor in frame else context[factor], state
        seen = []

        # formulaic documents no way to evaluate a factor alone, so it builds a matrix of this function of it.
        def watch(values: Any) -> Any:
            seen.append(getattr(values, "__wrapped__", values))
            return np.zeros(len(frame))

        term = Term([Factor(f"survform_watch(({factor}))", eval_method="python")])
        spec = ModelSpec(Formula([term]), output="numpy", transform_state=state)
        matrix = spec.get_model_matrix(frame, context={**context, "survform_watch": watch})
        return seen[0], matrix.model_spec.transform_state

    def learn(self, frame: pd.DataFrame, lessons: Lessons, context: Mapping[str, Any]) -> pd.DataFrame:
        """Fix the design and return its matrix, without the rows where a factor is missing."""
        from formulaic import ModelSpec

        state: dict[str, Any] = {}
        for factor, rows in lessons.items():
            _, state = self._run(factor, rows, context, state)
        matrix = ModelSpec(self._formula, transform_state=state).get_model_matrix(frame, context=context)
        self.info, self._learned = matrix.model_spec, _outline(matrix.model_spec.transform_state)
        self._refuse_unseen(frame, context)
        return matrix

    def replay(self, frame: pd.DataFrame, context: Mapping[str, Any]) -> pd.DataFrame:
        """The matrix of new rows."""
        self._refuse_unseen(frame, context)
        matrix = self.info.get_model_matrix(frame, context=context)
        # A release that keeps a centre or knots under other names would take them from the new rows.
        if _outline(matrix.model_spec.transform_state) != self._learned:
            raise DataError(
                "This release of formulaic cannot use the centres or knots that were saved with the model. "
                'Install the release that fitted it, or fit it again; engine="r" does not depend on one.'
            )
        return matrix

    def _refuse_unseen(self, frame: pd.DataFrame, context: Mapping[str, Any]) -> None:
        """formulaic would code an unseen level as the reference."""
        for factor, (_, encoding) in self.info.encoder_state.items():
            if "categories" in encoding:
                values, _ = self._run(factor, frame, context, self.info.transform_state)
                known = read_column(pd.Categorical([], encoding["categories"]), factor).levels
                match_seen(read_column(pd.Categorical(values), factor), known)

    def categories(self) -> dict[str, Any]:
        """The levels of each categorical factor."""
        return {
            factor: encoding.get("categories") for factor, (_, encoding) in self.info.encoder_state.items()
        }

    def state(self) -> Any:
        """What was learned, as nested containers of plain values."""
        encodings = {
            factor: (kind.value, {key: value for key, value in encoding.items() if key != "contrasts"})
            for factor, (kind, encoding) in self.info.encoder_state.items()
        }
        return dict(self.info.transform_state), encodings

    def restore(self, state: Any, context: Mapping[str, Any]) -> None:
        """The inverse of `state`."""
        from formulaic import ModelSpec
        from formulaic.parser.types import Factor

        encodings = {factor: (Factor.Kind(kind), encoding) for factor, (kind, encoding) in state[1].items()}
        self.info = ModelSpec(self._formula, transform_state=state[0], encoder_state=encodings)
        self._learned = _outline(state[0])


def _outline(transform_state: Mapping[str, Any]) -> dict[str, set[str]]:
    """The names of what each of formulaic's transforms has learned."""
    return {call: set(learned) for call, learned in transform_state.items() if learned}


class Patsy:
    """A right side in patsy's dialect; the methods are those of `Formulaic`."""

    def __init__(self, code: str, dot: Sequence[str]) -> None:
        from patsy import ModelDesc

        self.code = code
        self.terms = [
            [factor.code for factor in term.factors] for term in ModelDesc.from_formula(code).rhs_termlist
        ]
        self._learners: list[str] = []
        self.info: Any = None

    def source(self, factor: str) -> str:
        return factor

    def evaluate(self, factor: str, frame: pd.DataFrame, context: Mapping[str, Any]) -> Any:
        from patsy import EvalEnvironment, builtins

        # What patsy's own C() returns is private.
        plain = {"C": lambda data, contrast=None, levels=None: data}
        return EvalEnvironment([frame, context, plain, vars(builtins)]).eval(factor)

    def learn(self, frame: pd.DataFrame, lessons: Lessons, context: Mapping[str, Any]) -> pd.DataFrame:
        from patsy import EvalEnvironment, EvalFactor, Term, design_matrix_builders

        pending, environment = dict(lessons), EvalEnvironment([context])
        codes = dict.fromkeys(code for term in self.terms for code in term)
        self._learners = [code for code in codes if EvalFactor(code).memorize_passes_needed({}, environment)]

        class Factor(EvalFactor):
            def memorize_chunk(self, state: Any, which_pass: int, data: Any) -> None:
                super().memorize_chunk(state, which_pass, pending.get(self.code, data))

        terms = [Term([Factor(code) for code in term]) for term in self.terms]
        self.info = design_matrix_builders([terms], lambda: iter([frame]), environment)[0]
        pending.clear()  # The design keeps its factors, and must not keep the rows.
        return self.replay(frame, context)

    def replay(self, frame: pd.DataFrame, context: Mapping[str, Any]) -> pd.DataFrame:
        from patsy import build_design_matrices

        return build_design_matrices([self.info], frame, return_type="dataframe")[0]

    def categories(self) -> dict[str, Any]:
        return {factor.code: info.categories for factor, info in self.info.factor_infos.items()}

    def state(self) -> Any:
        """patsy cannot save a design, so this takes apart what its constructors put together."""
        if self._learners:
            raise UnsupportedError(
                f"A patsy model with {listed(self._learners)} cannot be saved or pickled: patsy keeps what such "
                'a term learns private. engine="formulaic" has center(), standardize(), bs() and cr(), and '
                'engine="r" has scale(), bs() and ns(); their models can be saved.'
            )
        factors = {
            factor.code: (info.num_columns, info.categories)
            for factor, info in self.info.factor_infos.items()
        }
        terms = [
            ([factor.code for factor in term.factors], [_subterm_state(subterm) for subterm in subterms])
            for term, subterms in self.info.term_codings.items()
        ]
        return self.info.column_names, factors, terms

    def restore(self, state: Any, context: Mapping[str, Any]) -> None:
        import patsy
        from patsy import EvalFactor

        names, factors, terms = state
        infos = {}
        for code, (width, categories) in factors.items():
            factor, memory = EvalFactor(code), dict[str, Any]()
            if factor.memorize_passes_needed(memory, patsy.EvalEnvironment([context])):
                raise DataError(f"{code} now learns from the data, which it did not at the fit.")
            kind = "numerical" if categories is None else "categorical"
            infos[factor] = patsy.FactorInfo(factor, kind, memory, width, categories)
        codings = OrderedDict[Any, list[Any]]()
        for codes, subterms in terms:
            coding = codings[patsy.Term(list(map(EvalFactor, codes)))] = []
            for used, contrasts, width in subterms:
                matrices = {EvalFactor(code): patsy.ContrastMatrix(*each) for code, each in contrasts.items()}
                coding.append(patsy.SubtermInfo(list(map(EvalFactor, used)), matrices, width))
        self.info = patsy.DesignInfo(names, infos, codings)


def _subterm_state(subterm: Any) -> Any:
    contrasts = {
        factor.code: (np.asarray(contrast.matrix), contrast.column_suffixes)
        for factor, contrast in subterm.contrast_matrices.items()
    }
    return [factor.code for factor in subterm.factors], contrasts, subterm.num_columns


DIALECTS: dict[str, type[Formulaic] | type[Patsy]] = {"formulaic": Formulaic, "patsy": Patsy}
