"""What engines solve: minimise cost'x subject to ‖y − Kx‖² <= r² and lower <= (x, Gx) <= upper."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._model.arrays import Array


@dataclass(frozen=True, eq=False)
class Program:
    """The matrices, which no draw changes. Columns of K have norm 1 or 0, and rows of G are of size 1."""

    K: Array  # (m, q), C-ordered
    G: Array  # (g, q), C-ordered

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """m, q and g."""
        return len(self.K), self.K.shape[1], len(self.G)

    @cached_property
    def tied(self) -> Array:
        """1 for each variable that K or G involves, else 0."""
        return 1.0 * (self.K.any(axis=0) | self.G.any(axis=0))


@dataclass(frozen=True, eq=False)
class Batch:
    """The draws. The last three arrays have a row for each draw, or one row for all."""

    y: Array  # (draws, m)
    lower: Array  # (draws or 1, q + g)
    upper: Array
    feasible: Array  # (draws or 1, q + g): x and Gx at some point within the bounds

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, draws: Any) -> "Batch":
        bounds = (
            table if len(table) == 1 else table[draws] for table in (self.lower, self.upper, self.feasible)
        )
        return Batch(self.y[draws], *bounds)
