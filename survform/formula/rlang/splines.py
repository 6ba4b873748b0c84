"""Splines, polynomials and scaling. Knots and centres come from all rows, and are frozen at the fit."""

import numpy as np

from ...data import Column
from ...errors import listed, warn
from ...numerics.arrays.blocks import check_memory
from ...numerics.arrays.precision import exact_sum
from ...numerics.arrays.types import Floats
from ..syntax.limits import MAX_BASIS, MAX_DEGREE, check_limit
from .calls import Function, Site
from .operators import amounts, common_length
from .statistics import mean, quantiles


def _values(site: Site, x: Column) -> Floats:
    common_length([x], site.text)
    values = amounts(x, site.time_unit)
    if np.isinf(values).any():
        raise site.error(
            f"{x.name!r} is infinite (inf) at position {listed(np.flatnonzero(np.isinf(values)))}."
        )
    return values


def _present(site: Site, values: Floats) -> Floats:
    present = values[~np.isnan(values)]
    if not len(present):
        raise site.error("there are no values to build it from.")
    return present


def _basis(matrix: Floats) -> Column:
    if matrix.shape[1] == 1:
        return Column("number", matrix[:, 0])
    suffixes = tuple(str(k + 1) for k in range(matrix.shape[1]))
    return Column("number", np.asfortranarray(matrix), suffixes=suffixes)


def _boundary(site: Site, values: Floats, given: Column | None, trim: float = 0) -> Floats:
    if given is None:
        ends = site.learn("boundary", lambda: quantiles(_present(site, values), np.array([trim, 1 - trim])))
    else:
        ends = np.sort(given.numbers(), axis=None)
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise site.error(f"it needs two different boundary knots, but has {listed(ends)}.")
    return ends


def _interior(
    site: Site, values: Floats, ends: Floats, knots: Column | None, df: Column | None, fixed: int
) -> Floats:
    """The given knots, or as many at quantiles as ``df`` leaves beyond the ``fixed`` columns."""
    if knots is not None:
        check_limit(knots.values.size, MAX_BASIS, "knots")
        inner = np.sort(knots.numbers(), axis=None)
        if not ((inner > ends[0]) & (inner < ends[1])).all():
            raise site.error(f"the knots {listed(inner)} must lie inside the boundary knots {listed(ends)}.")
        return inner
    count = site.whole(df, "df", fixed, fixed) - fixed
    check_limit(count + fixed, MAX_BASIS, "columns in a spline")
    if count == 0:
        return np.empty(0)
    return site.learn("knots", lambda: _quantile_knots(site, values, ends, count))


def _quantile_knots(site: Site, values: Floats, ends: Floats, count: int) -> Floats:
    inside = _present(site, values[(values >= ends[0]) & (values <= ends[1])])
    knots = quantiles(inside, np.linspace(0, 1, count + 2)[1:-1])
    for end in ends:
        # A knot on the boundary moves an eighth of the way to its nearest neighbour.
        on_end = knots == end
        if on_end.all():
            raise site.error(f"every knot falls on the boundary {end:g}. Give knots =, or use a factor.")
        if on_end.any():
            steps = knots[~on_end] - end
            knots[on_end] += steps[np.argmin(np.abs(steps))] / 8
    return knots


def _b_splines(
    values: Floats, ends: Floats, inner: Floats, degree: int, weights: Floats, order: int = 0
) -> Floats:
    """Combinations of the B-splines, or their derivatives; the end polynomials go on outside the ends."""
    from scipy.interpolate import BSpline

    check_memory(16 * len(values) * weights.shape[1], "A spline basis", "Use fewer knots.")
    knots = np.concatenate([np.repeat(ends[0], degree + 1), inner, np.repeat(ends[1], degree + 1)])
    return BSpline(knots, weights, degree)(values, order)


def _natural(values: Floats, ends: Floats, inner: Floats, intercept: bool) -> Floats:
    """The cubic splines with no curvature at the ends, and straight beyond them."""
    splines = np.eye(len(inner) + 4)[:, 0 if intercept else 1 :]
    curvature = _b_splines(ends, ends, inner, 3, splines, 2) + 0.0
    weights = splines @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    clipped = np.clip(values, *ends)
    matrix = _b_splines(clipped, ends, inner, 3, weights)
    beyond = np.flatnonzero(np.abs(values - clipped) > 0)
    slopes = _b_splines(clipped[beyond], ends, inner, 3, weights, 1)
    matrix[beyond] += (values - clipped)[beyond, None] * slopes
    return matrix


def _ns(
    site: Site,
    x: Column,
    df: Column | None = None,
    knots: Column | None = None,
    intercept: Column | None = None,
    boundary_knots: Column | None = None,
) -> Column:
    values, constant = _values(site, x), site.flag(intercept, "intercept")
    ends = _boundary(site, values, boundary_knots)
    inner = _interior(site, values, ends, knots, df, 1 + constant)
    return _basis(_natural(values, ends, inner, constant))


