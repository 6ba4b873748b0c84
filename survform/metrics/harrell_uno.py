"""Harrell's and Uno's concordance."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DataError, UnsupportedError, check_choice, warn
from ..formula import Sampling
from ..numerics.arrays.grouped import group_sums
from ..numerics.arrays.types import Floats, Ints, locked
from ..numerics.concordance.pairs import PairCounter, Pairs, simultaneous_pairs, timewt_weights
from ..signatures import WeightType, public
from ..surv import Surv
from .causes import pairs_with_competing, scored_events
from .inputs import EVERY_KIND, RIGHT_CENSORED, codes, numbers, observed_times, read_rows
from .uncertainty import degrees_of_freedom, multiplier, standard_error

NO_PAIRS = "The concordance is NaN: no row is known to outlast another row's event."
_NO_ROWS = Sampling(0)
_KINDS_BY_TIMEWT = {
    "n": EVERY_KIND,
    "S": RIGHT_CENSORED,
    "S/G": ["right"],
    "n/G2": ["right"],
    "I": RIGHT_CENSORED,
}


class RankedPairs(PairCounter):
    """Pairs among some of the rows, or all if ``rows`` is None, and the risks that rank them."""

    def __init__(self, rows: Ints | None, pairs: Pairs, risk: Floats) -> None:
        super().__init__(pairs, risk)
        self.rows = rows


@dataclass(frozen=True, eq=False, repr=False)
class Concordance:
    """A C-index, with the weighted counts of pairs behind it.

    Attributes
    ----------
    concordant, discordant, tied_risk
        The comparable pairs in which the row that failed first has the higher, the lower and the same risk.
    """

    concordant: float
    discordant: float
    tied_risk: float
    _parts: Iterable[RankedPairs] | None = None
    _sampling: Sampling = _NO_ROWS

    @property
    def comparable(self) -> float:
        """The pairs whose order of failure is known."""
        return self.concordant + self.discordant + self.tied_risk

    @property
    def estimate(self) -> float:
        """(concordant + tied_risk / 2) / comparable; NaN if no pair is comparable."""
        return (self.concordant + self.tied_risk / 2) / self.comparable if self.comparable > 0 else np.nan

    @cached_property
    def se(self) -> float:
        """The infinitesimal-jackknife standard error, computed when first asked for."""
        return standard_error(self.influence, self._sampling)

    @cached_property
    def influence(self) -> Floats:
        """Each row's first-order effect on the estimate: R's ``dfbeta``."""
        size = self._sampling.size
        # These zeros take no memory while the pairs are counted.
        influence = np.broadcast_to(0.0, size)
        for part in self._scored():
            (own,) = part.by_row((1 - self.estimate, 0.5 - self.estimate, -self.estimate))
            own = own if part.rows is None else group_sums(part.rows, own, size)
            influence = np.add(influence, own, out=own)
        return locked(influence / (self.comparable or np.nan))

    @property
    def tied_time(self) -> float:
        """The pairs of events at one time whose risks differ. They are not compared."""
        return self._simultaneous[0]

    @property
    def tied_both(self) -> float:
        """The pairs of events at one time with the same risk. They are not compared."""
        return self._simultaneous[1]

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """The interval of level 1 − ``alpha``, kept within [0, 1]: normal, or by Student's t given clusters."""
        margin = multiplier(alpha, self._df) * self.se
        return max(self.estimate - margin, 0.0), min(self.estimate + margin, 1.0)

    def _state(self) -> dict[str, float]:
        """The numbers alone, without the scored rows, for saving."""
        names = ("concordant", "discordant", "tied_risk", "tied_time", "tied_both", "se")
        return {name: getattr(self, name) for name in names} | {"df": self._df}

    @classmethod
    def _from_state(cls, state: dict[str, float]) -> "Concordance":
        """Rebuild a result from :meth:`_state`. It has everything but ``influence``."""
        result = cls(state["concordant"], state["discordant"], state["tied_risk"])
        vars(result).update(
            se=state["se"], _df=state.get("df", 0), _simultaneous=(state["tied_time"], state["tied_both"])
        )
        return result

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        return f"Concordance(estimate={self.estimate:.4f}, se={self.se:.4f})"

    @cached_property
    def _simultaneous(self) -> list[float]:
        counts = (
            np.array(simultaneous_pairs(part.pairs, part.risk, self._sampling.frequencies))
            for part in self._scored()
        )
        return sum(counts, np.zeros(2)).tolist()

    @cached_property
    def _df(self) -> float:
        return 0 if self._sampling.cluster is None else degrees_of_freedom(self._sampling)

    def _scored(self) -> Iterable[RankedPairs]:
        if self._parts is None:
            raise UnsupportedError("A saved concordance has no rows. Score data again for their influence.")
        return self._parts


