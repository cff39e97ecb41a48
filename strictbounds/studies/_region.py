"""Moving about inside a bounded set of states."""

from typing import Any

import numpy as np

from .._model.arrays import Array
from .._model.constraints import Constraints
from .._model.linear_model import LinearModel
from .._model.state_set import StateSet
from .._support.errors import InputError


class Region:
    """The bounded part of C that a search may visit. `lower` and `upper` are a box around it."""

    def __init__(self, model: LinearModel, region: Any) -> None:
        if isinstance(region, tuple | list) and len(region) == 2:
            region = Constraints(*region)
        if not isinstance(region, Constraints | StateSet):
            raise InputError("region must be a strictbounds.Constraints, or a pair (lower, upper)")
        self.C: StateSet = (Constraints() & model.constraints & region).resolve(model.states)
        try:
            self.C.require_consistent(model.states)
        except InputError as error:
            raise InputError(f"no state of the region satisfies the model's constraints ({error})") from None
        self.lower, self.upper = (self._box_side(model.p, sign) for sign in (-1.0, 1.0))
        for ends, side in ((self.lower, "below"), (self.upper, "above")):
            if not np.isfinite(ends).all():
                element = model.states.label(int(np.isfinite(ends).argmin()))
                raise InputError(f"the region must be bounded, but nothing limits {element} from {side}")
        self.scale = np.where(self.upper > self.lower, self.upper - self.lower, 1.0)

    def vertex(self, cost: Array) -> Array:
        """The state that minimises cost'(x / scale)."""
        return self.C.furthest(-cost / self.scale, self.scale)

    def tightest(self, model: LinearModel) -> Array:
        """The vertex nearest to lying on all the model's constraints at once."""
        normals = model.constraints.normals(self.scale)
        normals = normals[normals.any(axis=1)]
        return self.vertex(-(normals / np.linalg.norm(normals, axis=1, keepdims=True)).sum(axis=0))

    def _box_side(self, size: int, sign: float) -> Array:
        """Each element's own bound on one side; where it has none, the furthest that C lets it go."""
        ends = self.C.clip(np.full(size, sign * np.inf))
        for i in np.flatnonzero(np.isinf(ends)).tolist():
            ends[i] = sign * self.C.support(sign * np.eye(1, size, i)[0])
        return ends
