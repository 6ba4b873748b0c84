"""What a fit with penalised terms reports: degrees of freedom, two variances, and the tests of its splines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ...errors import listed
from ...numerics.arrays.types import Floats
from ...numerics.inference.covariance import finite_part, invert
from ...numerics.optimize.penalty import Penalty
from ..report.labels import bare
from ..report.summary import Table, number, p_value
from .coefficients import CoefficientResults
from .estimates import Coefficients
from .hypotheses import ChiSquared, Wald

#: A fall in the AIC that chance seldom gives a spline.
_CLEARLY = 2.0


@dataclass(frozen=True)
class PenalisedRecord:
    """What the penalty did to a fit."""

    #: λ of each penalised term, and the effective degrees of freedom of every term.
    strengths: dict[str, float]
    term_df: dict[str, float]
    #: For each spline, the value of x that each coefficient stands for.
    centres: dict[str, Floats]
    #: How the estimate varies between samples, which leaves out the bias that the penalty causes.
    sampling: Floats
    #: The splines that a weaker penalty would fit clearly better, so that their bias may exceed their errors.
    stiff: list[str]

    @property
    def theta(self) -> dict[str, float]:
        """The strengths on R's scale."""
        return {term: value / (1 + value * (term in self.centres)) for term, value in self.strengths.items()}

    @classmethod
    def of(cls, penalty: Penalty | None, params: Floats, covariance: Floats) -> Self | None:
        """The record from the inverse of the penalised information, on the scale of the ``penalty``."""
        if penalty is None:
            return None
        inverse = finite_part(covariance)
        sampling = np.where(np.isinf(covariance), np.inf, inverse - inverse @ penalty.matrix @ inverse)
        np.fill_diagonal(sampling, np.maximum(sampling.diagonal(), 0))
        centres = {term: rule.centres for term, rule in penalty.rules.items() if rule.centres is not None}
        stiff = [term for term in centres if penalty.aic_saved(term, params, inverse) > _CLEARLY]
        return cls(
            dict(penalty.strengths), penalty.term_df(inverse), centres, sampling * penalty.factor, stiff
        )


def with_shrinkage(record: Any, terms: Mapping[str, Sequence[int]]) -> Any:
    """A penalised record whose robust variance also allows for the penalty's bias, as the model's own does.

    That part is multiplied by each term's design effect, so that the scale of sampling weights does not matter.
    """
    if record.penalised is None or not record.robust:
        return record
    model, own = finite_part(record.model_covariance), finite_part(record.penalised.sampling)
    robust, naive = (part.diagonal() / (model.diagonal() + 1e-300) for part in (record.covariance, own))
    for columns in (list(terms[term]) for term in record.penalised.strengths):
        robust[columns], naive[columns] = robust[columns].sum(), naive[columns].sum()
    effect = np.sqrt(
        np.divide(robust, naive, out=np.zeros(len(naive)), where=np.isfinite(robust) & (naive > 0))
    )
    covariance = record.covariance + (model - own) * effect * effect[:, None]
    return replace(
        record, covariance=covariance, penalised=replace(record.penalised, sampling=record.covariance)
    )