@public
def concordance(
    y: Surv,
    risk: ArrayLike,
    *,
    cause: str | float | None = None,
    weights: ArrayLike | None = None,
    weight_type: WeightType = "auto",
    strata: ArrayLike | None = None,
    id: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    timewt: Literal["n", "S", "S/G", "n/G2", "I"] = "n",
    ymax: float | None = None,
) -> Concordance:
    """The C-index: how often, of two rows, the one with the higher risk fails first.

    C = (concordant + tied / 2) / comparable, over the pairs whose order of failure is certain. An event
    precedes a censoring at its own time; two events at one time are not compared. It takes O(n log n).
    R's equivalent is ``survival::concordance(y ~ risk, reverse=TRUE)``.

    Parameters
    ----------
    y
        The response: right-censored, start-stop, left- or interval-censored.
    risk
        A score for each row of ``y``, matched by position. Higher means earlier.
    cause
        For a response with competing causes, the one whose events are counted. A row that another cause has ended
        outlasts them all, with the weight that it has in a Fine-Gray model. ``timewt="n/G2"`` then gives the
        censoring-weighted index of R's ``pec::cindex``.
    weights
        Case weights. A pair counts with the product of its two.
    weight_type : {"auto", "frequency", "sampling"}
        Frequencies give the standard error of repeated rows. By default whole numbers are frequencies.
    strata
        A label for each row. Only rows of one stratum are compared.
    id, cluster
        The subject of each row, where a subject has several; and groups of correlated rows. The standard
        error allows for them.
    timewt
        The weight of each event time: "n" (Harrell), "n/G2" or "S/G" (Uno), "S" (Peto) or "I".
    ymax
        Count only the events up to this time.

    References
    ----------
    Harrell, Califf, Pryor, Lee and Rosati (1982), JAMA 247, 2543-2546.
    Uno, Cai, Pencina, D'Agostino and Wei (2011), Statistics in Medicine 30, 1105-1117.

    Examples
    --------
    >>> y = Surv([2, 4, 5, 7], [1, 1, 0, 1])
    >>> concordance(y, [3.0, 1.0, 2.0, 0.5]).estimate
    0.8
    """
    check_choice("timewt", timewt, _KINDS_BY_TIMEWT)
    if cause is not None and timewt not in ("n", "n/G2"):
        raise UnsupportedError(f'With cause=, timewt={timewt!r} is not defined. Use "n" or "n/G2".')
    by_row = {"risk": risk, "weights": weights, "strata": strata, "id": id, "cluster": cluster}
    y, sampling = read_rows(
        y, f"Concordance with timewt={timewt!r}", _KINDS_BY_TIMEWT[timewt], weight_type, cause, **by_row
    )
    pairs = pairs_of(y, sampling.weights, codes("strata", strata, len(y)))
    if timewt != "n":
        pairs = replace(pairs, time_weights=timewt_weights(timewt, pairs))
    if ymax is not None:
        if not isinstance(ymax, int | float | np.number) or np.isnan(ymax):
            raise DataError(f"ymax={ymax!r} must be a time.")
        pairs = replace(pairs, event=pairs.event & (pairs.time <= observed_times(ymax, y)))
    return warn_if_undefined(score_response(y, pairs, numbers("risk", risk, len(y)), sampling))


def warn_if_undefined(result: Concordance) -> Concordance:
    """Say why the estimate is NaN, if it is."""
    if not result.comparable > 0:
        warn(NO_PAIRS)
    return result


def score_pairs(
    pairs: Pairs, risk: Floats, sampling: Sampling | None = None, rows: Ints | None = None
) -> Concordance:
    """The concordance of arrays that are already checked, as in a fit. It keeps them, and does not warn.

    If the arrays reorder or repeat the rows of ``sampling``, ``rows`` gives their positions there.
    """
    part = RankedPairs(rows, pairs, risk)
    return Concordance(*part.totals(), [part], sampling or Sampling(len(risk), pairs.weights))


def score_response(y: Surv, pairs: Pairs, risk: Floats, sampling: Sampling | None = None) -> Concordance:
    """`score_pairs` of some of the pairs of ``y``, which may be the response of a cause."""
    if y.states is None:
        return score_pairs(pairs, risk, sampling)
    own = replace(pairs, event=pairs.event & scored_events(y))
    rows, others = pairs_with_competing(y, own)
    parts = [RankedPairs(None, own, risk), RankedPairs(rows, others, risk[rows])]
    return score_parts(parts, sampling or Sampling(len(risk), pairs.weights))


def score_parts(parts: Iterable[RankedPairs], sampling: Sampling) -> Concordance:
    """The concordance over several sets of pairs."""
    counts = (np.array(part.totals()) for part in parts if part.pairs.event.any())
    concordant, discordant, tied = sum(counts, np.zeros(3)).tolist()
    return Concordance(concordant, discordant, tied, parts, sampling)


def pairs_of(y: Surv, weights: Floats | None = None, strata: Ints | None = None) -> Pairs:
    """The pairs of a response whose order of failure is certain."""
    if y.kind in RIGHT_CENSORED:
        return Pairs(y.time, y.event, start=y.start, weights=weights, strata=strata)
    lower, upper = y.bounds()
    return Pairs(upper, np.isfinite(upper), lower=lower, weights=weights, strata=strata)
