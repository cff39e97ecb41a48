"""The path engine's loop over draws: first the fit, then each cost.

One typical draw, the anchor, is solved first. Every draw then starts from the anchor's active set and
factorisation, so it needs few steps, and no rounding error passes from draw to draw.
"""

import math

from ..._model.arrays import Array, Indices
from .descent import GAVE_UP, UNBOUNDED, descend
from .jit import entry_point
from .points import FIT, Instance
from .tableau import tableau_in, unreached_norm
from .transfer import cold_start, copy_tableau, record, record_ray, set_bounds, set_cost, set_data
from .vectors import assign
from .verify import certified
from .walk import walk


@entry_point
def solve_batch(
    K: Array,
    G: Array,
    tied: Array,
    y: Array,
    typical_y: Array,
    lower: Array,
    upper: Array,
    feasible: Array,
    costs: Array,
    allowance: Array,
    above_fit: bool,
    limits: Array,
    careful: bool,
    floats: Array,
    indices: Indices,
    scratch: Array,
    values: Array,
    centres: Array,
    points: Array,
) -> None:
    """Fill the last three arguments, as `Answers` describes them; the others are those of `Batch` and `Task`.

    `floats` and `indices` are zeroed room for three tableaus, and `scratch` for five points. `careful`
    carries Q through every step.
    """
    (m, q), g = K.shape, len(G)
    fitted = tableau_in(floats[0], indices[0], m, q, g, True)
    anchor = tableau_in(floats[1], indices[1], m, q, g, True)
    t = tableau_in(floats[2], indices[2], m, q, g, careful)
    point, furthest, no_cost, work = scratch[0], scratch[1], scratch[2, :q], scratch[3:]
    cold_start(fitted, Instance(K, G, tied, typical_y, lower[0], upper[0]), feasible[0])

    for stage in range(len(values)):
        cost, anchor_radius2 = no_cost, FIT
        if stage:
            cost, misfit = costs[stage - 1], unreached_norm(fitted, q) ** 2
            anchor_radius2 = misfit + allowance[0] if above_fit else max(allowance[0], misfit + 1.0)
        for attempt in range(2):  # an anchor that finds no optimum is only reset
            copy_tableau(anchor, fitted)
            set_cost(anchor, cost)
            if attempt or descend(anchor, anchor_radius2) >= 0.0:
                break
        if not stage:
            copy_tableau(fitted, anchor)

        for draw in range(len(y)):
            radius2 = allowance[draw] + above_fit * values[0, draw] if stage else FIT
            if stage and not radius2 >= values[0, draw]:
                continue
            own = draw % len(lower)
            problem = Instance(K, G, tied, y[draw], lower[own], upper[own])
            copy_tableau(t, anchor)
            if own:
                set_bounds(t, lower[own], upper[own], feasible[own])
            set_data(t, anchor, y[draw])
            weight = descend(t, radius2)
            if weight == GAVE_UP:
                continue
            if weight == UNBOUNDED:
                record_ray(t, point)
            else:
                record(t, problem, point, weight, radius2)
            if not stage:
                assign(centres[draw], point)
            elif len(limits) and 0.0 < weight < math.inf and radius2 < limits[-1]:
                weight = walk(t, problem, point, weight, limits)
                record(t, problem, furthest, weight, limits[-1])
                # The walk counts only if the point where it stopped is verified too.
                if weight == GAVE_UP or math.isnan(certified(problem, cost, centres[draw], furthest, work)):
                    continue
            values[stage, draw] = certified(problem, cost, centres[draw], point, work)
            if stage and (points.shape[1] == len(y) or weight == UNBOUNDED):
                assign(points[stage - 1, draw % points.shape[1]], point)
