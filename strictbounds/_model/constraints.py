"""Constraints as users state them, before the size and names of the state are known."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import Array, as_positive, as_rows, as_vector
from .ellipsoid import Ellipsoid
from .intersection import Intersection, intersect
from .norm_ball import NormBall, within_each_row
from .polyhedron import Polyhedron
from .state_set import StateSet
from .states import States


class Constraints:
    """The set C of allowed states: ``lower <= x <= upper``, ``A x <= b`` and ``A_eq x = b_eq``.

    Class methods give shapes, ellipsoids and bounds on norms.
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

    @classmethod
    def ellipsoid(cls, centre: Any, cov: Any, radius: float, elements: Any = None) -> "Constraints":
        """(x − centre)' cov⁻¹ (x − centre) <= radius², on the `elements` (default all).

        `centre` and `cov` have the size of the `elements`. Like any constraint, this is an assumption about
        the true state, and no statement of probability.
        """
        return cls._curved(partial(Ellipsoid, centre, cov, radius, elements))

    @classmethod
    def ellipsoid_around(
        cls, ensemble: Any, radius: float | None = None, elements: Any = None
    ) -> "Constraints":
        """The `ellipsoid` with the mean and covariance of `ensemble`, (members, elements).

        By default the radius is the least that holds every member.
        """
        return cls._curved(partial(Ellipsoid.around, ensemble, radius, elements))

    @classmethod
    def norm(cls, A: Any, bound: float, order: float = 2) -> "Constraints":
        """‖Ax‖ <= bound, in the norm of `order` 1, 2 or ``numpy.inf``."""
        return cls._curved(partial(_norm, A, bound, order))

    @classmethod
    def smooth(cls, bound: float, elements: Any = None) -> "Constraints":
        """The second differences of the `elements` have a Euclidean norm of at most `bound`."""
        return cls._curved(partial(_difference_ball, 2, "the roughness", bound, elements))

    @classmethod
    def total_variation(cls, bound: float, elements: Any = None) -> "Constraints":
        """The absolute steps from each of the `elements` to the next add up to at most `bound`."""
        return cls._curved(partial(_difference_ball, 1, "the total variation", bound, elements))

    def __and__(self, other: "Constraints | StateSet") -> "Constraints":
        return self._of(*self._parts, *as_constraints(other)._parts)

    __rand__ = __and__

    def resolve(self, states: States) -> Polyhedron | Intersection:
        """The set that these constraints describe, for these states."""
        return intersect([part(states) for part in self._parts])

    @classmethod
    def _curved(cls, part: Callable[[States], StateSet]) -> "Constraints":
        """With the polyhedron that every intersection starts from."""
        return cls() & cls._of(part)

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
        return Constraints._curved(partial(_resolved, value))
    if not isinstance(value, Constraints):
        raise InputError(f"constraints must be a strictbounds.Constraints, got {type(value).__name__}")
    return value


def _resolved(part: StateSet, states: States) -> StateSet:
    if (size := len(part.constrained_elements())) != states.size:
        raise InputError(f"the constraints are on {size} state elements, but the model has {states.size}")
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
    chosen = _unit_rows(elements, states)
    rows = np.diff(chosen, axis=0)
    if grid is not None:
        steps = np.diff(as_vector(grid, "grid", len(chosen)))
        if not ((steps > 0).all() or (steps < 0).all()):
            raise InputError("grid must be strictly increasing or strictly decreasing")
        rows /= np.abs(steps)[:, None]
    return _explicit(None, None, sign * np.diff(rows, order - 1, axis=0), 0.0, None, None, states)


def _norm(A: Any, bound: Any, order: Any, states: States) -> StateSet:
    if not isinstance(order, Real) or order not in (1, 2, np.inf):
        raise InputError(f"order must be 1, 2 or numpy.inf, got {order!r}")
    rows = np.atleast_2d(as_rows(A, "the norm's A", states.size, states.names))
    rows = rows[rows.any(axis=1)]
    limit = as_positive(bound, "the norm's bound")
    if order == np.inf or len(rows) <= 1:
        return within_each_row(rows, limit)
    return NormBall(rows, limit, 1 if order == 1 else 2, f"the {order:g}-norm of Ax")


def _difference_ball(order: int, name: str, bound: Any, elements: Any, states: States) -> NormBall:
    """The differences of this order, in the norm of the same order."""
    chosen = _unit_rows(elements, states)
    if len(chosen) <= order:
        raise InputError(f"{name} needs at least {order + 1} elements, but got {len(chosen)}")
    return NormBall(np.diff(chosen, order, axis=0), as_positive(bound, f"the bound on {name}"), order, name)


def _unit_rows(elements: Any, states: States) -> Array:
    return np.eye(states.size)[states.select(elements, "elements")]
