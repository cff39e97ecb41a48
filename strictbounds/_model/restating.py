"""An exact change of the unconstrained elements, for a K whose columns rounding cannot tell apart.

A polynomial in Unix time is the usual case. With x = Tx', the columns of KT are nearly orthogonal, or exactly
zero. T is the identity on every element that a constraint involves, so C is stated as before.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from .arrays import EPSILON, Array, Indices, Mask
from .exact import Rational, as_objects, exact, from_objects, is_affordable, null_vectors, rounded
from .factorisation import column_norms, rank_revealing_qr

DOUBTFUL = 1e-7  # a unit column this near the span of the unconstrained ones has lost half of its digits
SETTLED = 0.1  # columns this far from parallel need no further round
ROUNDS = 40  # each gains about ten digits


@dataclass(frozen=True, eq=False)
class ExactBasis:
    """T: the identity, except for `block` on the rows and columns `elements`."""

    elements: Indices
    block: Any  # fractions, as objects

    @property
    def moved(self) -> Indices:
        """The elements in which x differs from x'."""
        return self.elements[(self.block != np.eye(len(self.block), dtype=int).astype(object)).any(axis=1)]

    def exact_product(self, matrix: Array) -> Any:
        """matrix·T, as fractions."""
        product = as_objects(exact(matrix))
        product[:, self.elements] = as_objects(self._on_block(matrix))
        return product

    def product(self, matrix: Array) -> Array:
        """matrix·T, with each entry rounded only once."""
        product = matrix.copy()
        product[:, self.elements] = rounded(self._on_block(matrix))
        return product

    def states(self, restated: Array) -> Array:
        """T·restated, in ordinary arithmetic."""
        states = restated.copy()
        states[self.elements] = rounded(from_objects(self.block)) @ restated[self.elements]
        return states

    def _on_block(self, matrix: Array) -> Rational:
        return exact(matrix[:, self.elements]) * from_objects(self.block)


def doubtful_elements(R: Array, channels: int, free: Mask) -> Indices:
    """The `free` elements, then those whose columns lie almost in their span; none if all is clear."""
    norms = column_norms(R)
    seen = norms > 0
    leading = (free & seen).nonzero()[0]
    if not len(leading):
        return leading
    rotation, _, pivots = rank_revealing_qr(R[:, leading] / norms[leading], DOUBTFUL)
    if len(pivots) == channels:  # they fit any data, so no direction can have been lost
        return leading[:0]
    distance = column_norms(rotation[:, len(pivots) :].T @ R)
    near = (~free & seen & (distance <= DOUBTFUL * norms)).nonzero()[0]
    if len(pivots) == len(leading) and not len(near):
        return leading[:0]
    return np.concatenate([leading, near])


def exact_basis(K: Array, std: Array, elements: Indices, free: Mask) -> ExactBasis | None:
    """T for these `elements`, the free ones first. None if it is beyond the limits of exact work."""
    if not is_affordable(len(K), len(elements)):
        return None
    columns = exact(K[:, elements])
    is_free = free[elements]
    block, vanished = _without_dependences(columns, is_free)
    basis = from_objects(block)
    columns = columns * basis
    try:
        for _ in range(ROUNDS):
            step = _orthogonalising_step(rounded(columns) / std[:, None], is_free & ~vanished, ~is_free)
            if step is None:
                rounded(basis)
                return ExactBasis(elements, as_objects(basis))
            columns = columns * exact(step)
            basis = basis * exact(step)
    except (OverflowError, ValueError):  # past the range of doubles
        pass
    return None


def _without_dependences(columns: Rational, is_free: Mask) -> tuple[Any, Mask]:
    """A basis in which each column that is exactly a sum of free ones is zero; and those columns."""
    vectors, dependent = null_vectors(columns)
    others = (vectors[~is_free] != 0).sum(axis=0) - ~is_free[dependent]
    vanished = np.zeros(len(is_free), dtype=bool)
    vanished[dependent[others == 0]] = True
    block = np.eye(len(is_free), dtype=int).astype(object)
    block[:, vanished] = vectors[:, others == 0]
    return block, vanished


def _orthogonalising_step(white: Array, leading: Mask, trailing: Mask) -> Array | None:
    """A triangular change that makes the `leading` columns orthonormal, and the `trailing` normal to them.

    Rounding spoils it, but it still improves them by many digits. None if they are good enough already.
    """
    norms = column_norms(white)
    unit = white / (norms + (norms == 0))
    Q, triangle = np.linalg.qr(unit[:, leading])
    overlap = Q.T @ unit[:, trailing]
    if np.linalg.cond(triangle) < 1 / SETTLED and (column_norms(overlap) ** 2 < 1 - SETTLED**2).all():
        return None
    lost = np.flatnonzero(np.abs(triangle.diagonal()) < EPSILON)
    triangle[lost, lost] = EPSILON
    inverse = solve_triangular(triangle, np.eye(len(triangle))) / norms[leading, None]
    step = np.eye(len(norms))
    step[np.ix_(leading, leading)] = inverse
    step[np.ix_(leading, trailing)] = -(inverse @ overlap) * norms[trailing]
    return step
