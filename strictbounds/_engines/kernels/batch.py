"""The path engine's loop over costs and draws.

One typical draw, the anchor, is solved first. Every draw then starts from the anchor's active set and
factorisation, so it needs few steps, and no rounding error passes from draw to draw.
"""

import math

from ..._model.arrays import Array
from .candidates import Candidates
from .descent import GAVE_UP, UNBOUNDED, descend
from .jit import entry_point
from .tableau import Tableau, unreached_norm
from .transfer import copy_tableau, record, record_ray, set_bounds, set_cost, set_data
from .walk import walk


@entry_point
def solve_batch(
    base: Tableau,
    anchor: Tableau,
    t: Tableau,
    K: Array,
    y: Array,
    lower: Array,
    upper: Array,
    feasible: Array,
    costs: Array,
    radius2: Array,
    anchor_room: float,
    limits: Array,
    out: Candidates,
    furthest: Candidates,
) -> None:
    """Fill `out` for every cost and draw, starting from `base`. A negative `radius2` asks for the fit.

    The anchor's radius² is the misfit of `base` plus `anchor_room`. With `limits`, each end walks on outward
    (see `walk`), and `furthest` gets the point where the walk stopped.
    """
    anchor_radius2 = unreached_norm(base, K.shape[1]) ** 2 + anchor_room if radius2[0] >= 0.0 else -1.0
    for c in range(len(costs)):
        copy_tableau(anchor, base)
        set_cost(anchor, costs[c])
        if descend(anchor, anchor_radius2) < 0.0:
            copy_tableau(anchor, base)
            set_cost(anchor, costs[c])
        for draw in range(len(y)):
            copy_tableau(t, anchor)
            if len(lower) > 1:
                set_bounds(t, lower[draw], upper[draw], feasible[draw])
            set_data(t, anchor, y[draw])
            row = c * len(y) + draw
            weight = descend(t, radius2[draw])
            if weight == UNBOUNDED:
                record_ray(t, out, row)
                record_ray(t, furthest, row)
            elif weight != GAVE_UP:
                record(t, out, row, K, y[draw], weight, radius2[draw])
            if len(limits) and weight > 0.0:
                if weight < math.inf and radius2[draw] < limits[-1]:
                    weight = walk(t, weight, limits, out, row, K, y[draw])
                if weight != GAVE_UP:
                    record(t, furthest, row, K, y[draw], weight, max(radius2[draw], limits[-1]))
