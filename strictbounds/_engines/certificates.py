"""Candidates of the prepared program, restated in the user's own variables and constraints."""

import numpy as np

from .._model.arrays import Array
from .._model.compression import ReducedData
from .._model.linear_model import LinearModel
from .._model.results import Certificate
from .ends import Ends
from .feasibility import least_squares_in_box
from .prepare import Prepared


def certificates(
    model: LinearModel, prepared: Prepared, y: Array, data: ReducedData, ends: Ends
) -> tuple[Certificate, Certificate]:
    """The lower and upper certificates, with arrays of shape (draws, k, ...)."""
    compression, k, found = model.compression, len(model.H), ends.found
    A, b = model.constraints.outer.inequalities()
    beyond = compression.outside_part(y) + compression.expand(prepared.unexplained(data))
    absorbed = prepared.project(data).absorbed
    states, weights, multipliers = (
        np.full((len(y), 2 * k, size), np.nan) for size in (model.p, model.n, len(b))
    )
    tilts = None if ends.tilts is None else ends.tilts.swapaxes(0, 1)
    for cost, signed_h in enumerate(np.vstack([model.H, -model.H])):
        rows = np.flatnonzero(np.isfinite(ends.values[cost]))
        w, radius2 = found.w[cost, rows], found.radius2[cost, rows]
        # w is the residual over λ, in the directions that no state can fit as in the others.
        per_residual = np.linalg.norm(w, axis=1) / np.sqrt(np.where(radius2 > 0, radius2, 1.0))
        white = (
            compression.expand(prepared.weights(w, prepared.signed.gains[cost]))
            + per_residual[:, None] * beyond[rows]
        )
        weights[rows, cost] = model.noise.unwhiten_weights(white)
        states[rows, cost] = prepared.states(found.x[cost, rows], absorbed[rows], cost % k)
        for row in rows:
            target = weights[row, cost] @ model.K - signed_h
            if tilts is not None:
                target -= tilts[row, cost] @ np.vstack([part.rows for part in prepared.curved])
            slack = b - A @ states[row, cost]
            multipliers[row, cost] = _multipliers(A / prepared.scale, slack, target / prepared.scale)
    lower, upper = (
        Certificate(
            states[:, half], weights[:, half], multipliers[:, half], None if tilts is None else tilts[:, half]
        )
        for half in (slice(k), slice(k, None))
    )
    return lower, upper


def _multipliers(A: Array, slack: Array, target: Array) -> Array:
    """c >= 0 with A'c = target and slack'c = 0. Presolve need not be traced back this way."""
    size = np.abs(target).max()
    if not size or not len(A):
        return np.zeros(len(A))
    system, zeros = np.vstack([A.T, np.maximum(slack, 0.0)]), np.zeros((1, len(A)))
    return size * least_squares_in_box(system, np.append(target / size, 0.0)[None], zeros, zeros + np.inf)[0]
