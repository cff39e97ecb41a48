"""The path engine's loop over draws, in stages: first the fit, then each cost.

One typical draw, the anchor, is solved first. Every draw then starts from the anchor's active set and
factorisation, so it needs few steps, and no rounding error passes from draw to draw.
"""

import math
from typing import Any, NamedTuple

from ..._model.arrays import Array, Indices, Mask
from ..program import Answers, Batch, Matrices, Task
from .descent import GAVE_UP, UNBOUNDED, descend
from .jit import entry_point, spliced
from .points import FIT, Instance, instance_of
from .tableau import Tableau, tableau_in, unreached_norm
from .transfer import cold_start, copy_tableau, record, record_ray, set_bounds, set_cost, set_data
from .vectors import assign, dot
from .verify import certified
from .walk import blurred, walk


class Workspace(NamedTuple):
    """What the path engine needs beside the problem."""

    typical_y: Array  # (m,): the anchor's data
    careful: bool  # carry Q through every step
    floats: Array  # (3, room): zeroed room for three tableaus
    indices: Indices
    scratch: Array  # (6, width): zeroed room for six points
    stop: Mask  # (1,): another thread sets it to end the work early


def solve_batch(matrices: Matrices, batch: Batch, task: Task, workspace: Workspace, answers: Answers) -> None:
    """Fill `answers`. The tuples go in without their names, which numba is slow to read."""
    _solve_stages(matrices[:], batch[:], task[:], workspace[:], answers[:])


@entry_point
def _solve_stages(*groups: Any) -> None:
    """Stage 0 is the fit, and stage c + 1 is cost c."""
    matrices = Matrices(*groups[0])
    batch = Batch(*groups[1])
    task = Task(*groups[2])
    workspace = Workspace(*groups[3])
    answers = Answers(*groups[4])
    m, q = matrices.K.shape
    g = len(matrices.G)
    fitted = tableau_in(workspace.floats[0], workspace.indices[0], m, q, g, True)
    anchor = tableau_in(workspace.floats[1], workspace.indices[1], m, q, g, True)
    t = tableau_in(workspace.floats[2], workspace.indices[2], m, q, g, workspace.careful)
    point = workspace.scratch[0]
    furthest = workspace.scratch[1]
    no_cost = workspace.scratch[2, :q]
    work = workspace.scratch[3:]
    stop = workspace.stop
    typical = instance_of(matrices, batch, task, 0, workspace.typical_y, no_cost, no_cost)
    cold_start(fitted, typical, batch.feasible[0])

    for stage in range(len(answers.values)):
        cost = task.costs[stage - 1] if stage else no_cost
        cost_errors = task.cost_errors[stage - 1] if stage else no_cost
        _place_anchor(anchor, fitted, cost, _anchor_radius2(fitted, task) if stage else FIT, stop)
        if not stage:
            copy_tableau(fitted, anchor)

        for draw in range(len(batch.y)):
            if stop[0]:
                return
            misfit = answers.values[0, draw]
            radius2 = task.allowance[draw] + (misfit if task.above_fit else 0.0) if stage else FIT
            if stage and (radius2 < misfit or not radius2 >= 0.0):
                continue
            problem = instance_of(matrices, batch, task, draw, batch.y[draw], cost, cost_errors)
            centre = answers.centres[draw]
            _start_from_anchor(t, anchor, batch, draw)
            weight = _find_point(t, problem, point, radius2, stop)
            if not stage and weight != GAVE_UP:
                assign(centre, point)
            walks = stage > 0 and _may_walk(weight, radius2, task.face_limits, problem)
            enough = task.enough[draw, stage - 1] if walks and len(task.enough) else -math.inf
            spared = walks and dot(cost, point[:q]) < enough
            if walks and not spared:
                weight = walk(t, problem, point, weight, task.face_limits, stop)
                record(t, problem, furthest, weight, blurred(task.face_limits[-1], problem))
                # The walk counts only if the point where it stopped is verified too.
                if math.isnan(certified(problem, centre, furthest, work)[0]):
                    continue
            if weight == GAVE_UP:
                continue
            answers.values[stage, draw], answers.proved[stage, draw] = certified(problem, centre, point, work)
            if spared and answers.values[stage, draw] > enough:
                answers.values[stage, draw] = enough
            if stage:
                _keep_point(answers, stage - 1, draw, point, weight == UNBOUNDED)


@spliced
def _anchor_radius2(fitted: Tableau, task: Task) -> float:
    """The first draw's r², for the anchor's fit; never so small that the ball is empty."""
    misfit = unreached_norm(fitted, len(fitted.slope)) ** 2
    return misfit + task.allowance[0] if task.above_fit else max(task.allowance[0], misfit + 1.0)


@spliced
def _place_anchor(anchor: Tableau, fitted: Tableau, cost: Array, radius2: float, stop: Mask) -> None:
    """Take the anchor from its fit to the optimum of `cost`. One that finds no optimum is only reset."""
    for attempt in range(2):
        copy_tableau(anchor, fitted)
        set_cost(anchor, cost)
        if attempt or descend(anchor, radius2, stop) >= 0.0:
            break


@spliced
def _start_from_anchor(t: Tableau, anchor: Tableau, batch: Batch, draw: int) -> None:
    """Give `t` the anchor's active set, with the bounds and data of one draw."""
    copy_tableau(t, anchor)
    own = min(draw, len(batch.lower) - 1)
    if own:
        set_bounds(t, batch.lower[own], batch.upper[own], batch.feasible[own])
    set_data(t, anchor, batch.y[draw])


@spliced
def _find_point(t: Tableau, problem: Instance, point: Array, radius2: float, stop: Mask) -> float:
    """Descend, and put the optimum or the ray in `point`. Returns what `descend` does."""
    weight = descend(t, radius2, stop)
    if weight == UNBOUNDED:
        record_ray(t, point)
    elif weight != GAVE_UP:
        record(t, problem, point, weight, radius2)
    return weight


@spliced
def _may_walk(weight: float, radius2: float, face_limits: Array, problem: Instance) -> bool:
    """Whether the ball holds this end, and some face allows a larger one."""
    if not len(face_limits):
        return False
    return 0.0 < weight < math.inf and radius2 < blurred(face_limits[-1], problem)


@spliced
def _keep_point(answers: Answers, cost: int, draw: int, point: Array, is_ray: bool) -> None:
    """Store a point if all are kept; else only a ray."""
    rows = answers.points.shape[1]
    if is_ray or rows == len(answers.centres):
        assign(answers.points[cost, draw % rows], point)
