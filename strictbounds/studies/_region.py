"""Moving about inside a polyhedron."""

from typing import Any

import numpy as np

from .._model.arrays import Array
from .._model.constraints import Constraints, as_constraints
from .._model.linear_model import LinearModel
from .._model.polyhedron import MEMBERSHIP_TOLERANCE, Polyhedron
from .._support.errors import InputError


def pull_inside(C: Polyhedron, origin: Array, states: Array) -> Array:
    """Clip `states` to the bounds, then shorten each step from `origin`, in C, until no row is broken."""
    clipped = np.clip(states, C.lower, C.upper)
    A, b = np.vstack([C.A, C.A_eq, -C.A_eq]), np.concatenate([C.b, C.b_eq, -C.b_eq])
    steps, slack = clipped - origin, np.maximum(b - A @ origin, 0.0)
    broken = clipped @ A.T - b > MEMBERSHIP_TOLERANCE / 10 * (np.abs(clipped) @ np.abs(A).T + np.abs(b))
    broken &= steps @ A.T > slack
    reach = np.divide(slack, steps @ A.T, where=broken, out=np.ones(broken.shape)).min(axis=-1, initial=1.0)
    return np.where(reach[..., None] < 1, origin + reach[..., None] * steps, clipped)


class Region:
    """The bounded part of C that a search may visit. `lower` and `upper` are a box around it."""

    def __init__(self, model: LinearModel, region: Any) -> None:
        if isinstance(region, tuple | list) and len(region) == 2:
            region = Constraints(*region)
        if not isinstance(region, Constraints | Polyhedron):
            raise InputError("region must be a strictbounds.Constraints, or a pair (lower, upper)")
        self.C = C = (as_constraints(model.constraints) & region).resolve(model.states)
        try:
            C.require_consistent(model.states)
        except InputError as error:
            raise InputError(f"no state of the region satisfies the model's constraints ({error})") from None
        self._is_box = not len(C.b) + len(C.b_eq)
        self.lower, self.upper, self.scale = C.lower.copy(), C.upper.copy(), np.ones(model.p)
        for sign, ends, side in ((1.0, self.lower, "below"), (-1.0, self.upper, "above")):
            for i in np.flatnonzero(np.isinf(ends)).tolist():
                ends[i] = self.vertex(sign * np.eye(1, model.p, i)[0])[i]
                if not np.isfinite(ends[i]):
                    raise InputError(
                        f"the region must be bounded, but nothing limits {model.states.label(i)} from {side}"
                    )
        self.scale = np.where(self.upper > self.lower, self.upper - self.lower, 1.0)

    def vertex(self, cost: Array) -> Array:
        """The state that minimises cost'(x / scale). It is not finite if there is none."""
        C = self.C
        if self._is_box:
            return np.where(cost > 0, C.lower, C.upper)
        from scipy.optimize import linprog

        def scaled(A: Array, b: Array) -> tuple[Array, Array]:
            used = np.isfinite(b) & A.any(axis=1)
            norms = np.linalg.norm(A[used] * self.scale, axis=1)
            return A[used] * self.scale / norms[:, None], b[used] / norms

        bounds = np.column_stack([C.lower, C.upper]) / self.scale[:, None]
        found = linprog(cost, *scaled(C.A, C.b), *scaled(C.A_eq, C.b_eq), bounds=bounds)
        return (
            np.clip(found.x * self.scale, C.lower, C.upper) if found.success else np.full(len(cost), np.nan)
        )

    def tightest(self, C: Polyhedron) -> Array:
        """The vertex nearest to lying on all the constraints of `C` at once."""
        rows = C.inequalities()[0] * self.scale
        rows = rows[rows.any(axis=1)]
        return self.vertex(-(rows / np.linalg.norm(rows, axis=1, keepdims=True)).sum(axis=0))
