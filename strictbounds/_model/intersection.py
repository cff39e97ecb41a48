"""Several sets of states at once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import Array, Mask
from .curved_set import CurvedSet
from .ellipsoid import Ellipsoid
from .polyhedron import Polyhedron
from .state_set import StateSet
from .states import States

GROWTH_TOLERANCE = 1e-6  # of the optimiser that looks for a common state


def intersect(parts: Sequence[StateSet]) -> "Polyhedron | Intersection":
    """The states in all `parts`, of which at least one is a polyhedron. Polyhedra merge into one."""
    flat = Polyhedron.intersection([part for part in parts if isinstance(part, Polyhedron)])
    curved = tuple(part for part in parts if not isinstance(part, Polyhedron))
    return Intersection(flat, curved) if curved else flat


def _key(normal: Array, limit: float) -> tuple[float, ...]:
    return (*normal.tolist(), limit)


@dataclass(frozen=True, eq=False)
class Intersection(StateSet):
    """One polyhedron, which holds all bounds and flat faces, cut by other sets."""

    flat: Polyhedron
    curved: tuple[Any, ...]  # in a model, each is a `CurvedSet`

    @cached_property
    def outer(self) -> Polyhedron:
        """The polyhedron around C that the engines work on."""
        return Polyhedron.intersection([self.flat, *(part.outer for part in self.curved)])

    @property
    def parts(self) -> tuple[StateSet, ...]:
        """The polyhedron, then the others."""
        return self.flat, *self.curved

    def contains(self, x: Array) -> Mask:
        """Whether every part holds the state, or each row of states."""
        return np.all([part.contains(x) for part in self.parts], axis=0)

    def in_cvxpy(self, x: Any) -> list[Any]:
        """The constraints of every part."""
        return [constraint for part in self.parts for constraint in part.in_cvxpy(x)]

    def breach(self, x: Array, states: States) -> str:
        """What the state breaks in the first part that lacks it."""
        return next(part.breach(x, states) for part in self.parts if not part.contains(x))

    def constrained_elements(self) -> Mask:
        """Those of any part."""
        return np.any([part.constrained_elements() for part in self.parts], axis=0)

    def furthest(self, direction: Array, scale: Array) -> Array:
        """An ellipsoid's own furthest state, if the other parts allow it; else an optimiser's."""
        for part in self.curved:
            if isinstance(part, Ellipsoid):
                state = part.furthest(direction, scale)
                if np.isfinite(state).all() and self.contains(state):
                    return state
        return super().furthest(direction, scale)

    def clip(self, x: Array) -> Array:
        """Within the polyhedron's bounds."""
        return self.flat.clip(x)

    def normals(self, scale: Array) -> Array:
        """The polyhedron's."""
        return self.flat.normals(scale)

    def describe(self, states: States) -> list[str]:
        """The polyhedron's."""
        return self.flat.describe(states)

    def split_multipliers(self, c: Array, tilt: Array) -> tuple[Array, Array]:
        """A certificate's multipliers, as those of the flat faces and those of the curved parts' sizes.

        A face of `outer` that comes from a curved part moves as that part grows.
        """
        unclaimed: Counter[Any] = Counter()
        for normal, limit, value in zip(*self.outer.inequalities(), c, strict=True):
            unclaimed[_key(normal, limit)] += value

        def claim(polyhedron: Polyhedron) -> Array:
            faces = zip(*polyhedron.inequalities(), strict=True)
            return np.array([unclaimed.pop(_key(*face), 0.0) for face in faces])

        of_faces = claim(self.flat)
        shares = np.split(tilt, np.cumsum([len(part.rows) for part in self.curved[:-1]], dtype=int))
        of_sizes = []
        for part, share in zip(self.curved, shares, strict=True):
            A, b = part.outer.inequalities()
            from_centre = b - A @ (part.centre @ part.rows)
            of_sizes.append(part.greatest(share) - share @ part.centre + claim(part.outer) @ from_centre)
        return of_faces, np.array(of_sizes)

    @property
    def general_rows(self) -> int:
        """The polyhedron's."""
        return self.flat.general_rows

    @property
    def is_centred(self) -> bool:
        """Whether the polyhedron involves only the elements of ellipsoids."""
        left = self.flat.constrained_elements()
        for part in self.curved:
            if isinstance(part, Ellipsoid):
                left = left & ~part.constrained_elements()
        return not left.any()

    def require_consistent(self, states: States) -> None:
        """Raise if some part is empty, or if the parts have no state in common."""
        for part in self.parts:
            part.require_consistent(states)
        if not all(isinstance(part, CurvedSet) for part in self.curved):
            return
        centres = [part.centre @ part.rows for part in self.curved]
        if self.contains(self.clip(np.array([*centres, sum(centres)]))).any():
            return
        growth = self._least_growth()
        if growth > 1 + GROWTH_TOLERANCE:
            named = " and ".join(part.statement(states) for part in self.curved)
            raise InputError(
                f"the constraints are contradictory, since no state satisfies all of them: {named} would "
                f"have to be {growth:.4g} times as large. Enlarge that, or loosen the other constraints"
            )

    def _least_growth(self) -> float:
        """The factor by which the curved sets must grow to share a state with the rest; NaN if not found."""
        import cvxpy as cp

        scale = self._natural_scale()
        step = cp.Variable(len(scale))
        start = self.clip(self.curved[0].centre @ self.curved[0].rows)
        x = start + cp.multiply(scale, step)
        growth = cp.Variable()
        constraints = [part.size_in_cvxpy(x) <= growth for part in self.curved]
        A, b = self.flat.inequalities()
        sizes = np.maximum(np.linalg.norm(A * scale, axis=1), np.abs(b - A @ start))
        if (used := A.any(axis=1)).any():
            constraints.append(A[used] / sizes[used, None] @ x <= b[used] / sizes[used])
        problem = cp.Problem(cp.Minimize(growth), constraints)
        with suppress(cp.SolverError):
            problem.solve(solver=cp.CLARABEL)
        return float(np.asarray(growth.value)) if problem.status == cp.OPTIMAL else np.nan

    def _natural_scale(self) -> Array:
        """Each element's unit, from the last part that involves it."""
        scale = self.flat._natural_scale()
        for part in self.curved:
            scale = np.where(part.constrained_elements(), part._natural_scale(), scale)
        return scale
