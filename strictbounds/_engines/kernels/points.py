"""What an engine proposes, and the problem that it is judged against.

A *point* is one vector: x (q), then w (m), then the rows' multipliers (g), then r². The dual part is feasible
when cost − K'w − G'multipliers has the signs that the bounds need. The last entry has three special values.
"""

import math
from typing import NamedTuple

from ..._model.arrays import Array
from ..program import Batch, Matrices, Task
from .jit import spliced

FIT = -1.0  # the point minimises the misfit
RAY = math.inf  # x is a direction in which the cost falls without limit
NOTHING = math.nan


class Instance(NamedTuple):
    """A program with one cost, and with the data, bounds and margin of one draw."""

    K: Array
    G: Array
    G_errors: Array
    tied: Array
    y: Array
    lower: Array
    upper: Array
    cost: Array
    cost_errors: Array
    blur: float
    size: float


@spliced
def instance_of(
    matrices: Matrices, batch: Batch, task: Task, draw: int, y: Array, cost: Array, cost_errors: Array
) -> Instance:
    """The problem of one draw, with the data `y`."""
    K, G, G_errors, tied = matrices
    own = min(draw, len(batch.lower) - 1)
    margin = task.margins[min(draw, len(task.margins) - 1)]
    lower, upper = batch.lower[own], batch.upper[own]
    return Instance(K, G, G_errors, tied, y, lower, upper, cost, cost_errors, margin[0], margin[1])


@spliced
def parts_of(point: Array, m: int, q: int) -> tuple[Array, Array, Array]:
    """x, w and the multipliers."""
    return point[:q], point[q : q + m], point[q + m : -1]
