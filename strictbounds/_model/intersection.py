"""Several sets of states at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Array, Mask
from .polyhedron import Polyhedron
from .state_set import StateSet
from .states import States


def intersect(parts: Sequence[StateSet]) -> StateSet:
    """The states in all `parts`, of which at least one is a polyhedron. Polyhedra merge into one."""
    flat = Polyhedron.intersection([part for part in parts if isinstance(part, Polyhedron)])
    curved = tuple(part for part in parts if not isinstance(part, Polyhedron))
    return Intersection(flat, curved) if curved else flat


@dataclass(frozen=True, eq=False)
class Intersection(StateSet):
    """One polyhedron, which holds all bounds and flat faces, cut by other sets."""

    flat: Polyhedron
    curved: tuple[StateSet, ...]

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

    def clip(self, x: Array) -> Array:
        """Within the polyhedron's bounds."""
        return self.flat.clip(x)

    def normals(self, scale: Array) -> Array:
        """The polyhedron's."""
        return self.flat.normals(scale)

    def describe(self, states: States) -> list[str]:
        """The polyhedron's."""
        return self.flat.describe(states)

    @property
    def general_rows(self) -> int:
        """The polyhedron's."""
        return self.flat.general_rows

    def require_consistent(self, states: States) -> None:
        """Raise if some part is proved to be empty."""
        for part in self.parts:
            part.require_consistent(states)
