"""Dual points that are already found, as bounds for other data and other limits."""

import math
from typing import Any

from ..._model.arrays import Array, Indices
from ..program import Batch, Matrices, Task
from .bound import dual_bound, reduce_cost
from .jit import entry_point
from .points import instance_of, parts_of
from .vectors import dot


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
def weigh_rows(y: Array, scale: Array, weights: Array, products: Array) -> float:
    """The largest ‖scale·(row − y[0])‖ of any whole row. If `products` has room, fills it for two weights."""
    centre, first, second = y[0], weights[0], weights[-1]
    largest = 0.0
    for draw in range(len(y)):
        row = y[draw]
        squares = on_first = on_second = 0.0
        if len(products):
            for i in range(len(row)):
                squares += (scale[i] * (row[i] - centre[i])) ** 2
                on_first += first[i] * row[i]
                on_second += second[i] * row[i]
            products[0, draw], products[1, draw] = on_first, on_second
        else:
            for i in range(len(row)):
                squares += (scale[i] * (row[i] - centre[i])) ** 2
        if squares > largest and (squares < math.inf or math.isfinite(dot(row, scale))):
            largest = squares
    return math.sqrt(largest)
