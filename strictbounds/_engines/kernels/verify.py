"""The check that every fit and end must pass, whichever engine proposed it.

It sees the program and the candidate, and nothing of how the candidate was found. `bound.py` says what the
dual point proves, and validity rests on that alone. This file decides whether the point is also the optimum:
whether it is feasible, and whether the terms of the duality gap, which each vanish there, are small.
"""

import math
from typing import NamedTuple

from ..._model.arrays import Array
from .bound import OUTWARD_MARGIN, ROUNDING, ROW_TERMS, C, dual_bound, reduce_cost
from .jit import entry_point, kernel, spliced
from .points import FIT, RAY, Instance, parts_of
from .vectors import absolute_dot, dot, norm

GAP_TOLERANCE = 2e-7  # of the distance from the fit to the end; for a fit, of the noise variance
FEASIBILITY_TOLERANCE = 1e-9  # of the terms in a row
DUAL_TOLERANCE = 2e-11  # of the terms in each entry of c
CHARGE_TOLERANCE = 1e-3  # of the distance from the fit: loose terms may cost this much, beside the blur


class Scales(NamedTuple):
    """The sizes against which a point's gap is judged."""

    radius: float
    w_norm: float
    extent: float  # how far the point is from the fit, plus the radius
    advance: float  # how far the cost has fallen from the fit
    largest_cost: float
    unit_cost: float  # the most that one working unit of a variable changes the cost


@entry_point
def verify(problem: Instance, centre: Array, point: Array, work: Array) -> tuple[float, float]:
    """`certified`, for callers in Python."""
    return certified(problem, centre, point, work)


@kernel
def certified(problem: Instance, centre: Array, point: Array, work: Array) -> tuple[float, float]:
    """A point's value if it is the optimum, else NaN; and the lower bound on that value that it proves.

    The value is the bound itself for an end, −inf for a ray, and the misfit for a fit. `centre` is the fit.
    `work` has three rows of at least q entries.
    """
    m, q = problem.K.shape
    radius2 = point[-1]
    x, w, multipliers = parts_of(point, m, q)
    if radius2 == RAY:
        return -math.inf if _is_ray(problem, x) else math.nan, math.nan

    reduce_cost(problem, w, multipliers, work)
    bound, rate = dual_bound(problem, x, w, multipliers, work)
    charge = rate * problem.size if rate > 0.0 else 0.0
    misfit, alignment, mismatch = _residual_terms(problem, x, w)
    is_fit = radius2 == FIT
    radius = math.sqrt(max(misfit, 1.0) if is_fit else radius2)
    w_norm = norm(w)
    scales = _scales(problem, x, centre, radius, radius if is_fit else w_norm)

    row_gap, row_terms = _row_gap(problem, x, multipliers, scales.extent)
    gap = row_gap + _variable_gap(problem, x, work, scales)
    y_norm = math.sqrt(dot(problem.y, problem.y))
    residual_noise = ROUNDING * (y_norm + absolute_dot(problem.tied, x))
    rounding = scales.w_norm * (residual_noise + ROUNDING * scales.extent * q)
    rounding += OUTWARD_MARGIN * (absolute_dot(problem.cost, x) + row_terms)

    if is_fit:  # with no cost, the bound says that no x has a misfit below (bound/‖w‖)²
        least = (max(bound - charge, 0.0) / w_norm) ** 2 if w_norm > 0.0 else 0.0
        is_best = gap + 0.5 * mismatch <= GAP_TOLERANCE + rounding
        is_perfect = misfit <= GAP_TOLERANCE and not math.isnan(gap)
        return misfit if is_best or is_perfect else math.nan, least

    proved = bound - (1 + ROUNDING) * radius * w_norm - charge
    gap += abs(radius * w_norm - alignment)
    leeway = GAP_TOLERANCE * min(radius2, 1.0) + (2 * radius + 1) * (residual_noise + DUAL_TOLERANCE * y_norm)
    distance = abs(scales.advance) + 0.01 * scales.unit_cost
    is_optimum = misfit <= radius2 + leeway and gap <= GAP_TOLERANCE * distance + rounding
    is_cheap = w_norm == 0.0 or charge <= (CHARGE_TOLERANCE + problem.blur) * (distance + w_norm)
    return proved if is_optimum and is_cheap and proved > -math.inf else math.nan, proved


