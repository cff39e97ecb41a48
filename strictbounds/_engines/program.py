"""What engines solve: minimise cost'x subject to ‖y − Kx‖² <= r² and lower <= (x, Gx) <= upper."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array
from .._model.factorisation import column_norms

NO_MARGINS = np.zeros((1, 2))
NEVER_ENOUGH = np.zeros((0, 0))


class Matrices(NamedTuple):
    """The arrays of a `Program`, in a form that kernels accept."""

    K: Array
    G: Array
    G_errors: Array
    tied: Array


@dataclass(frozen=True, eq=False)
class Program:
    """The matrices, which no draw changes. Columns of K have norm at most 1, and rows of G are of size 1."""

    K: Array  # (m, q), C-ordered
    G: Array  # (g, q), C-ordered
    G_errors: Array  # how far each entry of G can be from the user's exact one, beyond rounding

    @classmethod
    def without_rows(cls, K: Array) -> "Program":
        """A program with bounds only."""
        return cls(K, K[:0], K[:0])

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """m, q and g."""
        return len(self.K), self.K.shape[1], len(self.G)

    @cached_property
    def tied(self) -> Array:
        """How strongly K or G involves each variable: at most 1."""
        norms = column_norms(self.K)
        return np.maximum(norms, np.abs(self.G).max(axis=0)) if len(self.G) else norms

    @cached_property
    def matrices(self) -> Matrices:
        """What kernels are given."""
        return Matrices(self.K, self.G, self.G_errors, self.tied)

    @cached_property
    def operations(self) -> int:
        """About the arithmetic of one hard end: a few steps for each variable and row, over the tableau."""
        m, q, g = self.shape
        return 4 * (q + g) * (m + g + 1) * (q + m)


class Batch(NamedTuple):
    """The draws. Every array but `y` has a row for each draw, or one row for all."""

    y: Array  # (draws, m)
    lower: Array  # (draws or 1, q + g)
    upper: Array
    feasible: Array  # (draws or 1, q + g): x and Gx at some point within the bounds

    def take(self, draws: Any) -> "Batch":
        """Some of the draws."""
        return Batch(self.y[draws], *(table if len(table) == 1 else table[draws] for table in self[1:]))


class Task(NamedTuple):
    """What to find for each draw: the fit, then the least value of each cost within the ball.

    r² is `allowance`, plus the draw's least misfit if `above_fit`. With `face_limits`, an end goes on outward
    to the last point whose misfit is within ``face_limits[d]``, d being the codimension of that point's face.
    """

    costs: Array  # (c, q)
    allowance: Array  # (draws,)
    above_fit: bool = True
    face_limits: Array = np.zeros(0)
    cost_errors: Array = np.zeros((0, 0))  # (c, q): how far each can be from the user's exact cost
    margins: Array = NO_MARGINS  # (draws or 1, 2): the blur, which `allowance` already holds, and the size
    enough: Array = NEVER_ENOUGH  # (draws or 0, c): an end below this needs no walk, and is reported below it

    def take(self, draws: Any) -> "Task":
        """For some of the draws."""
        margins = self.margins if len(self.margins) == 1 else self.margins[draws]
        enough = self.enough[draws] if len(self.enough) else self.enough
        return self._replace(allowance=self.allowance[draws], margins=margins, enough=enough)

    def for_costs(self, costs: Any) -> "Task":
        """For some of the costs, each walked in full."""
        if not len(self.costs):
            return self._replace(cost_errors=self.costs)
        return self._replace(
            costs=self.costs[costs], cost_errors=self.cost_errors[costs], enough=NEVER_ENOUGH
        )

    def radius2(self, misfit: Array) -> Array:
        """r² for each draw."""
        return self.allowance + misfit if self.above_fit else self.allowance


class Answers(NamedTuple):
    """Verified results. A value is NaN if it failed, or if the ball holds no feasible point."""

    values: Array  # (1 + c, draws): the least misfit, then a certified lower bound on each cost
    proved: Array  # the same shape: the lower bound that each candidate proves, even if it is no optimum
    centres: Array  # (draws, q): the fits
    points: Array  # (c, draws, width) if they are kept; else (c, 1, width), holding a ray if there was one

    @classmethod
    def blank(cls, program: Program, draws: int, costs: int, keep: bool) -> "Answers":
        """Room for answers, with none found yet."""
        table = np.empty((2, 1 + costs, draws))
        table.fill(np.nan)
        points = np.zeros((costs, draws if keep else 1, sum(program.shape) + 1))
        return cls(table[0], table[1], np.zeros((draws, program.shape[1])), points)
