"""Fine and Gray's regression of one cause's cumulative incidence."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..errors import DataError, UnsupportedError, check_choice, listed, warn
from ..formula import Covariates, ModelFrame
from ..metrics.harrell_uno import Concordance, score_pairs
from ..numerics.concordance.pairs import Pairs
from ..numerics.optimize.newton import MAX_ITER, TOL
from ..results.prediction.arguments import Given, Numbers, cause_label
from ..results.prediction.probabilities import IncidencePredictor, SurvivalPredictor
from ..signatures import Data
from ..surv import Surv
from .curves.model_curves import ModelCurves
from .likelihood.subdistribution import SubdistributionSets
from .model import CoxPH
from .results import ProportionalResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INSTEAD = {
    "plot_survival": "Use plot_incidence or predict_incidence.",
    "evaluate": "Its scores would take a competing event for a censoring. Compare predict_incidence with the "
    "Aalen-Johansen curves of sf.survfit instead.",
}


class _NoSuchMethod(UnsupportedError, AttributeError):
    """A Fine-Gray fit was asked for a method of survival models."""


@dataclass(frozen=True)
class Causes:
    """The cause that was modelled, and the number of events of each of the others."""

    name: str
    competing: dict[str, int]


class IncidenceComplements(ModelCurves):
    """Curves whose ``survival`` is one minus a cumulative incidence."""

    def plot(self, ax: Any = None, *, incidence: bool = True, **options: Any) -> Any:
        """Draw the cumulative incidences; the options are those of `StepCurves.plot`."""
        axes = super().plot(ax, incidence=incidence, **options)
        axes.set_ylabel("Cumulative incidence" if incidence else "1 − cumulative incidence")
        return axes


class FineGrayResults(ProportionalResults, IncidencePredictor):
    """A fitted Fine-Gray model; see :func:`survform.crr`.

    It is a Cox model of the subdistribution hazard, and does not give the chance of being free of all events.
    So ``survfit`` and ``standardize`` hold one minus the cumulative incidence, ``predict_quantile`` says when the
    incidence reaches a share, and nothing takes ``given``.
    """

    _kind = "crr"
    _saved = ProportionalResults._saved | {"_causes": Causes}
    _title, _ratio = "Fine-Gray model of the subdistribution hazard", "subdistribution hazard ratio"
    _curve_class = IncidenceComplements

    @cached_property
    def _causes(self) -> Causes:
        """The modelled cause and its competitors."""
        return self.model.causes

    @property
    def _cause_names(self) -> list[str]:
        return [self._causes.name]

    def plot_incidence(
        self, newdata: Data, times: Numbers | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the cumulative incidence of each complete row, named by its index, and return the axes.

        The curves run to the end of follow-up, or through ``times``.
        """
        from ..results.report.curve_figures import individual_curves

        return individual_curves(self, newdata, times, True, ax)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Point whoever asks for a survival model's method to its counterpart."""
            if name in _INSTEAD:
                raise _NoSuchMethod(f"crr has no {name}, as it predicts no survival curve. {_INSTEAD[name]}")
            if name.startswith("predict_") and name in vars(SurvivalPredictor):
                return partial(self._of_complement, name)
            return object.__getattribute__(self, name)

    def _of_complement(self, name: str, /, *args: Any, **options: Any) -> Any:
        warn(
            f"{name} of a crr fit describes one minus the cumulative incidence, which is not the chance of being "
            "free of all events. Use predict_incidence."
        )
        return getattr(SurvivalPredictor, name)(self, *args, **options)

    def _expected(self, rows: Covariates, newdata: Data, se_fit: bool) -> NoReturn:
        raise UnsupportedError(
            'crr has no type="expected" or "survival". Use predict_incidence, or residuals().'
        )

    def _curve_title(self, standardised: bool) -> str:
        return f"One minus the cumulative incidence of {self._causes.name}, from a Fine-Gray model"

    @cached_property
    def concordance(self) -> Concordance:
        """The C-index over the weighted risk sets, in which a competing event outlasts the later events."""
        model, likelihood, sets = self.model, self.model._likelihood, self.model._likelihood.sets
        n, events = len(sets.exit), np.flatnonzero(sets.event)
        # Pairs with a competing row are counted in strata of their own, where each event stands alone at its
        # time and carries K(t). Times are the event times' numbers.
        rows = np.concatenate([np.arange(n), events, sets.competing])
        entry = np.zeros(n) if sets.entry is None else sets.entry
        start = np.concatenate([entry, sets.exit[events] - 1, sets.resume]) + 0.25
        stop = np.concatenate(
            [sets.exit + 0.5 * ~sets.event, sets.exit[events], np.full(len(sets.resume), n + 1)]
        )
        weights = np.concatenate([np.ones(n), sets.observable[sets.exit[events] - 1], sets.discount])
        if likelihood.weights is not None:
            weights *= likelihood.weights[rows]
        strata = (np.arange(len(rows)) >= n) + 2 * sets.stratum()[rows]
        pairs = Pairs(stop, sets.event[rows], start=start, weights=weights, strata=strata)
        risk = likelihood.ranking(self._coefficients)
        return score_pairs(pairs, risk[rows], model._frame.sampling, model._from_rows(np.arange(n))[rows])

    def _facts(self) -> list[tuple[str, str]]:
        facts = super()._facts()
        others = ", ".join(f"{count:,} (cause {name})" for name, count in self._causes.competing.items())
        return [*facts[:3], ("Competing:", others or "none"), *facts[3:]]

    def _check_given(self, given: Given) -> None:
        if given is not None:
            raise UnsupportedError(
                "given= needs the chance of being free of every event, which a Fine-Gray model does not give. "
                "Fit the model to those who are event-free at that time, with subset=."
            )


