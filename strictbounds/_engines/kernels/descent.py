"""From any feasible point to the end of an interval, one active-set change at a time.

On each face, λ is set so that the face's minimiser has misfit r². So the search goes straight to the path's
point of that radius, from whatever active set it is given, without visiting the path's earlier segments.
"""

import math

from ..._model.arrays import Mask
from .jit import inlined, kernel
from .steps import GRADIENT_NOISE, current_u2, first_block, move, solve_pull, solve_step, weight_for
from .tableau import CANCELLED, Tableau, hold, release, unreached_norm
from .vectors import clear

UNBOUNDED = -1.0  # in place of λ
GAVE_UP = -2.0


@kernel
def iteration_limit(t: Tableau) -> int:
    """Far more steps than any search needs unless it cycles."""
    return 60 * len(t.value) + 200


@kernel
def descend(t: Tableau, radius2: float, stop: Mask) -> float:
    """Minimise the cost within misfit `radius2`, or minimise the misfit if that radius cannot be reached.

    Returns λ: 0 if the radius was not reached, inf if the constraints alone stop the cost, or `UNBOUNDED`
    with the ray left in `step`, or `GAVE_UP`, as also when `stop` is set.
    """
    q = len(t.slope)
    limit = iteration_limit(t)
    refitting = False  # the last release was for the misfit, so the next target must be too
    entered = barred = -1
    for iteration in range(limit):
        if stop[0]:
            break
        careful = iteration > limit // 2
        u2 = current_u2(t)
        spare = radius2 - unreached_norm(t, q) ** 2
        weight = 0.0 if refitting or spare < 0.0 else weight_for(spare, u2)
        blocker, length = _approach(t, weight if u2 > 0.0 else 0.0, careful)
        if length > 0.0:
            barred = -1
        elif blocker == entered:
            barred = entered  # its gradient was rounding error
        entered = -1
        if blocker >= 0:
            hold(t, blocker)
            continue
        if refitting and spare > 0.0:
            refitting = False
            continue
        entered, heading = _most_wanted(t, weight, max(radius2, radius2 - spare), barred, careful)
        if entered < 0:
            return weight
        refitting = weight == 0.0
        if not release(t, entered):
            if not _slide(t, heading, careful):
                return UNBOUNDED
            entered = -1
    return GAVE_UP


@inlined
def _approach(t: Tableau, weight: float, careful: bool) -> tuple[int, float]:
    """Move toward the face's minimiser for λ = `weight`, as far as the constraints allow."""
    q, k = len(t.slope), t.order[-1]
    clear(t.step)
    for i in range(k):
        t.work[i] = t.W[i, q] - weight * t.u[i]
    solve_step(t, k)
    blocker, length = first_block(t, 1.0, careful)
    move(t, length, blocker)
    for i in range(k):
        t.W[i, q] += length * (weight * t.u[i] - t.W[i, q])
    return blocker, length


@inlined
def _most_wanted(t: Tableau, weight: float, misfit: float, barred: int, by_label: bool) -> tuple[int, float]:
    """The held coordinate whose release helps most, and its direction; −1 at the optimum."""
    solve_pull(t)
    on_cost, on_misfit = (1.0, 0.0) if weight == math.inf else (weight, 1.0)
    noise = GRADIENT_NOISE * on_misfit * math.sqrt(max(misfit, 1.0))
    gains, cost = t.work, t.T[-1]
    for j in range(len(t.slope)):  # no branches, so that it vectorises
        descent = on_misfit * t.pull[j] - on_cost * t.slope[j]
        usable = max(descent * (t.value[j] < t.upper[j]), -descent * (t.value[j] > t.lower[j]))
        gains[j] = usable - noise - GRADIENT_NOISE * on_cost * abs(cost[j])
    if barred >= 0:
        gains[barred] = 0.0
    best, best_gain = -1, 0.0
    for j in range(len(t.slope)):
        if gains[j] > best_gain and not (by_label and best >= 0 and t.label[j] > t.label[best]):
            best, best_gain = j, 0.0 if by_label else gains[j]
    return best, math.copysign(1.0, on_misfit * t.pull[best] - on_cost * t.slope[best])


@kernel
def _slide(t: Tableau, heading: float, careful: bool) -> bool:
    """A simplex step: move along the null vector that the last release made. False if nothing blocks it."""
    last = t.order[-1] - 1
    clear(t.step)
    t.step[t.order[last]] = heading
    for i in range(last):
        t.work[i] = -heading * t.W[i, t.order[last]]
    solve_step(t, last)
    largest = 0.0
    for slot in range(len(t.step)):
        largest = max(largest, abs(t.step[slot]))
    for slot in range(len(t.step)):
        if abs(t.step[slot]) < CANCELLED * largest:
            t.step[slot] = 0.0
    blocker, length = first_block(t, math.inf, careful)
    if blocker < 0:
        return False
    move(t, length, blocker)
    hold(t, blocker)
    return True
