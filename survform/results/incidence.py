"""The result that every regression with competing causes shares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..curves import state_probability
from ..errors import warn
from ..formula import Covariates, as_frame
from ..formula.frame.histories import ENTRY_STATE
from ..numerics.arrays.blocks import row_blocks, sum_blocks
from ..numerics.arrays.types import Floats
from ..signatures import Data, RowValues
from .curves.bands import ConfType, check_band
from .curves.contrasts import CurveMoments
from .curves.standardized import Asked, Mixture, StandardizedStates, standardize
from .population import Members, Population
from .prediction.arguments import Numbers
from .prediction.probabilities import IncidencePredictor
from .regression import RegressionResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class IncidenceResults(IncidencePredictor, RegressionResults):
    """A regression that predicts the cumulative incidence of each of its causes."""

    @property
    def _entry_name(self) -> str:
        """The label of the curves' state 0."""
        return ENTRY_STATE

    @property
    def _curve_df(self) -> float | None:
        """Student's degrees of freedom for the bands, if the clusters are few."""
        return None

    def _mean_states(self, rows: Covariates, shares: Floats, times: Floats) -> Floats:
        """Σ share · P(state at t) over some rows, times by states; in one pass if the curves have ``probabilities``."""
        states = range(len(self._cause_names) + 1)

        def part(block: slice) -> tuple[Floats]:
            curves = self._curves(rows[block])
            if hasattr(curves, "probabilities"):
                return (shares[block] @ curves.probabilities(times[None]),)
            means = [shares[block] @ state_probability(curves, times[None], None, k) for k in states]
            return (np.stack(means),)

        width = max(len(states) * len(times), self._curve_width)
        return sum_blocks(part, row_blocks(len(shares), width))[0].T

    def _variance_of_area(self, mixture: Mixture, origin: float, horizon: float) -> Floats:
        """The variance of a population's mean time in each state; NaN if it is not known."""
        return np.full(len(self._cause_names) + 1, np.nan)

    def _moments_of_means(self, mixtures: Sequence[Mixture], members: Members, asked: Asked) -> CurveMoments:
        """What a contrast needs of the standardised curves."""
        warn("This model gives no standard errors of its probabilities, so the contrast has only estimates.")
        estimate = np.array([each.values(asked) for each in mixtures])
        return CurveMoments(estimate, np.nan * estimate, np.nan * estimate)

    def _variance_of_sum(self, rows: Covariates, shares: Floats, times: Floats) -> Floats:
        """The variance of Σ share · P(state at t) over some rows, times by states; NaN if it is not known."""
        return np.full((len(times), len(self._cause_names) + 1), np.nan)

    def plot_incidence(
        self,
        newdata: Data,
        times: Numbers | None = None,
        *,
        cause: str | float | Sequence[str | float] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the cumulative incidence of each complete row, named by its index, and return the axes.

        Each cause has a colour, and each row a line type; ``cause`` chooses some of the causes. The curves run
        to the end of follow-up, or through ``times``.
        """
        from .report.curve_figures import individual_curves

        chosen: Any = [name for name in self._cause_names if name not in self._transient_states]
        if cause is not None:
            chosen = [cause] if np.ndim(cause) == 0 else cause
        return individual_curves(self, newdata, times, [self._state_of(each) for each in chosen], ax)

    def standardize(
        self,
        data: Data,
        by: str | None = None,
        *,
        values: ArrayLike | None = None,
        times: Numbers | None = None,
        weights: RowValues = None,
        id: RowValues = None,
        conf_type: ConfType = "log",
        conf_int: float = 0.95,
    ) -> StandardizedStates:
        """The mean probability of each state in the population ``data``, with everyone set to each value of ``by``.

        Everyone begins free of all events. Any bands take the population as fixed. The result's ``contrast``
        gives differences and ratios, whose errors count its sampling too.

        Parameters
        ----------
        values : list, optional
            The values of ``by`` to give everyone; by default, those that it has in ``data``.
        times : list, optional
            Compute the curves at these times, which is quicker; by default at up to 200.
        weights, id : column name, array or False, optional
            The population's weights and subjects; by default those of the fit, found in ``data``. Of a subject's
            start-stop rows only the first counts. With False, every row counts once.
        conf_type, conf_int
            The scale and level of the bands, as in ``sf.survfit``.
        """
        check_band(conf_type, conf_int)
        members = Population(self._design, self._sample, as_frame(data)).versions(by, values, weights, id)
        return standardize(self, members, times, conf_type=conf_type, conf_int=conf_int)
