"""What a search is asked, and what it finds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array, Mask
from .program import Program


class Ball(NamedTuple):
    """The misfit allowed: one number or one for each draw, above s² or in all. See `Task` for face limits."""

    allowance: Any
    above_fit: bool = True
    face_limits: Array = np.zeros(0)
    enough: Array | None = None  # (draws, 2k): a walk may be left out for an end that is already below this


class Found(NamedTuple):
    """The verified points behind the ends, on leading axes (2k, draws)."""

    x: Array
    w: Array
    multipliers: Array
    radius2: Array


@dataclass(eq=False)
class Caveats:
    """The costs that need a note, in any draw."""

    rays: dict[int, Array] = field(default_factory=dict)  # an unbounded cost's direction in the state
    widened: set[int] = field(default_factory=set)  # valid, but noticeably beyond the optimum
    uncertified: set[int] = field(default_factory=set)  # an end was found, but no margin is finite

    def __or__(self, other: "Caveats") -> "Caveats":
        return Caveats(
            self.rays | other.rays, self.widened | other.widened, self.uncertified | other.uncertified
        )


@dataclass(eq=False)
class Ends:
    """What a search found. Cost c < k is h_c, and cost k + c is −h_c. What was not found is NaN."""

    values: Array  # (2k, draws): a certified lower bound on each cost
    s2: Array  # (draws,)
    radius2: Array  # (draws,)
    contradictory: Mask  # (draws,): the limits and C have no state in common
    points: Array  # (2k, draws or 0, width), on request
    program: Program
    caveats: Caveats = field(default_factory=Caveats)
    fallbacks: int = 0
    tilts: Array | None = None  # (2k, draws, rows of the curved sets): `points` are for the tilted costs

    @property
    def found(self) -> Found:
        """The parts of `points`."""
        m, q, _ = self.program.shape
        points = self.points
        return Found(points[..., :q], points[..., q : q + m], points[..., q + m : -1], points[..., -1])

    def split(self) -> tuple[Array, Array]:
        """Lower and upper ends, each (draws, k)."""
        k = len(self.values) // 2
        return self.values[:k].T.copy(), 0.0 - self.values[k:].T

    def lengths(self) -> Array:
        """(draws, k)."""
        lower, upper = self.split()
        return upper - lower
