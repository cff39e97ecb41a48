"""Sets that bound a norm: what the engines need of ellipsoids and norm balls alike."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import EPSILON, Array, Mask
from .linear_systems import MEMBERSHIP_TOLERANCE
from .polyhedron import Polyhedron
from .state_set import StateSet
from .states import States

INSIDE = 1 - 1e-7  # states that are handed out keep within this size, whatever an optimiser's tolerance
EXTENTS = (1e-280, 1e280)  # beyond these, sums of an extent or of its inverse could overflow


def require_workable(extents: list[float], name: str) -> None:
    """Refuse a set that is too small or too large for floating point."""
    least, greatest = EXTENTS
    for extent in extents:
        if not least <= extent <= greatest:
            raise InputError(
                f"{name} is {extent:g}, but must lie between {least:g} and {greatest:g}. Change the units "
                "of the state, or use A_eq to fix it, or leave out a bound that is to have no effect"
            )


class CurvedSet(StateSet):
    """The states with ‖gauge·(rows·x − centre)‖ <= 1, in the norm of this `order`.

    Ends are proved from `rows`, `outer` and `greatest` alone. The rest serves to propose them.
    """

    rows: Array  # (m, p)
    centre: Array  # (m,)
    gauge: Array  # (m, m), invertible
    order: int  # 1 or 2
    outer: Polyhedron  # holds the set, and limits each entry of rows·x on both sides

    @abstractmethod
    def greatest(self, weights: Array) -> Array:
        """At least the greatest weights'(rows·x) over the set, despite rounding, for each row of weights."""

    @abstractmethod
    def statement(self, states: States) -> str:
        """The constraint as text."""

    def size(self, x: Array) -> Array:
        """The factor by which the set would have to grow to hold the state, or each row of states."""
        with np.errstate(over="ignore", invalid="ignore"):  # a state far outside gets no finite size
            return np.linalg.norm((x @ self.rows.T - self.centre) @ self.gauge.T, self.order, axis=-1)

    def size_in_cvxpy(self, x: Any) -> Any:
        """`size`, for a cvxpy expression."""
        import cvxpy as cp

        return cp.norm(self.gauge @ (self.rows @ x - self.centre), self.order)

    def contains(self, x: Array) -> Mask:
        """Whether the state, or each row of states, lies in the set, up to rounding."""
        x = np.asarray(x)
        size = self.size(x)
        with np.errstate(over="ignore"):
            terms = np.abs(x) @ np.abs(self.rows).T @ np.abs(self.gauge).sum(axis=0)
        return np.isfinite(size) & (size <= 1 + MEMBERSHIP_TOLERANCE + 4 * EPSILON * terms)

    def in_cvxpy(self, x: Any) -> list[Any]:
        """One bound on a norm, a little tighter so that an optimiser's answer is a member."""
        return [self.size_in_cvxpy(x) <= INSIDE]

    def breach(self, x: Array, states: States) -> str:
        """The constraint, and by how much the state breaks it."""
        return f"{self.statement(states)}, which would have to be {self.size(x):.4g} times as large"

    def constrained_elements(self) -> Mask:
        """Those with a weight in some row."""
        return self.rows.any(axis=0)

    def _natural_scale(self) -> Array:
        return self.outer._natural_scale()