class PenalisedCoefficients(CoefficientResults):
    """Estimates whose record may hold a `PenalisedRecord`."""

    @property
    def _penalised(self) -> PenalisedRecord | None:
        return getattr(self._record, "penalised", None)

    @cached_property
    def _inference(self) -> Wald:
        # The base class caches its plain value under this name, so it is read once and then replaced.
        plain = super()._inference
        if self._penalised is None:
            return plain
        shares = np.ones(len(self._names))
        for term in self._penalised.strengths:
            columns = list(self._design.terms[term])
            shares[columns] = self._penalised.term_df[term] / max(self._estimated[columns].sum(), 1)
        return replace(plain, shares=shares)

    @property
    def term_df(self) -> pd.Series:
        """Each term's degrees of freedom: R's ``fit$df``. With a penalty in the model they are effective ones."""
        terms, estimated = self._design.terms, self._estimated
        if self._penalised is None:
            return _by_term({term: estimated[list(columns)].sum() for term, columns in terms.items()}, "df")
        return _by_term({term: self._penalised.term_df[term] for term in terms}, "df")

    @property
    def theta(self) -> pd.Series:
        """The ``theta`` of each penalised term, as given or as the search chose it, on R's scale."""
        return _by_term({} if self._penalised is None else self._penalised.theta, "theta")

    def cov_sampling(self) -> pd.DataFrame:
        """How ``params`` vary between samples: R's ``var2``, whose roots are the summary's ``se2``.

        ``cov_params()`` also allows for the bias that a penalty causes. Without a penalty the two are equal.
        """
        sampling = self._record.covariance if self._penalised is None else self._penalised.sampling
        return self._square(self._reported(sampling))

    @cached_property
    def _slopes(self) -> dict[str, Floats]:
        """For each spline, the weights on its coefficients that give the slope of a line fitted to them."""
        slopes = {}
        for term, centres in ({} if self._penalised is None else self._penalised.centres).items():
            columns, line = self._design.terms[term], np.array([np.ones(len(centres)), centres - centres[0]])
            weighted = line @ invert(finite_part(self._record.model_covariance[np.ix_(columns, columns)]))[0]
            slopes[term] = (invert(weighted @ line.T)[0] @ weighted)[1]
        return slopes

    @cached_property
    def _shown(self) -> tuple[Coefficients, dict[str, int]]:
        """The estimates with each spline's slope in place of its coefficients, and where the slopes stand."""
        record, names = self._record, np.array(self._names, dtype=object)
        spans = {term: list(self._design.terms[term]) for term in self._slopes}
        kept = np.delete(np.arange(len(names)), [j for columns in spans.values() for j in columns[1:]])
        covariances = [record.covariance, record.model_covariance, record.penalised.sampling]
        params, infinite = record.params.copy(), record.infinite.copy()
        t_df = None if self._t_df is None else self._t_df.copy()
        variances = np.array([covariance.diagonal() for covariance in covariances])
        for term, columns in spans.items():
            slope, first, block = self._slopes[term], columns[0], np.ix_(columns, columns)
            names[first], params[first] = f"{term}, linear", slope @ self._coefficients[columns]
            variances[:, first] = [
                slope @ finite_part(covariance[block]) @ slope for covariance in covariances
            ]
            infinite[first] = infinite[columns].any()
            if t_df is not None:
                t_df[first] = t_df[columns].min()
        chosen, model, sampling = (self._reported(np.diag(each[kept])) for each in variances)
        shown = replace(
            record,
            params=params[kept],
            covariance=chosen,
            model_covariance=model,
            infinite=infinite[kept],
            t_df=None if t_df is None else t_df[kept],
            penalised=replace(record.penalised, sampling=sampling),
        )
        estimates = object.__new__(Coefficients)
        vars(estimates).update(_record=shown, _names=names[kept].tolist())
        return estimates, {term: int(kept.searchsorted(columns[0])) for term, columns in spans.items()}

    def _spline_tests(self, term: str, whole: ChiSquared) -> tuple[ChiSquared, ChiSquared]:
        """The Wald test of a spline's slope, and the rest of the test of the ``whole`` term."""
        shown, places = self._shown
        linear = shown._inference.joint_test([places[term]])
        return linear, replace(
            whole, statistic=max(whole.statistic - linear.statistic, 0.0), df=max(whole.df - 1, 0)
        )

    def spline_tests(self) -> pd.DataFrame:
        """R's tests of the "linear" and "nonlinear" part of each ``pspline()``: ``chisq``, ``df`` and ``p``.

        The linear rows also have the slope ``coef``, with ``se`` and ``se2``.
        """
        rows = []
        for term in self._slopes:
            whole = self._inference.joint_test(self._design.terms[term])
            (linear, rest), (shown, places) = self._spline_tests(term, whole), self._shown
            record, k = shown._record, places[term]
            errors = np.sqrt([record.covariance[k, k], record.penalised.sampling[k, k]])
            rows.append([record.params[k], *errors, linear.statistic, linear.df, linear.pvalue])
            rows.append([np.nan, np.nan, np.nan, rest.statistic, rest.df, _pvalue(rest)])
        index = pd.MultiIndex.from_product([list(map(bare, self._slopes)), ["linear", "nonlinear"]])
        return pd.DataFrame(
            rows, index.set_names(["term", "part"]), ["coef", "se", "se2", "chisq", "df", "p"]
        )

    def _coefficient_table(self, alpha: float, ratio: str | None) -> Table:
        return Coefficients._coefficient_table(self._shown[0] if self._slopes else self, alpha, ratio)

    @cached_property
    def _overfitting(self) -> list[str]:
        """The ridges that leave a likelihood ratio far larger than its degrees of freedom, even with no effect.

        With F = V₂V⁻¹ its mean is then tr(2F − F²), and not tr(F). The limit is a 5% test that rejects about 10%.
        """
        if (fit := self._penalised) is None or self._record.robust:
            return []
        found = []
        for term in (term for term in fit.strengths if term not in fit.centres):
            block, df = np.ix_(*[self._design.terms[term]] * 2), fit.term_df[term]
            share = finite_part(fit.sampling[block]) @ invert(finite_part(self._record.covariance[block]))[0]
            found += [term] * (not df - (share * share.T).sum() <= 0.3 * np.sqrt(2 * max(df, 1)))
        return found

    def _blurred(self) -> dict[str, Any]:
        parts, fit = super()._blurred(), self._penalised
        if fit is None or len(self._names) <= self.nobs / 2:
            return parts
        # The covariances of so many columns give the span of the rows, and so tell whether someone was among them.
        ridged = np.zeros(len(self._names), dtype=bool)
        ridged[[j for term in fit.strengths.keys() - fit.centres for j in self._design.terms[term]]] = True
        hidden = np.where((ridged | ridged[:, None]) & ~np.eye(len(ridged), dtype=bool), np.nan, 0.0)
        record = parts.get("_record", self._record)
        covariances = {name: getattr(record, name) + hidden for name in ("covariance", "model_covariance")}
        penalised = replace(fit, sampling=fit.sampling + hidden)
        return parts | {"_record": replace(record, penalised=penalised, **covariances)}

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self._overfitting:
            notes.append(
                "Under so strong a ridge the likelihood ratio runs high by chance, so it has no p-value."
            )
        if self._blur and self._penalised is not None and np.isnan(self._record.model_covariance).any():
            notes.append(
                "The file leaves out the covariances of so many ridge columns, so joint tests are NA."
            )
        if self._penalised is not None and self._penalised.stiff and not self._record.robust:
            notes.append(
                f"The data bend more than the penalty of {listed(self._penalised.stiff)} allows, so its bands may "
                "miss the true curve. Try a larger df, or df = 0."
            )
        return notes

    def _penalty_tables(self) -> list[Table]:
        """The summary's table of the penalised terms, if there are any."""
        if self._penalised is None:
            return []
        rows = []
        for term, theta in self._penalised.theta.items():
            label = bare(term) if len(term) <= 50 else f"{bare(term)[:46]} ..."
            tests = {label: self._inference.joint_test(self._design.terms[term])}
            if term in self._slopes:
                parts = self._spline_tests(term, tests[label])
                tests |= zip((f"{label}, linear", f"{label}, nonlinear"), parts, strict=True)
            for name, test in tests.items():
                cells = [f"{test.statistic:.2f}", f"{test.df:.2f}", p_value(_pvalue(test))]
                rows.append([name, number(theta) if name == label else "", *cells])
        return [Table(["", "theta", "chisq", "df", "p"], rows, "Penalised terms")]


def _pvalue(test: ChiSquared) -> float:
    """As in R, on at least half a degree of freedom: on next to none, any statistic would look large."""
    return replace(test, df=max(test.df, 0.5)).pvalue


def _by_term(values: Mapping[str, float], name: str) -> pd.Series:
    return pd.Series(list(values.values()), pd.Index(list(map(bare, values))), float, name)
