"""A quick proof that the conditional interval reaches past given ends, so that it need not be found.

That interval holds h'x for each x in the polyhedron around C whose misfit is within z² of the least. Such a
state is a *witness* for its value. See "The default" in docs/guarantees.md.
"""

import numpy as np

from .._model.arrays import Array, Mask
from .._model.linear_model import LinearModel
from .._support.interrupts import interruptibly

# Ridges, where the bounds are ±1. They decide how often a witness is found, and nothing else.
FLOOR_RIDGE = 0.1
WITNESS_RIDGES = (0.7, 1.2, 2.0)


def witnesses_for(model: LinearModel) -> "Witnesses | None":
    """None unless C is curved and each element has two bounds. A flat C needs the same search for its fit."""
    outer = model.constraints.outer
    if not model.constraints.curved or not np.isfinite([outer.lower, outer.upper]).all():
        return None
    return interruptibly(10 * model.p**3, Witnesses, model)


class Witnesses:
    """Ridge fits in the box around C, from one SVD."""

    def __init__(self, model: LinearModel) -> None:
        self._outer = model.constraints.outer
        self._R = model.compression.R
        self._H = model.H
        self._middle = self._outer.lower / 2 + self._outer.upper / 2
        self._half_widths = self._outer.upper / 2 - self._outer.lower / 2
        with np.errstate(over="ignore"):
            square = np.pad(self._R * self._half_widths, ((0, model.p - model.rank), (0, 0)))
        left, self._singular, right = np.linalg.svd(np.nan_to_num(square))
        self._left = left[: model.rank]
        self._axes = right * self._half_widths

    def found_for(self, lower: Array, upper: Array, y: Array, z: float) -> Mask:
        """(draws,): whether every one of the ends, (draws, k), has a witness. `y` is reduced."""
        with np.errstate(all="ignore"):  # what is not finite is no witness
            centred = y - self._R @ self._middle
            allowed = self._misfit_floor(centred) + z**2
            found = np.zeros((len(self._H), 2, len(y)), dtype=bool)
            for ridge in WITNESS_RIDGES:
                fits = self._middle + self._steps(centred, ridge)
                for i, h in enumerate(self._H):
                    shifts = np.array([lower[:, i], upper[:, i]]) - fits @ h
                    states = fits + shifts[..., None] * self._cheapest_move(h, ridge)
                    residuals = y - states @ self._R.T
                    found[i] |= (np.vecdot(residuals, residuals) <= allowed) & self._outer.contains(states)
        return found.all(axis=(0, 1)) & np.isfinite(allowed)

    def _steps(self, centred: Array, ridge: float) -> Array:
        """(draws, p): from the middle to each ridge fit."""
        gains = self._singular / (self._singular**2 + ridge)
        return centred @ ((self._left * gains) @ self._axes)

    def _cheapest_move(self, h: Array, ridge: float) -> Array:
        """The change of state that adds 1 to h'x at the least penalised misfit."""
        move = (self._axes @ h / (self._singular**2 + ridge)) @ self._axes
        return move / (h @ move)

    def _misfit_floor(self, centred: Array) -> Array:
        """At most the least misfit in the box: along any w, the data lie this far beyond all its states."""
        w = centred - self._steps(centred, FLOOR_RIDGE) @ self._R.T
        gap = np.vecdot(w, centred) - np.abs(w @ self._R) @ self._half_widths
        return np.where(gap > 0, gap**2 / np.vecdot(w, w), 0.0)
