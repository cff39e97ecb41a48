"""Proposing the fit and the ends over one ellipsoid, from one SVD and a search over one number."""

import numpy as np

from .._model.arrays import Array
from .._model.curved_set import INSIDE
from .._model.factorisation import column_norms
from .kernels.ridge import find_ridges
from .prepare import Prepared

WORST_CONDITION = 1e10  # of the ellipsoid's rows on the program's variables, scaled to unit columns


class Ridge:
    """The program with the ellipsoid as its only constraint, in variables v that make it the unit ball."""

    def __init__(self, prepared: Prepared, rows: Array, inverse: Array) -> None:
        (ellipsoid,) = prepared.curved
        self._K = prepared.program.K
        self._own = len(rows)  # a last variable, for the departure, may follow these
        self._inverse = inverse
        self._centre = inverse @ (ellipsoid.centre - prepared.curved_rows.constants[: len(rows), 0])
        axes = inverse @ np.linalg.inv(ellipsoid.gauge)

        seen = self._K[:, : self._own] @ axes
        left, self._singular, right = np.linalg.svd(
            np.pad(seen, ((0, max(self._own - len(seen), 0)), (0, 0)))
        )
        self._left = left[: len(seen), : self._own]
        self._axes = axes @ right.T

    @classmethod
    def of(cls, prepared: Prepared) -> "Ridge | None":
        """None unless C has one curved part, which is an ellipsoid in the variables of the program."""
        rows = prepared.curved_rows.on_program[: len(prepared.curved_rows.on_program) // 2, : prepared.own]
        if [part.order for part in prepared.curved] != [2] or len(rows) != prepared.own:
            return None
        try:
            inverse = np.asarray(np.linalg.inv(rows), float)
        except np.linalg.LinAlgError:
            return None
        condition = (np.abs(inverse) @ np.abs(rows) @ (1 / column_norms(rows)) * column_norms(rows)).max()
        return cls(prepared, rows, inverse) if condition < WORST_CONDITION else None

    def fit(self, y: Array) -> Array:
        """(draws, q): the states of least misfit."""
        no_cost = np.zeros((1, self._K.shape[1]))
        return self._minimisers(y, np.zeros(len(y)), no_cost)[0][0]

    def extremes(self, costs: Array) -> Array:
        """(costs, q): the states of least cost, whatever the data. The departure stays at zero."""
        turned = costs[:, : self._own] @ self._axes
        lengths = np.linalg.norm(turned, axis=1, keepdims=True)
        states = np.zeros(costs.shape)
        states[:, : self._own] = (
            self._centre - INSIDE * turned / np.where(lengths, lengths, 1.0) @ self._axes.T
        )
        return states

    def tilts_for(self, shares: Array) -> Array:
        """The tilts that add these shares to a cost."""
        return shares[..., : self._own] @ self._inverse

    def ends(self, y: Array, allowed: Array, costs: Array) -> tuple[Array, Array, Array]:
        """The state, the weights and the tilt of each end, on leading axes (costs, draws)."""
        states, weights = self._minimisers(y, allowed, costs)
        return states, weights, self.tilts_for(weights @ self._K - costs[:, None])

    @np.errstate(over="ignore", invalid="ignore")  # a proposal that is not finite is passed over
    def _minimisers(self, y: Array, allowed: Array, costs: Array) -> tuple[Array, Array]:
        """The states and the weights. Those are not finite where the ball holds no state."""
        centred = y - self._K[:, : self._own] @ self._centre
        turned = centred @ self._left
        unseen = centred - turned @ self._left.T
        own_costs = costs[:, : self._own] @ self._axes
        free_costs = costs[:, self._own :].sum(axis=1)
        ridges, steps = np.empty((2, len(costs), len(y)))
        allowed = allowed - np.vecdot(unseen, unseen)
        find_ridges(self._singular, turned, allowed, own_costs, free_costs, ridges, steps)

        ridges = ridges[..., None]
        steps = steps[..., None]
        pull = steps * own_costs[:, None]
        precision = self._singular**2 + ridges
        own_states = self._centre + ((self._singular * turned - pull) / precision) @ self._axes.T
        departures = -steps * costs[:, None, self._own :]
        residuals = unseen + ((ridges * turned + self._singular * pull) / precision) @ self._left.T
        residuals -= departures @ self._K[:, self._own :].T
        weights = np.divide(residuals, steps, out=np.full(residuals.shape, np.nan), where=steps > 0)
        return np.concatenate([own_states, departures], axis=-1), weights
