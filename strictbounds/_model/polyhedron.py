"""The constraint set as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import Array, Mask, frozen
from .linear_systems import (
    MEMBERSHIP_TOLERANCE,
    breaks_any,
    broken_rows,
    contradictory_rows,
    maximiser,
    natural_scale,
)
from .state_set import StateSet
from .states import States

MAX_NAMED_ROWS = 4


@dataclass(frozen=True, eq=False)
class Polyhedron(StateSet):
    """``lower <= x <= upper``, ``A x <= b`` and ``A_eq x = b_eq``: what ``model.constraints`` holds."""

    lower: Array
    upper: Array
    A: Array
    b: Array
    A_eq: Array
    b_eq: Array

    def __post_init__(self) -> None:
        for array in vars(self).values():
            frozen(array)

    @classmethod
    def intersection(cls, parts: Sequence["Polyhedron"]) -> "Polyhedron":
        """The states that lie in every part."""
        if len(parts) == 1:
            return parts[0]
        stacked = [np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)[2:]]
        lower = np.max([part.lower for part in parts], axis=0)
        upper = np.min([part.upper for part in parts], axis=0)
        return cls(lower, upper, *stacked)

    @property
    def outer(self) -> "Polyhedron":
        """The polyhedron around C that the engines work on: C itself."""
        return self

    @property
    def general_rows(self) -> int:
        """How many constraints are not plain bounds. With none, C is a box."""
        return len(self.b) + len(self.b_eq)

    def inequalities(self) -> tuple[Array, Array]:
        """All of C as one finite system Ax <= b: lower bounds, upper bounds, rows, then equalities twice."""
        unit = np.eye(len(self.lower))
        limits = self._limits()
        finite = np.isfinite(limits)
        return np.vstack([-unit, unit, self.A, self.A_eq, -self.A_eq])[finite], limits[finite]

    def describe(self, states: States) -> list[str]:
        """A short text for each row of `inequalities`."""
        texts = [f"{states.label(i)} >= {bound:g}" for i, bound in enumerate(self.lower)]
        texts += [f"{states.label(i)} <= {bound:g}" for i, bound in enumerate(self.upper)]
        texts += [f"{_row_text(row, states, f'A[{i}]')} <= {self.b[i]:g}" for i, row in enumerate(self.A)]
        texts += 2 * [
            f"{_row_text(a, states, f'A_eq[{i}]')} = {self.b_eq[i]:g}" for i, a in enumerate(self.A_eq)
        ]
        return [text for text, limit in zip(texts, self._limits(), strict=True) if np.isfinite(limit)]

    def contains(self, x: Array) -> Mask:
        """Whether the state, or each row of states, lies in C."""
        x = np.asarray(x)
        margin = 2 * MEMBERSHIP_TOLERANCE * np.abs(x)  # on a bound, a row's two terms are equal
        inside = ~((x + margin < self.lower) | (x - margin > self.upper)).any(axis=-1)
        return inside & ~breaks_any(*self._rows(), x) if self.general_rows else inside

    def breach(self, x: Array, states: States) -> str:
        """The first constraint that a state outside C breaks."""
        broken = broken_rows(*self.inequalities(), x)
        return self.describe(states)[int(broken.argmax())]

    def constrained_elements(self) -> Mask:
        """Those with a bound, or with a weight in some row."""
        bounded = np.isfinite(self.lower) | np.isfinite(self.upper)
        return bounded | self.A.any(axis=0) | self.A_eq.any(axis=0)

    def furthest(self, direction: Array, scale: Array) -> Array:
        """A vertex with the greatest direction'x. It is not finite if there is none."""
        if not self.general_rows:
            return np.where(direction < 0, self.lower, self.upper)
        vertex = maximiser(*self.inequalities(), direction, scale)
        return self.clip(vertex) if np.isfinite(vertex).all() else vertex

    def in_cvxpy(self, x: Any) -> list[Any]:
        """The finite constraints only: some backends give wrong answers for an infinite limit."""
        below, above, limited = (np.flatnonzero(np.isfinite(v)) for v in (self.lower, self.upper, self.b))
        constraints = []
        if len(below):
            constraints.append(x[below] >= self.lower[below])
        if len(above):
            constraints.append(x[above] <= self.upper[above])
        if len(limited):
            constraints.append(self.A[limited] @ x <= self.b[limited])
        if len(self.b_eq):
            constraints.append(self.A_eq @ x == self.b_eq)
        return constraints

    def clip(self, x: Array) -> Array:
        """The state, or each row of states, moved within `lower` and `upper`."""
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def pull_inside(self, origin: Array, states: Array) -> Array:
        """Clip `states` to the bounds, then shorten each step from `origin` until no row is broken."""
        clipped = self.clip(states)
        A, b = self._rows()
        steps = clipped - origin
        advance = steps @ A.T
        slack = np.maximum(b - A @ origin, 0.0)
        blocking = broken_rows(A, b, clipped, MEMBERSHIP_TOLERANCE / 10) & (advance > slack)
        shares = np.divide(slack, advance, where=blocking, out=np.ones(blocking.shape))
        reach = shares.min(axis=-1, initial=1.0, keepdims=True)
        return np.where(reach < 1, origin + reach * steps, clipped)

    def normals(self, scale: Array) -> Array:
        """The outward normal of each row of `inequalities`, when x is measured in units of `scale`."""
        return self.inequalities()[0] * scale

    def require_consistent(self, states: States) -> None:
        """Raise if it can be proved that no state satisfies the constraints."""
        crossed = (self.lower > self.upper) | (self.lower == np.inf) | (self.upper == -np.inf)
        if np.count_nonzero(crossed):
            i = int(crossed.argmax())
            raise InputError(
                f"the constraints are contradictory: {states.label(i)} has "
                f"lower = {self.lower[i]:g} and upper = {self.upper[i]:g}"
            )
        if (self.b == -np.inf).any():
            raise InputError(f"the constraints are contradictory: b[{self.b.argmin()}] is -inf")
        if not self.general_rows or self.contains(self.clip(np.zeros(states.size))):
            return
        rows = contradictory_rows(*self.inequalities())
        if len(rows):
            texts = self.describe(states)
            named = "; ".join(texts[row] for row in rows[:MAX_NAMED_ROWS])
            more = f"; and {len(rows) - MAX_NAMED_ROWS} more" if len(rows) > MAX_NAMED_ROWS else ""
            raise InputError(
                f"the constraints are contradictory, since no state satisfies all of: {named}{more}. "
                "Loosen or remove one of these"
            )

    def _natural_scale(self) -> Array:
        return natural_scale(*self.inequalities()) if self.general_rows else np.ones(len(self.lower))

    def _rows(self) -> tuple[Array, Array]:
        """All but the bounds, as Ax <= b."""
        return np.vstack([self.A, self.A_eq, -self.A_eq]), np.concatenate([self.b, self.b_eq, -self.b_eq])

    def _limits(self) -> Array:
        return np.concatenate([-self.lower, self.upper, self.b, self.b_eq, -self.b_eq])


def _row_text(row: Array, states: States, fallback: str) -> str:
    used = np.flatnonzero(row).tolist()
    if not 0 < len(used) <= 3:
        return f"{fallback} x"
    terms = " ".join(f"{'-' if row[i] < 0 else '+'} {abs(row[i]):g} {states.label(i)}" for i in used)
    return terms.replace("+ 1 ", "+ ").replace("- 1 ", "- ").removeprefix("+ ")
