"""How far a presolved problem is from the user's own, measured after the fact.

Presolve's variables are s = Mx exactly, where M is a choice of the user's rows. So their bounds are the
user's own. What is inexact is the basis B ≈ M⁻¹, and each product with it. For a matrix L and its product L',

    L·M⁻¹ − L' = (LB − L') + L·M⁻¹(I − MB).

Nothing here trusts how B or L' was found, so a wrong pivot or a zeroed entry shows as a large error.
"""

import math
from typing import Any

import numpy as np

from .._model.arrays import EPSILON, Array
from .._model.factorisation import column_norms
from .._model.linear_model import LinearModel

SMALL = 24  # up to this many variables, extended precision costs next to nothing
STORED_ERROR = 2 * EPSILON  # in each entry of L, from scaling it
ROUNDS = 30
HEADROOM = 1.01
NOISE_EXCESS = 9.0  # Gaussian noise exceeds the root of its dimension by this with probability below e⁻⁴⁰
BATCH_SPREAD = 320.0  # a batch is reduced about a centre that is at most this many noise lengths away


class Audit:
    """Bounds on L·M⁻¹ − L'. They are infinite if B is no inverse of M."""

    def __init__(self, rows: Array, gains: Array, scale: Array, B: Array) -> None:
        """M is `rows`, with each row times its gain and each column over its scale."""
        kind: Any = np.longdouble if len(B) <= SMALL else np.float64
        unit = float(np.finfo(kind).eps)
        M = rows.astype(kind) * gains[:, None] / scale
        self._B = B.astype(kind)
        self._size = np.abs(B)
        self._product_error = (STORED_ERROR + unit * math.sqrt(len(B))) * self._size
        row_error = unit * (2 + np.sqrt(np.count_nonzero(M, axis=1, keepdims=True)) / 2)
        residual = np.eye(len(M)) - M @ self._B
        self._defect = np.abs(residual.astype(float)) + row_error * (np.abs(M.astype(float)) @ self._size)

    def entry_errors(self, L: Array, product: Array) -> Array:
        """A bound on each entry."""
        direct = np.abs(self._residual(L, product)) + np.abs(L) @ self._product_error
        return self._with_feedback(direct + np.abs(product) @ self._defect)

    def column_errors(self, L: Array, product: Array, inherited: Array) -> Array:
        """A bound on each column's norm, when the columns of L have errors of norm `inherited` already."""
        direct = column_norms(self._residual(L, product)) + column_norms(L) @ self._product_error
        through_defect = column_norms(product) @ self._defect
        return self._with_feedback(direct + inherited @ self._size + through_defect)

    def _residual(self, L: Array, product: Array) -> Array:
        return (L @ self._B - product).astype(float)

    def _with_feedback(self, first_order: Array) -> Array:
        """Errors e with e >= `first_order` + e·|I − MB|, since the error itself meets the defect too."""
        errors = HEADROOM * first_order
        for _ in range(ROUNDS):
            needed = first_order + errors @ self._defect
            if (needed <= errors).all():
                return errors
            errors = HEADROOM * needed
        return np.full_like(errors, np.inf)


def constant_error(model: LinearModel) -> float:
    """The rounding error in the reduced data that does not grow with the state, in noise units."""
    stated = model._folded_from or model
    noise = stated.noise
    offset = stated.offset / noise.std
    in_offset = 4 * math.sqrt(offset @ offset)
    if stated._x0 is not None:  # the offset is y0 − Kx0, rounded
        columns = model.compression.R if noise.root is None else stated.K / noise.std[:, None]
        in_offset += (2 + math.sqrt(model.p)) * float(column_norms(columns) @ np.abs(stated._x0))
    relative = BATCH_SPREAD * model.compression.precision * noise.gain + noise.root_error
    return EPSILON * noise.gain * in_offset + relative * (math.sqrt(model.n) + NOISE_EXCESS)
