"""The states within a Mahalanobis distance of a centre."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from .._support.errors import InputError
from .arrays import EPSILON, Array, as_positive, as_rows, as_vector, frozen
from .covariance import Covariance
from .curved_set import CurvedSet, require_workable
from .polyhedron import Polyhedron
from .states import States


class Ellipsoid(CurvedSet):
    """(x − centre)' cov⁻¹ (x − centre) <= radius², on some elements of x."""

    order = 2

    def __init__(self, centre: Any, cov: Any, radius: Any, elements: Any, states: States) -> None:
        chosen, labels = _chosen(elements, states)
        self.centre = frozen(as_vector(centre, "the ellipsoid's centre", len(chosen), labels, broadcast=True))
        self.covariance = Covariance.from_matrix(cov, "the ellipsoid's cov", len(chosen), labels)
        self.radius = as_positive(radius, "the ellipsoid's radius")
        extents = [self.radius * std for std in self.covariance.std.tolist()]
        require_workable(extents, "the ellipsoid's radius times a standard deviation")
        self.rows = frozen(np.eye(states.size)[chosen])
        self._chosen = chosen
        self._rounding = 4 * (len(chosen) + 4) * EPSILON  # of a sum, and of the Cholesky factor

    @classmethod
    def around(cls, ensemble: Any, radius: Any, elements: Any, states: States) -> Self:
        """From the mean and covariance of an ensemble. By default, just large enough to hold it all."""
        chosen, labels = _chosen(elements, states)
        members = np.atleast_2d(as_rows(ensemble, "ensemble", len(chosen), labels))
        if len(members) <= len(chosen):
            raise InputError(
                f"ensemble has {len(members)} member(s) for {len(chosen)} element(s), so its ellipsoid would "
                "be flat and hold almost no other state. Give more members than elements, or choose fewer"
            )
        centre = members.mean(axis=0)
        cov = np.atleast_2d(np.cov(members, rowvar=False))
        if radius is None:
            spread = Covariance.from_matrix(cov, "the ensemble's covariance", len(chosen))
            radius = np.linalg.norm(spread.whiten(members - centre), axis=1).max()
        return cls(centre, cov, radius, chosen, states)

    @cached_property
    def gauge(self) -> Array:  # type: ignore[override]
        """The inverse of the covariance's square root, over the radius."""
        return self.covariance.whiten(np.eye(len(self.centre))).T / self.radius

    @cached_property
    def outer(self) -> Polyhedron:  # type: ignore[override]
        """The bounding box."""
        unit = np.eye(len(self.centre))
        lower = np.full(self.rows.shape[1], -np.inf)
        upper = np.full(self.rows.shape[1], np.inf)
        lower[self._chosen] = -self.greatest(-unit)
        upper[self._chosen] = self.greatest(unit)
        return Polyhedron(lower, upper, self.rows[:0], np.zeros(0), self.rows[:0], np.zeros(0))

    def greatest(self, weights: Array) -> Array:
        """weights'centre + radius·√(weights' cov weights), rounded up."""
        white = self.covariance.whiten_weights(weights)
        sizes = np.abs(weights)
        variance = np.vecdot(white, white) + self._rounding * (sizes @ self.covariance.std) ** 2
        at_centre = weights @ self.centre + self._rounding * (sizes @ np.abs(self.centre))
        return at_centre + self.radius * np.sqrt(variance)

    def furthest(self, direction: Array, scale: Array) -> Array:
        """The point whose normal is `direction`. Other elements are zero, or infinite if it weighs them."""
        white = self.covariance.whiten_weights(direction[self._chosen])
        state = np.where(direction != 0, np.copysign(np.inf, direction), 0.0)
        step = self.radius * self.covariance.colour(white / (np.linalg.norm(white) or 1.0))
        state[self._chosen] = self.centre + step
        return state

    def statement(self, states: States) -> str:
        """Its radius and its elements."""
        count = len(self._chosen)
        named = ", ".join(map(states.label, self._chosen)) if count <= 3 else f"{count} elements"
        return f"the ellipsoid of radius {self.radius:g} on {named}"

    def _natural_scale(self) -> Array:
        scale = np.ones(self.rows.shape[1])
        scale[self._chosen] = self.radius * self.covariance.std
        return scale


def _chosen(elements: Any, states: States) -> tuple[list[int], list[str] | None]:
    """The positions of the elements, and their names if they have any."""
    chosen = states.select(elements, "elements")
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError("the ellipsoid's elements must be one or more, with none repeated")
    return chosen, None if states.names is None else [states.names[i] for i in chosen]
