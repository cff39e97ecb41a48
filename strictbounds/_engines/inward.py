"""A way into C from its bounds, and a statistic that says how far along it the data lie."""

import numpy as np

from .._model.arrays import Array
from .._model.compression import ReducedData
from .feasibility import feasible_batch
from .prepare import Prepared

NEAR_ZERO = 0.01  # of a range's width


class InwardPath:
    """States that are equally many noise units inside every bound, or else midway between two.

    A range that starts near zero is taken for a sign and a generous cap. Any other range is taken to lie
    around a guess, so its variable stays in the middle.

    It is laid out in the program's variables. So shape constraints count as bounds, and unconstrained
    elements have no effect on the statistic.

    Attributes
    ----------
    heading : (rank,) array
        The unit vector a along which the reduced data move at first; zero if they do not move.
    """

    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared
        K = prepared.program.K
        lower = prepared.lower[: K.shape[1]]
        upper = prepared.upper[: K.shape[1]]
        from_upper = np.abs(upper) < np.abs(lower)
        nearer = np.where(from_upper, upper, lower)
        self._deepest = (upper - lower) / 2
        bounded = np.isfinite(nearer)
        inward = np.where(from_upper, -1.0, 1.0) * bounded
        centred = np.abs(nearer) > NEAR_ZERO * (upper - lower)
        self._corner = np.where(bounded, nearer, 0.0) + inward * np.where(centred, self._deepest, 0.0)
        self._inward = np.where(centred, 0.0, inward)

        motion = K @ self._inward
        self._speed = float(np.linalg.norm(motion)) or 1.0
        self.heading = prepared.weights(motion / self._speed, np.zeros(prepared.gains.shape[1]))
        zero = prepared.project(ReducedData(np.zeros((1, prepared.rank)), np.zeros(1))).y[0]
        self._start = (K @ self._corner - zero) @ motion / self._speed

    def progress(self, data: ReducedData) -> Array:
        """(draws,): S, which is a'y less its noiseless value at the corner. Its variance is 1."""
        return data.coordinates @ self.heading - self._start

    def state_at(self, progress: float) -> Array:
        """The state whose noiseless data have this S, unless other constraints have turned it aside."""
        prepared = self._prepared
        depth = progress / self._speed
        point = self._corner + self._inward * np.minimum(depth, self._deepest)
        if len(prepared.program.G):
            point = self._inside_rows(point, depth)
        return prepared.states(point[None], np.zeros((1, prepared.gains.shape[1])), 0)[0]

    def _inside_rows(self, point: Array, depth: float) -> Array:
        """A point near `point` that is `depth` inside the general rows as well, if there is one."""
        prepared = self._prepared
        depths = np.minimum(depth, (prepared.upper - prepared.lower) / 2)
        at_point = np.concatenate([point, prepared.program.G @ point])
        lower = prepared.lower + depths - at_point
        upper = prepared.upper - depths - at_point
        steps, contradictory = feasible_batch(prepared.program, np.zeros(0), lower[None], upper[None])
        return point if contradictory[0] else point + steps.feasible[0, : len(point)]
