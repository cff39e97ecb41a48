"""Dual points that are already found, as bounds for other data and other limits."""

from typing import Any

from ..._model.arrays import Array, Indices
from ..program import Batch, Matrices, Task
from .bound import dual_bound, reduce_cost
from .jit import entry_point
from .points import instance_of, parts_of


@entry_point
def price_points(
    groups: Any, points: Array, which: Indices, work: Array, bounds: Array, rates: Array
) -> None:
    """Fill `bounds` and `rates`, each (costs, draws), from ``points[cost, which[draw]]``, by `dual_bound`."""
    matrices = Matrices(*groups[0])
    batch = Batch(*groups[1])
    task = Task(*groups[2])
    m, q = matrices.K.shape
    for cost in range(len(points)):
        for draw in range(len(which)):
            problem = instance_of(
                matrices, batch, task, draw, batch.y[0], task.costs[cost], task.cost_errors[cost]
            )
            x, w, multipliers = parts_of(points[cost, which[draw]], m, q)
            reduce_cost(problem, w, multipliers, work)
            bounds[cost, draw], rates[cost, draw] = dual_bound(problem, x, w, multipliers, work)


@entry_point
def distances(y: Array, centre: Array, scale: Array, out: Array) -> None:
    """out = ‖scale·(y − centre)‖ for each row."""
    for draw in range(len(y)):
        row = y[draw]
        total = 0.0
        for i in range(len(row)):
            total += (scale[i] * (row[i] - centre[i])) ** 2
        out[draw] = total**0.5
