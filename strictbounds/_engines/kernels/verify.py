"""The check that every fit and end must pass, whichever engine proposed it.

It sees the program and the candidate, and nothing of how the candidate was found. For any w and multipliers,
with c = cost − K'w − G'multipliers, every feasible x' has

    cost'x' >= w'y − r‖w‖ + Σ c_j·(the bound that c_j's sign selects) + the same sum over the rows.

The gap is cost'x less that bound, written as a sum of terms that each vanish at the optimum.
"""

import math

from ..._model.arrays import EPSILON, Array
from .jit import entry_point, kernel
from .points import FIT, RAY, Instance, parts_of
from .vectors import absolute_dot, add_multiple, assign, dot

GAP_TOLERANCE = 2e-7  # of the distance from the fit to the end; for a fit, of the noise variance
FEASIBILITY_TOLERANCE = 1e-9  # of the terms in a row
DUAL_TOLERANCE = 2e-11  # of the terms in each entry of c
LARGEST_HIDDEN = 1e-9  # of the cost and w: rounding in c that need not be charged in full
ROUNDING = 16 * EPSILON
OUTWARD_MARGIN = 128 * EPSILON  # so that rounding cannot exclude a truth that sits exactly on a corner


@entry_point
def verify(problem: Instance, cost: Array, centre: Array, point: Array, work: Array) -> float:
    """`certified`, for callers in Python."""
    return certified(problem, cost, centre, point, work)


@kernel
def certified(problem: Instance, cost: Array, centre: Array, point: Array, work: Array) -> float:
    """The bound that a point proves, −inf for a ray, or the misfit of a fit; NaN if the point fails.

    `centre` is the fit, which sets the scale of the gap. `work` has two rows of at least q entries.
    """
    K, G, tied, y, lower, upper = problem
    (m, q), radius2 = K.shape, point[-1]
    x, w, multipliers = parts_of(point, m, q)
    if radius2 == RAY:
        return -math.inf if _is_ray(K, G, lower, upper, cost, x) else math.nan

    c, row_terms = work[0, :q], work[1, :q]
    assign(c, cost)
    misfit = alignment = mismatch = 0.0
    for i in range(m):
        residual = y[i] - dot(K[i], x)
        misfit += residual * residual
        alignment += residual * w[i]
        mismatch += (residual - w[i]) ** 2
        add_multiple(c, -w[i], K[i])
    is_fit = radius2 == FIT
    radius = math.sqrt(max(misfit, 1.0) if is_fit else radius2)
    w_norm, y_norm = radius if is_fit else math.sqrt(dot(w, w)), math.sqrt(dot(y, y))

    extent = advance = cost_scale = largest_cost = 0.0
    for j in range(q):
        if not lower[j] <= x[j] <= upper[j]:
            return math.nan
        extent = max(extent, abs(x[j] - centre[j]))
        advance += cost[j] * (centre[j] - x[j])
        cost_scale = max(cost_scale, abs(cost[j]) * min(upper[j] - lower[j] + 1e-4, 1.0))
        largest_cost, row_terms[j] = max(largest_cost, abs(cost[j])), 0.0
    extent += max(radius, 1.0)

    # `gap` is signed and sets the bound; `error` adds up its terms' sizes and decides.
    gap = 0.5 * mismatch if is_fit else radius * w_norm - alignment
    error, terms = abs(gap), absolute_dot(cost, x)
    for i in range(len(G)):
        value, size, strength = dot(G[i], x), absolute_dot(G[i], x), abs(multipliers[i])
        slack = FEASIBILITY_TOLERANCE * (size + extent)
        if not lower[q + i] - slack <= value <= upper[q + i] + slack:
            return math.nan
        if strength != 0.0:
            term = _gap_term(multipliers[i], value, lower[q + i], upper[q + i], math.inf)
            gap, terms = gap + term, terms + strength * size
            error += max(abs(term) - strength * FEASIBILITY_TOLERANCE * size, 0.0)
            for j in range(q):
                c[j] -= multipliers[i] * G[i, j]
                row_terms[j] += strength * abs(G[i, j])
    # Pivots on rows leave error in entries whose own terms are tiny. That passes if it is negligible over
    # the whole size of x, and is charged for that size.
    span = extent + math.sqrt(dot(x, x))
    negligible = 10 * DUAL_TOLERANCE * abs(advance) / span if len(G) else 0.0
    dual_scale = largest_cost + w_norm
    for j in range(q):
        # Nearly opposite rows have huge multipliers. Their tolerance or rounding could hide an error.
        hidden = ROUNDING * row_terms[j]
        noise = DUAL_TOLERANCE * (abs(cost[j]) + w_norm * tied[j] + min(row_terms[j], dual_scale)) + hidden
        reach = extent if abs(c[j]) <= noise else span if abs(c[j]) <= negligible else math.inf
        term = _gap_term(c[j], x[j], lower[j], upper[j], reach)
        if hidden > LARGEST_HIDDEN * dual_scale and abs(c[j]) <= noise:
            term += hidden * (upper[j] - lower[j])
        gap, error = gap + term, error + term

    residual_noise = ROUNDING * (y_norm + absolute_dot(tied, x))
    rounding = w_norm * (residual_noise + ROUNDING * extent * q) + OUTWARD_MARGIN * terms
    if is_fit:  # s² >= 0 is a certificate too
        return misfit if error <= GAP_TOLERANCE + rounding or misfit <= GAP_TOLERANCE else math.nan
    leeway = GAP_TOLERANCE * min(radius2, 1.0) + (2 * radius + 1) * (residual_noise + DUAL_TOLERANCE * y_norm)
    if misfit <= radius2 + leeway and error <= GAP_TOLERANCE * (abs(advance) + 0.01 * cost_scale) + rounding:
        return dot(cost, x) - gap - rounding
    return math.nan


@kernel
def _gap_term(multiplier: float, value: float, lower: float, upper: float, reach: float) -> float:
    """|multiplier| × the distance to the bound that it selects: infinite if the dual point is infeasible.

    A multiplier of rounding size is charged only over a finite `reach`.
    """
    return abs(multiplier) * min(value - lower if multiplier > 0.0 else upper - value, reach)


@kernel
def _is_ray(K: Array, G: Array, lower: Array, upper: Array, cost: Array, ray: Array) -> bool:
    """Whether the cost falls along `ray`, while neither the data nor any constraint resists it."""
    q, noise = len(ray), DUAL_TOLERANCE * math.sqrt(dot(ray, ray))
    for i in range(len(K)):
        if not abs(dot(K[i], ray)) <= noise:
            return False
    for slot in range(len(lower)):
        speed = ray[slot] if slot < q else dot(G[slot - q], ray)
        if (speed > noise and upper[slot] < math.inf) or (speed < -noise and lower[slot] > -math.inf):
            return False
    return dot(cost, ray) < -ROUNDING * absolute_dot(cost, ray)
