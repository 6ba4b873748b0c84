"""R's curves: a monotone cubic spline through the survival at the time points."""

from collections.abc import Sequence

import numpy as np

from ...numerics.arrays.types import Floats, Ints


class SplineCurves:
    """The curves of ``MTLR::predict.mtlr`` for a block of rows.

    ``survival`` (rows × time points) is P(T ≥ τ). The spline starts from (0, 1), has Forsythe, Malcolm and
    Moler's end conditions and is made monotone by Hyman's filter. As in R, past the last time point a curve
    keeps its value, while quantiles and areas follow the line from (0, 1) through that point.
    """

    def __init__(self, time_points: Floats, survival: Floats, end: float) -> None:
        self.end = max(end, time_points[-1])
        if time_points[0] > 0:
            self.knots, self.values = np.append(0, time_points), np.insert(survival, 0, 1, axis=1)
        else:
            self.knots, self.values = time_points, survival
        if len(self.knots) == 1:
            self.knots, self.values = np.array([0.0, 1]), np.repeat(survival, 2, axis=1)
        self.widths = np.diff(self.knots)
        self.slopes = _monotone_slopes(self.widths, np.diff(self.values) / self.widths)
        self.decline = (1 - self.values[:, -1:]) / self.knots[-1]

    def cumhaz(self, times: Floats) -> Floats:
        """H = −log S."""
        with np.errstate(divide="ignore"):
            return 0.0 - np.log(self._survival(times))

    def time_at(self, cumhaz: Floats) -> Floats:
        """When H reaches each level."""
        level = np.exp(-cumhaz)
        piece = (self.values[:, None, 1:-1] > level[:, :, None]).sum(axis=2)
        cubic, share = self._cubic(piece), np.zeros(piece.shape)
        for halving in range(1, 50):
            share += np.where(_horner(cubic, share + 0.5**halving) > level, 0.5**halving, 0)
        with np.errstate(divide="ignore"):
            beyond = (1 - level) / np.where(self.decline > 0, self.decline, np.nan)
        return np.where(level >= self.values[:, -1:], self.knots[piece] + share * self.widths[piece], beyond)

    def area(self, start: Floats, stop: float) -> Floats:
        """The integral of S(t) / S(start) from ``start`` to ``stop``, which may be infinite."""
        begin = np.maximum(start, 0)[:, None]
        return ((self._integral(np.array([[stop]])) - self._integral(begin)) / self._survival(begin))[:, 0]

    def _survival(self, times: Floats) -> Floats:
        piece, share = self._locate(times)
        return np.clip(_horner(self._cubic(piece), share), 0, 1)

    def _locate(self, times: Floats) -> tuple[Ints, Floats]:
        piece = self.knots[1:-1].searchsorted(times, "right")
        return piece, np.clip((times - self.knots[piece]) / self.widths[piece], 0, 1)

    def _cubic(self, piece: Ints) -> list[Floats]:
        """The coefficients of pieces in the share of their width, lowest power first."""
        left, right, leaving, arriving = (
            np.take_along_axis(array, piece + side, axis=1)
            for array in (self.values, self.slopes)
            for side in (0, 1)
        )
        rise, leaving, arriving = right - left, leaving * self.widths[piece], arriving * self.widths[piece]
        return [left, leaving, 3 * rise - 2 * leaving - arriving, leaving + arriving - 2 * rise]

    def _integral(self, times: Floats) -> Floats:
        """The area from 0 to ``times`` under the spline and then the line."""
        heights = (self.values[:, 1:] + self.values[:, :-1]) / 2 - np.diff(self.slopes) * self.widths / 12
        before = np.insert((heights * self.widths).cumsum(axis=1), 0, 0, axis=1)
        piece, share = self._locate(times)
        primitive = [part / power for power, part in enumerate(self._cubic(piece), 1)]
        area = (
            np.take_along_axis(before, piece, axis=1) + _horner(primitive, share) * share * self.widths[piece]
        )
        last = self.values[:, -1:]
        with np.errstate(divide="ignore", invalid="ignore"):
            extra = np.clip(times - self.knots[-1], 0, last / self.decline)
            return area + extra * np.where(self.decline > 0, last - self.decline * extra / 2, 1)


def _horner(coefficients: Sequence[Floats], at: Floats) -> Floats:
    constant, linear, square, cube = coefficients
    return constant + at * (linear + at * (square + at * cube))


def _monotone_slopes(widths: Floats, secants: Floats) -> Floats:
    """The spline's slopes at the knots, held between 0 and three times the gentler neighbouring secant."""
    slopes = secants @ _slope_map(widths / widths.sum()).T
    padded = np.concatenate([secants[:, :1], secants, secants[:, -1:]], axis=1)
    return np.minimum(np.maximum(slopes, 3 * np.maximum(padded[:, 1:], padded[:, :-1])), 0)


def _slope_map(widths: Floats) -> Floats:
    """The matrix from secants to the slopes of the twice differentiable spline.

    Each end piece has the third derivative of the cubic through the four nearest points.
    """
    count = len(widths)
    if count == 1:
        return np.ones((2, 1))
    left, right = np.zeros((count + 1, count + 1)), np.zeros((count + 1, count))
    inner, before, after = np.arange(1, count), widths[:-1], widths[1:]
    left[inner, inner - 1], left[inner, inner], left[inner, inner + 1] = after, 2 * (before + after), before
    right[inner, inner - 1], right[inner, inner] = 3 * after, 3 * before
    for end, step in ((0, 1), (-1, -1)):
        left[end, [end, end + step]], right[end, end] = 1, 2
        if count > 2:
            near = [end, end + step, end + 2 * step]
            first, second, third = widths[near]
            inward, outward = 1 / (first + second), 1 / (second + third)
            right[end, near] += np.array([inward, -inward - outward, outward]) * first**2 / widths[near].sum()
    return np.linalg.solve(left, right)