def _bs(
    site: Site,
    x: Column,
    df: Column | None = None,
    knots: Column | None = None,
    degree: Column | None = None,
    intercept: Column | None = None,
    boundary_knots: Column | None = None,
) -> Column:
    values, constant = _values(site, x), site.flag(intercept, "intercept")
    power = site.whole(degree, "degree", 3, 1)
    check_limit(power, MAX_DEGREE, "degrees")
    ends = _boundary(site, values, boundary_knots)
    inner = _interior(site, values, ends, knots, df, power + constant)
    if ((values < ends[0]) | (values > ends[1])).any():
        warn(
            f"{site.text} extends a polynomial beyond its boundary knots {listed(ends)}; ns() is safer there."
        )
    splines = np.eye(len(inner) + power + 1)[:, 0 if constant else 1 :]
    return _basis(_b_splines(values, ends, inner, power, splines))


def _nsk(
    site: Site,
    x: Column,
    df: Column | None = None,
    knots: Column | None = None,
    intercept: Column | None = None,
    b: Column | None = None,
    boundary_knots: Column | None = None,
) -> Column:
    """A natural spline whose coefficients are its heights at the knots."""
    values, constant = _values(site, x), site.flag(intercept, "intercept")
    trim = site.number(b, "b", 0.05)
    if not 0 <= trim < 0.5:
        raise site.error("b must be at least 0 and below 0.5.")
    if boundary_knots is None or boundary_knots.kind != "logical":
        ends = _boundary(site, values, boundary_knots, trim)
    else:
        ends = _boundary(site, values, None) if site.flag(boundary_knots, "Boundary.knots") else np.empty(0)
    if knots is not None:
        check_limit(knots.values.size, MAX_BASIS, "knots")
        given = np.unique(knots.numbers())
        points = np.concatenate([ends[:1][ends[:1] < given[0]], given, ends[1:][ends[1:] > given[-1]]])
    else:
        points = (
            np.insert(ends, 1, _interior(site, values, ends, None, df, 1 + constant)) if len(ends) else ends
        )
    if len(points) < 2 or not (np.isfinite(points).all() and (np.diff(points) > 0).all()):
        raise site.error(f"it needs two or more different knots, but has {listed(points) or 'none'}.")
    ends, inner = points[[0, -1]], points[1:-1]
    heights = _natural(values, ends, inner, True) @ np.linalg.pinv(_natural(points, ends, inner, True))
    return _basis(heights[:, 0 if constant else 1 :])


def polynomial_recurrence(values: Floats, degree: int) -> Floats:
    """The centres and norms, as two rows, of the polynomials that are orthonormal over ``values``."""
    centres, norms = np.zeros(degree), np.zeros(degree + 1)
    norms[0] = np.sqrt(len(values))
    previous, current = np.zeros(len(values)), np.full(len(values), 1 / norms[0])
    middle = values.mean()
    for k in range(degree):
        centres[k] = middle + (values - middle) @ current**2
        following = (values - centres[k]) * current - norms[k] * previous
        norms[k + 1] = np.linalg.norm(following)
        previous, current = current, following / norms[k + 1]
    return np.array([np.append(centres, 0), norms])


def orthogonal_polynomials(values: Floats, recurrence: Floats) -> Floats:
    """The polynomials of a recurrence at any values, from degree 1 up."""
    centres, norms = recurrence
    columns = [np.zeros(len(values)), np.full(len(values), 1 / norms[0])]
    for k in range(len(norms) - 1):
        columns.append(((values - centres[k]) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return np.array(columns[2:]).T


def _poly(site: Site, x: Column, degree: Column | None = None, *, raw: Column | None = None) -> Column:
    values, power = _values(site, x), site.whole(degree, "degree", 1, 1)
    check_limit(power, MAX_DEGREE, "degrees")
    if site.flag(raw, "raw"):
        return _basis(values[:, None] ** np.arange(1, power + 1))

    def recurrence() -> Floats:
        present = _present(site, values)
        if len(np.unique(present[:1000])) <= power and len(np.unique(present)) <= power:
            raise site.error(f"the degree must be less than the number of different values of {x.name}.")
        return polynomial_recurrence(present, power)

    return _basis(orthogonal_polynomials(values, site.learn("recurrence", recurrence)))


def _scale(site: Site, x: Column, center: Column | None = None, scale: Column | None = None) -> Column:
    values = _values(site, x)
    if center is not None and center.kind != "logical":
        values = values - site.number(center, "center")
    elif site.flag(center, "center", True):
        values = values - site.learn("centre", lambda: mean(_present(site, values)))

    def spread() -> float:
        present = _present(site, values)
        if not present.any():
            raise site.error(f"{x.name} is constant, so it cannot be scaled.")
        return float(np.sqrt(exact_sum(present**2) / max(len(present) - 1, 1)))

    if scale is not None and scale.kind != "logical":
        values = values / site.number(scale, "scale")
    elif site.flag(scale, "scale", True):
        values = values / site.learn("spread", spread)
    return Column("number", values)


BASES: dict[str, Function] = {"ns": _ns, "bs": _bs, "nsk": _nsk, "poly": _poly, "scale": _scale}