class FineGray(CoxPH):
    """The model F(t | x) = 1 − exp(−H₀(t) exp(xβ)) of one cause's cumulative incidence, before it is fitted.

    Parameters
    ----------
    endog : Surv
        Times with a status that has several causes.
    exog : frame or array, shape (n, p)
    cause, ties
        As in :func:`crr`.
    **data
        ``weights``, ``strata``, ``offset``, ``id`` and ``cluster`` as arrays, and ``missing``.
    """

    _name = "crr"
    _supports = frozenset({"right", "counting", "multistate", "strata", "cluster", "offset"})
    _results = FineGrayResults

    def __init__(
        self,
        endog: Surv | ModelFrame,
        exog: Any = None,
        *,
        cause: Any = None,
        ties: Any = "efron",
        **data: Any,
    ) -> None:
        check_choice("ties", ties, ("efron", "breslow"))
        frame = self._read(endog, exog, **data)
        #: The response with all its causes; ``frame.response`` has only the modelled one as its event.
        self.outcome = outcome = frame.response
        self.causes, event = _read_cause(outcome, cause)
        _check_subjects(frame)
        response = (
            Surv(outcome.time, event) if outcome.start is None else Surv(outcome.start, outcome.time, event)
        )
        response.unit = outcome.unit
        response.event_label = f"cause {self.causes.name}; {outcome.censored_level!r} is censored"
        super().__init__(replace(frame, response=response), ties=ties, robust=True)

    def _risk_sets(self, frame: ModelFrame) -> SubdistributionSets:
        return SubdistributionSets.of_cause(
            self.outcome, frame.response.event, frame.strata, frame.sampling.weights
        )


def crr(
    formula: str, data: Any, *, init: Any = None, max_iter: int = MAX_ITER, tol: float = TOL, **options: Any
) -> FineGrayResults:
    """Fit Fine and Gray's model of the cumulative incidence of one cause among competing ones.

    F(t | x) = 1 − exp(−H₀(t) exp(xβ)), and exp(β) is a ratio of subdistribution hazards. This is R's
    ``finegray`` followed by ``coxph`` with the variance clustered on the subject, without the expanded data.

    Parameters
    ----------
    formula : str
        ``Surv(time, status, censored = "none")`` or ``Surv(start, stop, status, censored = "none")``, whose
        other labels are the causes, then ``~`` and the terms. ``strata()`` gives each stratum its own baseline and its
        own censoring curve; ``cluster()`` and ``offset()`` are as in :func:`coxph`.
    data : pandas or polars frame, Arrow table or dict of arrays
    init, max_iter, tol
        As in :func:`coxph`.
    **options
        ``cause`` is the level of the status to model; by default, the first after the censored one.
        ``ties`` is "efron" (the default) or "breslow". Start-stop rows need ``id``. ``weights``, ``subset``,
        ``cluster``, ``missing``, ``engine``, ``context`` and ``time_unit`` are as in ``CoxPH.from_formula``.

    Examples
    --------
    >>> import survform as sf
    >>> fit = sf.crr("Surv(time, factor(status)) ~ age + log(bili)", sf.datasets.load("pbc"), cause=2)
    >>> fit.hazard_ratios.round(3).to_dict()
    {'age': 1.05, 'log(bili)': 2.585}
    """
    fit = FineGray._from_formula({"formula": formula, "data": data, **options}).fit(init, max_iter, tol)
    assert isinstance(fit, FineGrayResults)
    return fit


def _read_cause(outcome: Surv, cause: Any) -> tuple[Causes, Any]:
    """The causes, and which rows end in the modelled one."""
    if outcome.states is None or outcome.state is None:
        raise DataError(
            f"crr needs a status that tells the causes apart, but the event is just: {outcome.event_label}. "
            "Give the status with all its causes, as in Surv(time, status, censored = 0). With one cause, use coxph."
        )
    sizes = np.bincount(outcome.state, minlength=len(outcome.states) + 1)[1:]
    counts = dict(zip(outcome.states, sizes.tolist(), strict=True))
    name = outcome.states[0] if cause is None else cause_label(cause)
    if not counts.pop(name, 0):
        raise DataError(
            f"No row has the cause {name!r}. {outcome.censored_level!r} is read as censored, "
            f"and the causes seen are {listed(other for other in counts if counts[other])}. Give one as cause=."
        )
    return Causes(name, counts), outcome.state == outcome.states.index(name) + 1


def _check_subjects(frame: ModelFrame) -> None:
    """Each subject has one outcome, which ends its follow-up."""
    response = frame.response
    if frame.sampling.id is None:
        if response.start is not None:
            raise DataError("crr on start-stop rows must know which rows are one subject's. Pass id=.")
        return
    last = np.full(frame.sampling.id.max() + 1, -np.inf)
    np.maximum.at(last, frame.sampling.id, response.time)
    if (early := response.event & (response.time < last[frame.sampling.id])).any():
        raise DataError(
            f"The row(s) {listed(frame.index[early], 5)} have an event, but their id is followed further. "
            "In a Fine-Gray model the first event ends follow-up: leave out the rows after it."
        )
