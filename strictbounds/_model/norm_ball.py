"""The states with a bound on ‖Ax‖, such as a limit on roughness or on total variation."""

import numpy as np

from .arrays import EPSILON, Array, frozen
from .curved_set import CurvedSet, require_workable
from .polyhedron import Polyhedron
from .states import States


def within_each_row(rows: Array, bound: float) -> Polyhedron:
    """‖rows·x‖ <= bound in the maximum norm."""
    far = np.full(rows.shape[1], np.inf)
    limits = np.full(2 * len(rows), bound)
    return Polyhedron(-far, far, np.vstack([rows, -rows]), limits, rows[:0], np.zeros(0))


class NormBall(CurvedSet):
    """‖rows·x‖ <= bound, in the norm of order 1 or 2. `name` says what that norm measures."""

    def __init__(self, rows: Array, bound: float, order: int, name: str) -> None:
        require_workable([bound], f"the bound on {name}")
        self.rows = frozen(rows)
        self.centre = np.zeros(len(rows))
        self.gauge = np.eye(len(rows)) / bound
        self.order = order
        self.outer = within_each_row(rows, bound)
        self._bound = bound
        self._name = name

    def greatest(self, weights: Array) -> Array:
        """The bound times the dual norm of the weights, rounded up."""
        dual_norm = np.linalg.norm(weights, np.inf if self.order == 1 else 2, axis=-1)
        return self._bound * dual_norm * (1 + (len(self.rows) + 4) * EPSILON)

    def statement(self, states: States) -> str:
        """What is bounded, and by how much."""
        return f"{self._name} <= {self._bound:g}"