@spliced
def _residual_terms(problem: Instance, x: Array, w: Array) -> tuple[float, float, float]:
    """With e = y − Kx: ‖e‖², e'w and ‖e − w‖²."""
    misfit = alignment = mismatch = 0.0
    for i in range(len(w)):
        residual = problem.y[i] - dot(problem.K[i], x)
        misfit += residual * residual
        alignment += residual * w[i]
        mismatch += (residual - w[i]) ** 2
    return misfit, alignment, mismatch


@spliced
def _scales(problem: Instance, x: Array, centre: Array, radius: float, w_norm: float) -> Scales:
    extent = advance = largest_cost = unit_cost = 0.0
    for j in range(len(x)):
        cost = problem.cost[j]
        extent = max(extent, abs(x[j] - centre[j]))
        advance += cost * (centre[j] - x[j])
        largest_cost = max(largest_cost, abs(cost))
        unit_cost = max(unit_cost, abs(cost) * min(problem.upper[j] - problem.lower[j] + 1e-4, 1.0))
    return Scales(radius, w_norm, extent + max(radius, 1.0), advance, largest_cost, unit_cost)


@spliced
def _row_gap(problem: Instance, x: Array, multipliers: Array, extent: float) -> tuple[float, float]:
    """The rows' share of the gap, NaN if x breaks one; and the size of the terms in it."""
    q = len(x)
    gap = terms = 0.0
    for i in range(len(multipliers)):
        value = dot(problem.G[i], x)
        size = absolute_dot(problem.G[i], x)
        low, high = problem.lower[q + i], problem.upper[q + i]
        slack = FEASIBILITY_TOLERANCE * (size + extent)
        if not low - slack <= value <= high + slack:
            gap = math.nan
        if multipliers[i] != 0.0:
            distance = abs(value - low if multipliers[i] > 0.0 else high - value)
            gap += abs(multipliers[i]) * max(distance - FEASIBILITY_TOLERANCE * size, 0.0)
            terms += abs(multipliers[i]) * size
    return gap, terms


@spliced
def _variable_gap(problem: Instance, x: Array, work: Array, scales: Scales) -> float:
    """The variables' share of the gap, NaN if x breaks a bound. Rounding counts only nearby."""
    # Pivots on rows leave error in entries whose own terms are tiny. It counts over the whole size of x.
    span = scales.extent + math.sqrt(dot(x, x))
    negligible = 10 * DUAL_TOLERANCE * abs(scales.advance) / span if len(problem.G) else 0.0
    dual_scale = scales.largest_cost + scales.w_norm
    gap = 0.0
    for j in range(len(x)):
        c, row_terms = work[C, j], work[ROW_TERMS, j]
        terms = abs(problem.cost[j]) + scales.w_norm * problem.tied[j] + min(row_terms, dual_scale)
        noise = DUAL_TOLERANCE * terms + ROUNDING * row_terms
        counted = scales.extent if abs(c) <= noise else span if abs(c) <= negligible else math.inf
        below, above = x[j] - problem.lower[j], problem.upper[j] - x[j]
        term = abs(c) * min(below if c > 0.0 else above, counted)
        gap += term if (below >= 0.0) & (above >= 0.0) else math.nan
    return gap


@spliced
def _is_ray(problem: Instance, ray: Array) -> bool:
    """Whether the cost falls along `ray`, while neither the data nor any constraint resists it."""
    q = len(ray)
    noise = DUAL_TOLERANCE * math.sqrt(dot(ray, ray))
    resisted = False
    for i in range(len(problem.K)):
        resisted |= not abs(dot(problem.K[i], ray)) <= noise
    for slot in range(len(problem.lower)):
        speed = ray[slot] if slot < q else dot(problem.G[slot - q], ray)
        resisted |= speed > noise and problem.upper[slot] < math.inf
        resisted |= speed < -noise and problem.lower[slot] > -math.inf
    return not resisted and dot(problem.cost, ray) < -ROUNDING * absolute_dot(problem.cost, ray)
