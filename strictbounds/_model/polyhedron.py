"""The constraint set as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from .._support.errors import InputError
from .arrays import Array, Mask, frozen
from .states import States

MEMBERSHIP_TOLERANCE = 1e-9  # relative to the size of the terms in each constraint


@dataclass(frozen=True, eq=False)
class Polyhedron:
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

    def violations(self, x: Array) -> Mask:
        """Which rows of `inequalities` the state, or each row of states, breaks beyond rounding."""
        A, b = self.inequalities()
        return x @ A.T - b > MEMBERSHIP_TOLERANCE * (np.abs(x) @ np.abs(A).T + np.abs(b))

    def contains(self, x: Array) -> Mask:
        """Whether the state, or each row of states, lies in C."""
        return np.logical_not(self.violations(x).any(axis=-1))

    def require_consistent(self, states: States) -> None:
        """Raise if no state satisfies the constraints."""
        crossed = (self.lower > self.upper) | (self.lower == np.inf) | (self.upper == -np.inf)
        if np.count_nonzero(crossed):
            i = int(crossed.argmax())
            raise InputError(
                f"the constraints are contradictory: {states.label(i)} has "
                f"lower = {self.lower[i]:g} and upper = {self.upper[i]:g}"
            )
        if not len(self.b) + len(self.b_eq):
            return
        if (self.b == -np.inf).any() or not self._has_member():
            raise InputError(
                "the constraints are contradictory: the rows of A and A_eq exclude each other or the bounds, "
                "so no state is feasible"
            )

    def _limits(self) -> Array:
        return np.concatenate([-self.lower, self.upper, self.b, self.b_eq, -self.b_eq])

    def _has_member(self) -> bool:
        if self.contains(np.clip(0.0, self.lower, self.upper)):
            return True
        from scipy.optimize import linprog

        A, b = self.inequalities()
        system = _equilibrated(np.column_stack([A, b]))
        outcome = linprog(np.zeros(A.shape[1]), system[:, :-1], system[:, -1], bounds=(None, None))
        return outcome.status != 2


def _equilibrated(system: Array) -> Array:
    """Scale rows and columns of [A b] so that entries are near 1, whatever the units were."""
    present = system != 0
    logs = np.log(np.abs(system), where=present, out=np.zeros_like(system))
    # Stand-ins for infinity, such as 1e20, must not set the scale.
    counted = present.copy()
    counted[:, -1] &= system[:, -1] < 0
    for _ in range(20):
        for axis in (1, 0):
            total = (logs * counted).sum(axis, keepdims=True)
            logs -= total / np.maximum(counted.sum(axis, keepdims=True), 1)
    return np.sign(system) * np.exp(np.minimum(logs, 200.0))


def _row_text(row: Array, states: States, fallback: str) -> str:
    used = np.flatnonzero(row).tolist()
    if not 0 < len(used) <= 3:
        return f"{fallback} x"
    terms = " ".join(f"{'-' if row[i] < 0 else '+'} {abs(row[i]):g} {states.label(i)}" for i in used)
    return terms.replace("+ 1 ", "+ ").replace("- 1 ", "- ").removeprefix("+ ")
