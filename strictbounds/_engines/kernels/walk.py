"""Following the path outward, segment by segment, for a radius that depends on the face."""

import math

from ..._model.arrays import Array, Mask
from .descent import GAVE_UP, iteration_limit
from .jit import kernel, spliced
from .points import Instance
from .steps import GRADIENT_NOISE, current_u2, first_block, move, solve_pull, solve_step, weight_for
from .tableau import DEPENDENT, Tableau, hold, release, unreached_norm
from .transfer import record
from .vectors import clear

TIE = 1e-11  # a segment this short, beside λ, is a tie between two events; its point ends the previous one


@kernel
def walk(t: Tableau, problem: Instance, point: Array, weight: float, limits: Array, stop: Mask) -> float:
    """From the path's point at λ = `weight`, go out to misfit ``limits[m]``.

    The last point whose misfit is at most ``limits[d]``, where d = m − k + 1 on a segment with k free
    coordinates, replaces `point`. Returns the final λ, or `GAVE_UP`, as also when `stop` is set.
    """
    q = len(t.slope)
    m = len(t.W) - 1
    limit = iteration_limit(t)
    for iteration in range(limit):
        if stop[0]:
            break
        k = t.order[-1]
        u2 = current_u2(t)
        tail2 = unreached_norm(t, q) ** 2
        solve_pull(t)
        entering, to_entry = _next_entry(t, weight, math.sqrt(u2))
        clear(t.step)
        for i in range(k):
            t.work[i] = -t.u[i]
        solve_step(t, k)
        to_finish = max(weight_for(blurred(limits[m], problem) - tail2, u2) - weight, 0.0)
        blocker, length = first_block(t, min(to_entry, to_finish), iteration > limit // 2)
        if length == math.inf:
            return math.inf
        spare = blurred(limits[min(m - k + 1, m)], problem) - tail2  # with k = 0, u is empty and none is used
        accepted = min(weight_for(spare, u2) - weight, length) if u2 > 0.0 else 0.0
        if accepted > TIE * weight:
            move(t, accepted, blocker if accepted == length else -1)
            record(t, problem, point, weight + accepted, tail2 + (weight + accepted) ** 2 * u2)
        else:
            accepted = 0.0
        move(t, length - accepted, blocker)
        weight += length
        for i in range(k):
            t.W[i, q] = weight * t.u[i]
        if blocker >= 0:
            hold(t, blocker)
        elif to_finish <= to_entry:
            return weight
        else:
            release(t, entering)
    return GAVE_UP


@spliced
def blurred(limit: float, problem: Instance) -> float:
    """A limit on the misfit, with the draw's blur added to its radius."""
    return (math.sqrt(limit) + problem.blur) ** 2


@kernel
def _next_entry(t: Tableau, weight: float, u_norm: float) -> tuple[int, float]:
    """The held coordinate whose multiplier first reaches zero as λ grows, and the growth until then."""
    entering, growth = -1, math.inf
    for j in range(len(t.slope)):
        can_rise, can_fall = t.value[j] < t.upper[j], t.value[j] > t.lower[j]
        if can_rise and can_fall:
            until = 0.0  # held by no bound, so part of the face, unless it is free already
        elif max(-t.slope[j] * can_rise, t.slope[j] * can_fall) > GRADIENT_NOISE * (u_norm + abs(t.T[-1, j])):
            until = max(t.pull[j] / t.slope[j] - weight, 0.0)
        else:
            continue
        if until < growth and unreached_norm(t, j) > DEPENDENT:
            entering, growth = j, until
    return entering, growth
