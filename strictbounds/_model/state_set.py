"""What solvers and studies may ask of the set C of allowed states."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .arrays import Array, Mask
from .states import States

BISECTIONS = 50


class StateSet(ABC):
    """A closed convex set of states. Only its own class and the engines know how it is stored.

    A new kind of set writes the four abstract methods. The others follow from those, and are overridden
    where there is a closed form.
    """

    curved: tuple[Any, ...] = ()  # the parts of an intersection that are no polyhedra

    @abstractmethod
    def contains(self, x: Array) -> Mask:
        """Whether the state, or each row of states, lies in C, up to rounding."""

    @abstractmethod
    def in_cvxpy(self, x: Any) -> list[Any]:
        """The cvxpy constraints that keep the expression `x`, of shape (p,), in C."""

    @abstractmethod
    def breach(self, x: Array, states: States) -> str:
        """A constraint that a state outside C breaks, as text."""

    @abstractmethod
    def constrained_elements(self) -> Mask:
        """(p,): the elements that some constraint involves."""

    def support(self, direction: Array) -> float:
        """The greatest direction'x over C, which may be infinite. For K'w − h, it is the worst bias of w'y.

        It is accurate to an optimiser's tolerance, and NaN if that fails. It certifies no end.
        """
        weighed = direction != 0
        state = self.furthest(direction, self._natural_scale())[weighed]
        return np.inf if np.isinf(state).any() else float(direction[weighed] @ state)

    def furthest(self, direction: Array, scale: Array) -> Array:
        """A state that attains `support`, not finite if none does. `scale` is each element's usual range."""
        import cvxpy as cp

        scaled = cp.Variable(len(direction))
        gain = direction * scale
        gain /= np.abs(gain).max() or 1.0
        problem = cp.Problem(cp.Maximize(gain @ scaled), self.in_cvxpy(cp.multiply(scale, scaled)))
        try:
            problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            return np.full(len(direction), np.nan)
        if problem.status == cp.OPTIMAL:
            return self.clip(np.asarray(scaled.value, dtype=float) * scale)
        return np.full(len(direction), np.inf if problem.status == cp.UNBOUNDED else np.nan)

    def pull_inside(self, origin: Array, states: Array) -> Array:
        """Each of `states`, clipped and then moved towards `origin`, a member, until it lies in C."""
        clipped = self.clip(states)
        steps = clipped - origin
        reach = np.zeros((len(states), 1))
        for halving in range(1, BISECTIONS):
            further = reach + 0.5**halving
            reach = np.where(self.contains(origin + further * steps)[:, None], further, reach)
        return np.where(self.contains(clipped)[:, None], clipped, origin + reach * steps)

    def clip(self, x: Array) -> Array:
        """The state, or each row of states, moved within the bounds on single elements."""
        return x

    def inside_bounds(self, depth: Array) -> Array:
        """The state nearest to zero that is `depth` inside each bound, or else midway between two."""
        far = np.full(depth.shape[-1], np.inf)
        lower = self.clip(-far)
        upper = self.clip(far)
        depth = np.minimum(depth, (upper - lower) / 2)
        return np.clip(0.0, lower + depth, upper - depth)

    def normals(self, scale: Array) -> Array:
        """(faces, p): the outward normal of each flat face, when x is measured in units of `scale`."""
        return np.zeros((0, len(scale)))

    def describe(self, states: States) -> list[str]:
        """Each flat face as text, in the order of `normals`."""
        return []

    @property
    def general_rows(self) -> int:
        """How many linear constraints are not plain bounds."""
        return 0

    @property
    def is_centred(self) -> bool:
        """Whether C has curved parts, and any linear constraint involves only the elements of ellipsoids."""
        return False

    def report_outside(self, x: Array, states: States, noun: str) -> str:
        """A sentence on the first row of `x` that lies outside C, or nothing if none does."""
        outside = np.flatnonzero(~self.contains(x))
        if not len(outside):
            return ""
        text = self.breach(x[outside[0]], states)
        if len(x) == 1:
            return f"the {noun} is outside the constraints: it breaks {text}"
        share = f"{len(outside):,} of {len(x):,} are"
        return f"{noun} {outside[0]} is outside the constraints ({share}): it breaks {text}"

    def require_consistent(self, states: States) -> None:  # noqa: B027
        """Raise if C is proved to be empty."""

    def _natural_scale(self) -> Array:
        return np.ones(len(self.constrained_elements()))
