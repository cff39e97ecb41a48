"""The second step of preparation: removing unconstrained variables, then rows that nothing can fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._model.arrays import Array, Indices, Mask
from .._model.factorisation import column_norms, rank_revealing_qr
from .presolve import CANCELLED
from .variables import Variables

LARGEST_GROWTH = 100.0  # of rounding error; past it a doubtful cost is kept


class Elimination(NamedTuple):
    """rotation'·matrix[:, gone] is `triangle` on top of zeros."""

    gone: Indices
    rotation: Array
    triangle: Array
    inverse: Array


def eliminate(matrix: Array, candidates: Mask, noise: float) -> Elimination:
    """Factorise as many of the `candidates` columns as are independent by more than `noise`."""
    rotation, rows, pivots = rank_revealing_qr(matrix[:, candidates], noise)
    gone = candidates.nonzero()[0][pivots]
    if not len(gone):
        return Elimination(gone, np.eye(len(matrix)), np.eye(0), np.eye(0))
    triangle = rows[:, pivots]
    return Elimination(gone, rotation, triangle, lapack.dtrtri(triangle)[0])


@dataclass(frozen=True, eq=False)
class Projection:
    """x' = origin + basis·s + absorbed_basis·v, and h'x = origin_value + costs·s + gains·v.

    `rotation` turns the data into f coordinates that the unconstrained v fits exactly, then the rows of K,
    then the rest. s holds the variables that `stay`. The errors now include whatever was set to zero.
    """

    stay: Mask
    elimination: Elimination
    rotation: Array
    K: Array
    costs: Array
    gains: Array  # (k, f)
    basis: Array
    absorbed_basis: Array  # (p, f)
    column_errors: Array  # of every variable, whether it stays or not
    cost_errors: Array


def project_out(variables: Variables, rounding: float) -> Projection:
    """Eliminate the independent unconstrained columns. A column shorter than `rounding` counts as zero."""
    elimination = eliminate(variables.K, _unconstrained(variables), rounding)
    gone, rotation, triangle, inverse = elimination
    f = len(gone)
    stay = np.ones(variables.K.shape[1], dtype=bool)
    stay[gone] = False
    turned = rotation.T @ variables.K[:, stay] if f else variables.K.copy()
    shared, K = turned[:f], turned[f:]
    # Solved, not multiplied by the inverse: then its error is no more than an error in K's columns.
    gains = lapack.dtrtrs(triangle, variables.H[:, gone].T, trans=1)[0].T if f else variables.H[:, gone]
    own_costs = variables.H[:, stay]
    costs = own_costs - gains @ shared
    column_errors = variables.errors.columns.copy()
    cost_errors = variables.errors.costs[:, stay]

    # A column that lay in the span of the eliminated ones is now rounding error, and its cost may be too.
    noise = rounding * np.minimum(1 + np.abs(inverse @ shared).sum(axis=0), LARGEST_GROWTH)
    lengths = column_norms(K)
    unseen = lengths <= noise
    if np.count_nonzero(unseen):
        cost_noise = CANCELLED * np.abs(own_costs) + np.outer(column_norms(gains.T), noise)
        cancelled = unseen & (np.abs(costs) <= cost_noise) & shared.any(axis=0)
        column_errors[stay] += lengths * unseen
        cost_errors = cost_errors + np.abs(costs) * cancelled
        K[:, unseen] = costs[cancelled] = 0.0
    if len(stay) < len(variables.basis):  # without the fixed variables, the rows may be dependent
        second, fewer, _ = rank_revealing_qr(K, rounding)
        column_errors[stay] += column_norms(second[:, len(fewer) :].T @ K)
        K = fewer
        rotation = np.hstack([rotation[:, :f], rotation[:, f:] @ second])
    absorbed_basis = variables.basis[:, gone] @ inverse
    basis = variables.basis[:, stay] - absorbed_basis @ shared
    return Projection(
        stay, elimination, rotation, K, costs, gains, basis, absorbed_basis, column_errors, cost_errors
    )


def _unconstrained(variables: Variables) -> Mask:
    """The variables that no bound, row or cut involves, even by rounding."""
    loose = np.isinf(variables.lower) & np.isinf(variables.upper)
    loose[variables.cuts.slots] = False
    if not len(variables.rows):
        return loose
    return loose[: variables.K.shape[1]] & ~variables.rows.any(axis=0) & ~variables.errors.rows.any(axis=0)
