"""Constraints as users state them, before the size and names of the state are known."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import Array, as_rows, as_vector
from .intersection import Intersection, intersect
from .polyhedron import Polyhedron
from .state_set import StateSet
from .states import States


class Constraints:
    """The set C of allowed states: ``lower <= x <= upper``, ``A x <= b`` and ``A_eq x = b_eq``.

    Combine sets with ``&``. They are checked when a `LinearModel` is built from them.

    Parameters
    ----------
    lower, upper : float, (p,) array or mapping, optional
        Bounds; infinite entries mean none. A mapping's keys are positions, names or patterns,
        as in ``{"co2_*": 0}``; later keys override earlier ones.
    A, b : (rows, p) and (rows,) arrays, optional
    A_eq, b_eq : (rows, p) and (rows,) arrays, optional
    """

    def __init__(
        self,
        lower: Any = None,
        upper: Any = None,
        A: Any = None,
        b: Any = None,
        A_eq: Any = None,
        b_eq: Any = None,
    ) -> None:
        self._parts: tuple[Callable[[States], StateSet], ...] = (
            partial(_explicit, lower, upper, A, b, A_eq, b_eq),
        )

    @classmethod
    def increasing(cls, elements: Any = None) -> "Constraints":
        """The `elements` (positions, names or a pattern; default all) never fall."""
        return cls._of(partial(_shape, 1, -1.0, None, elements))

    @classmethod
    def decreasing(cls, elements: Any = None) -> "Constraints":
        """The `elements` never rise."""
        return cls._of(partial(_shape, 1, 1.0, None, elements))

    @classmethod
    def convex(cls, grid: Any = None, elements: Any = None) -> "Constraints":
        """The `elements` are values of a convex function at the points of `grid` (default: even)."""
        return cls._of(partial(_shape, 2, -1.0, grid, elements))

    @classmethod
    def concave(cls, grid: Any = None, elements: Any = None) -> "Constraints":
        """The `elements` are values of a concave function at the points of `grid` (default: even)."""
        return cls._of(partial(_shape, 2, 1.0, grid, elements))

    def __and__(self, other: "Constraints | StateSet") -> "Constraints":
        return self._of(*self._parts, *as_constraints(other)._parts)

    __rand__ = __and__

    def resolve(self, states: States) -> StateSet:
        """The set that these constraints describe, for these states."""
        return intersect([part(states) for part in self._parts])

    @classmethod
    def _of(cls, *parts: Callable[[States], StateSet]) -> "Constraints":
        constraints = cls()
        constraints._parts = parts
        return constraints


def as_constraints(value: Any) -> Constraints:
    """Accept None, `Constraints`, or another model's ``constraints``."""
    if value is None:
        return Constraints()
    if isinstance(value, Polyhedron):
        return Constraints(value.lower, value.upper, value.A, value.b, value.A_eq, value.b_eq)
    if isinstance(value, Intersection):
        return reduce(operator.and_, map(as_constraints, value.parts))
    if isinstance(value, StateSet):
        return Constraints() & Constraints._of(partial(_resolved, value))
    if not isinstance(value, Constraints):
        raise InputError(f"constraints must be a strictbounds.Constraints, got {type(value).__name__}")
    return value


def _resolved(part: StateSet, _: States) -> StateSet:
    return part


def _explicit(lower: Any, upper: Any, A: Any, b: Any, A_eq: Any, b_eq: Any, states: States) -> Polyhedron:
    return Polyhedron(
        states.vector({} if lower is None else lower, "lower", -np.inf, bound=True),
        states.vector({} if upper is None else upper, "upper", np.inf, bound=True),
        *_rows(A, b, "", states),
        *_rows(A_eq, b_eq, "_eq", states),
    )


def _rows(matrix: Any, limits: Any, suffix: str, states: States) -> tuple[Array, Array]:
    if (matrix is None) != (limits is None):
        raise InputError(f"A{suffix} and b{suffix} must be given together")
    if matrix is None:
        return np.zeros((0, states.size)), np.zeros(0)
    rows = np.atleast_2d(as_rows(matrix, f"A{suffix}", states.size, states.names)).copy()
    return rows, as_vector(limits, f"b{suffix}", len(rows), broadcast=True, infinite=not suffix)


def _shape(order: int, sign: float, grid: Any, elements: Any, states: States) -> Polyhedron:
    """sign × (divided differences of this order) <= 0."""
    chosen = states.select(elements, "elements")
    rows = np.zeros((len(chosen), states.size))
    rows[range(len(chosen)), chosen] = 1.0
    rows = np.diff(rows, axis=0)
    if grid is not None:
        steps = np.diff(as_vector(grid, "grid", len(chosen)))
        if not ((steps > 0).all() or (steps < 0).all()):
            raise InputError("grid must be strictly increasing or strictly decreasing")
        rows /= np.abs(steps)[:, None]
    return _explicit(None, None, sign * np.diff(rows, order - 1, axis=0), 0.0, None, None, states)
