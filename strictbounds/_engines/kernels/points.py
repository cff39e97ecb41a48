"""What an engine proposes, and the problem that it is judged against.

A *point* is one vector: x (q), then w (m), then the rows' multipliers (g), then r². The dual part is feasible
when cost − K'w − G'multipliers has the signs that the bounds need. The last entry has three special values.
"""

import math
from typing import NamedTuple

from ..._model.arrays import Array
from .jit import spliced

FIT = -1.0  # the point minimises the misfit
RAY = math.inf  # x is a direction in which the cost falls without limit
NOTHING = math.nan


class Instance(NamedTuple):
    """A program with the data and bounds of one draw."""

    K: Array
    G: Array
    tied: Array
    y: Array
    lower: Array
    upper: Array


@spliced
def parts_of(point: Array, m: int, q: int) -> tuple[Array, Array, Array]:
    """x, w and the multipliers."""
    return point[:q], point[q : q + m], point[q + m : -1]
