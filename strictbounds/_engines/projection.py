"""The second step of preparation: removing unconstrained variables, then rows that nothing can fit."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._model.arrays import Array, Mask
from .._model.factorisation import column_norms, rank_revealing_qr
from .presolve import CANCELLED
from .variables import Variables

LARGEST_GROWTH = 100.0  # of rounding error; past it a doubtful cost is kept, which can only widen


@dataclass(frozen=True, eq=False)
class Projection:
    """x = origin + basis·s + absorbed_basis·v, and h'x = h'origin + costs·s + gains·v.

    `rotation` turns the data into f coordinates that the unconstrained v fits exactly, then the rows of K,
    then the rest. s holds the variables that `stay`.
    """

    stay: Mask
    rotation: Array
    K: Array
    costs: Array
    gains: Array  # (k, f)
    basis: Array
    absorbed_basis: Array  # (p, f)


def project_out(variables: Variables, rounding: float) -> Projection:
    """Eliminate the independent unconstrained columns. `rounding` is the error in a column of K."""
    K, H, basis = variables.K, variables.H, variables.basis
    loose = np.isinf(variables.lower) & np.isinf(variables.upper)
    loose[variables.cuts.slots] = False
    if len(variables.rows):
        loose = loose[: K.shape[1]] & ~variables.rows.any(axis=0)
    rotation, triangle, pivots = rank_revealing_qr(K[:, loose], rounding)
    gone, f = loose.nonzero()[0][pivots], len(pivots)
    stay = np.ones(len(loose), dtype=bool)
    stay[gone] = False
    if f:
        turned, inverse = rotation.T @ K[:, stay], lapack.dtrtri(triangle[:, pivots])[0]
    else:
        turned, inverse, rotation = K.copy(), np.eye(0), np.eye(len(K))
    shared, K = turned[:f], turned[f:]
    absorbed_basis, gains = basis[:, gone] @ inverse, H[:, gone] @ inverse
    costs = H[:, stay] - gains @ shared

    # A column that lay in the span of the eliminated ones is now rounding error, and its cost may be too.
    noise = rounding * np.minimum(1 + np.abs(inverse @ shared).sum(axis=0), LARGEST_GROWTH)
    unseen = column_norms(K) <= noise
    if np.count_nonzero(unseen):
        cost_noise = CANCELLED * np.abs(H[:, stay]) + np.outer(column_norms(gains.T), noise)
        K[:, unseen] = costs[unseen & (np.abs(costs) <= cost_noise)] = 0.0
    if len(stay) < len(basis):  # without the fixed variables, the rows may be dependent
        second, K, _ = rank_revealing_qr(K, rounding)
        rotation[:, f:] = rotation[:, f:] @ second
    return Projection(
        stay, rotation, K, costs, gains, basis[:, stay] - absorbed_basis @ shared, absorbed_basis
    )
