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
FEASIBILITY_TOLERANCE = 1e-9  # primal and dual, relative to the terms that are summed
ROUNDING = 16 * EPSILON
OUTWARD_MARGIN = 1e-13  # so that rounding cannot exclude a truth that sits exactly on a corner


@entry_point
def verify(problem: Instance, cost: Array, centre: Array, point: Array, c: Array) -> float:
    """`certified`, for callers in Python."""
    return certified(problem, cost, centre, point, c)


@kernel
def certified(problem: Instance, cost: Array, centre: Array, point: Array, c: Array) -> float:
    """The bound that a point proves, −inf for a ray, or the misfit of a fit; NaN if the point fails.

    `centre` is the fit, which sets the scale of the gap. `c` is scratch.
    """
    K, G, tied, y, lower, upper = problem
    (m, q), radius2 = K.shape, point[-1]
    x, w, multipliers = parts_of(point, m, q)
    if radius2 == RAY:
        return -math.inf if _is_ray(K, G, lower, upper, cost, x) else math.nan
    is_fit = radius2 == FIT
    assign(c, cost)
    misfit = alignment = mismatch = 0.0
    for i in range(len(y)):
        residual = y[i] - dot(K[i], x)
        misfit += residual * residual
        alignment += residual * w[i]
        mismatch += (residual - w[i]) ** 2
        add_multiple(c, -w[i], K[i])

    radius = math.sqrt(max(misfit, 1.0) if is_fit else radius2)
    w_norm = radius if is_fit else math.sqrt(dot(w, w))
    residual_noise = ROUNDING * (math.sqrt(dot(y, y)) + absolute_dot(tied, x))
    extent = advance = cost_scale = 0.0
    for j in range(q):
        if not lower[j] <= x[j] <= upper[j]:
            return math.nan
        extent = max(extent, abs(x[j] - centre[j]))
        advance += cost[j] * (centre[j] - x[j])
        cost_scale = max(cost_scale, abs(cost[j]) * min(upper[j] - lower[j], 1.0))
    extent += max(radius, 1.0)

    gap = 0.5 * mismatch if is_fit else radius * w_norm - alignment
    error, terms = abs(gap), absolute_dot(cost, x)
    dual_size = w_norm
    for i in range(len(G)):
        dual_size = max(dual_size, cost_scale, abs(multipliers[i]))
    for i in range(len(G)):
        value, size = dot(G[i], x), absolute_dot(G[i], x)
        slack = FEASIBILITY_TOLERANCE * (size + min(extent, max(abs(lower[q + i]), abs(upper[q + i])) + 1.0))
        if not lower[q + i] - slack <= value <= upper[q + i] + slack:
            return math.nan
        if multipliers[i] != 0.0:
            add_multiple(c, -multipliers[i], G[i])
            noise = FEASIBILITY_TOLERANCE * dual_size
            term = _gap_term(multipliers[i], noise, value, lower[q + i], upper[q + i], extent)
            gap, error, terms = gap + term, error + abs(term), terms + abs(multipliers[i]) * size
    for j in range(q):
        noise = FEASIBILITY_TOLERANCE * (abs(cost[j]) + dual_size * tied[j])
        term = _gap_term(c[j], noise, x[j], lower[j], upper[j], extent)
        gap, error = gap + term, error + term

    rounding = w_norm * (residual_noise + ROUNDING * extent * q) + OUTWARD_MARGIN * terms
    if is_fit:
        return misfit if error <= GAP_TOLERANCE + rounding else math.nan
    inside = misfit <= radius2 + GAP_TOLERANCE * min(radius2, 1.0) + (2 * radius + 1) * residual_noise
    if inside and error <= GAP_TOLERANCE * (abs(advance) + 0.01 * cost_scale) + rounding:
        return dot(cost, x) - gap - OUTWARD_MARGIN * terms
    return math.nan


@kernel
def _gap_term(
    multiplier: float, noise: float, value: float, lower: float, upper: float, extent: float
) -> float:
    """|multiplier| × the distance to the bound that it selects: infinite if the dual point is infeasible.

    A multiplier within `noise` of zero is charged for the `extent` of the feasible region instead.
    """
    distance = value - lower if multiplier > 0.0 else upper - value
    return abs(multiplier) * (min(distance, extent) if abs(multiplier) <= noise else distance)


@kernel
def _is_ray(K: Array, G: Array, lower: Array, upper: Array, cost: Array, ray: Array) -> bool:
    """Whether the cost falls along `ray`, while neither the data nor any constraint resists it."""
    q, noise = len(ray), FEASIBILITY_TOLERANCE * math.sqrt(dot(ray, ray))
    for i in range(len(K)):
        if not abs(dot(K[i], ray)) <= noise:
            return False
    for slot in range(len(lower)):
        speed = ray[slot] if slot < q else dot(G[slot - q], ray)
        if (speed > noise and upper[slot] < math.inf) or (speed < -noise and lower[slot] > -math.inf):
            return False
    return dot(cost, ray) < -ROUNDING * absolute_dot(cost, ray)
