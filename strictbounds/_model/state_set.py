"""What solvers and studies may ask of the set C of allowed states."""

from abc import ABC, abstractmethod
from typing import Any

from .arrays import Array, Mask
from .states import States


class StateSet(ABC):
    """A closed convex set of states. Only its own class and the engines know how it is stored."""

    @abstractmethod
    def contains(self, x: Array) -> Mask:
        """Whether the state, or each row of states, lies in C, up to rounding."""

    @abstractmethod
    def support(self, direction: Array) -> float:
        """The greatest direction'x over C, which may be infinite. For K'w − h, it is the worst bias of w'y.

        It is accurate to an optimiser's tolerance, and NaN if that fails. It certifies no end.
        """

    @abstractmethod
    def furthest(self, direction: Array, scale: Array) -> Array:
        """A state that attains `support`, not finite if none does. `scale` is each element's usual range."""

    @abstractmethod
    def in_cvxpy(self, x: Any) -> list[Any]:
        """The cvxpy constraints that keep the expression `x`, of shape (p,), in C."""

    @abstractmethod
    def clip(self, x: Array) -> Array:
        """The state, or each row of states, moved within the bounds on single elements."""

    @abstractmethod
    def pull_inside(self, origin: Array, states: Array) -> Array:
        """Each of `states`, clipped and then moved towards `origin`, a member, until it lies in C."""

    @abstractmethod
    def breach(self, x: Array, states: States) -> str:
        """A constraint that a state outside C breaks, as text."""

    @abstractmethod
    def require_consistent(self, states: States) -> None:
        """Raise if C is shown to be empty."""
