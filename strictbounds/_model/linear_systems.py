"""Questions about a system Ax <= b, answered in the same way whatever the units of its rows and columns."""

import math

import numpy as np

from .._support.interrupts import interruptible
from .arrays import EPSILON, Array, Indices, Mask

MEMBERSHIP_TOLERANCE = 1e-9  # relative to the size of the terms in each row
CANCELLATION = 4 * EPSILON  # rows cancel if they do so to the last digits of their entries
NEGLIGIBLE_MULTIPLIER = 1e-6  # what is left of a multiplier that refinement has all but removed
REACHED = 1e-12  # a distance at which more rows would only fit rounding error
CHUNK_ENTRIES = 1 << 18
REFINEMENTS = 6
SEARCHES = 4
UNBOUNDED = 3  # linprog's status


def broken_rows(A: Array, b: Array, x: Array, tolerance: float = MEMBERSHIP_TOLERANCE) -> Mask:
    """Which rows the state, or each row of states, breaks beyond rounding."""
    return x @ A.T - b > tolerance * (np.abs(x) @ np.abs(A).T + np.abs(b))


def breaks_any(A: Array, b: Array, x: Array) -> Mask:
    """Whether the state, or each row of states, breaks some row. No table of states × rows is held."""
    states = x.reshape(-1, x.shape[-1])
    step = max(CHUNK_ENTRIES // len(b), 1)
    chunks = np.split(states, range(step, len(states), step))
    return np.concatenate([broken_rows(A, b, chunk).any(axis=1) for chunk in chunks]).reshape(x.shape[:-1])


@interruptible(lambda A, *_: A.size * A.shape[1])
def contradictory_rows(A: Array, b: Array) -> Indices:
    """Rows that are proved to exclude each other; none if the system has a solution, or no proof is found.

    The proof is Farkas's: multipliers c >= 0 with A'c = 0 and b'c < 0.
    """
    scale = natural_scale(A, b)
    for _ in range(SEARCHES):
        multipliers, nearest = _multipliers_or_solution(A * scale, b)
        rows = np.flatnonzero(multipliers)
        proof = _refined(A[rows], b[rows], multipliers[rows])
        if _is_proof(A[rows], b[rows], proof):
            return rows[proof > 0]
        if not len(rows) or not broken_rows(A, b, nearest * scale).any():
            break
        # Undecided: try again in units in which the rows that came closest have terms of one size.
        terms = multipliers @ np.abs(A)
        limit = multipliers @ np.abs(b)
        scale = np.divide(limit, terms, out=scale.copy(), where=(terms > 0) & (limit > 0))
    return np.zeros(0, np.intp)


@interruptible(lambda A, *_: A.size * A.shape[1])
def maximiser(A: Array, b: Array, direction: Array, scale: Array) -> Array:
    """The solution with the greatest direction'x: infinite if there is no greatest, NaN if none is found."""
    from scipy.optimize import linprog

    rows = A * scale
    norms = np.linalg.norm(rows, axis=1)
    used = norms > 0
    cost = -direction * scale
    cost /= np.abs(cost).max() or 1.0
    found = linprog(
        cost,
        rows[used] / norms[used, None],
        b[used] / norms[used],
        bounds=(None, None),
        options={"presolve": False},  # presolve can take an unbounded program for an infeasible one
    )
    if found.success:
        return found.x * scale
    return np.full(len(direction), np.inf if found.status == UNBOUNDED else np.nan)


def natural_scale(A: Array, b: Array) -> Array:
    """A unit for each variable in which the entries of [A b] are near 1, once each row is scaled too."""
    # Limits that zero satisfies may stand for infinity, as 1e20 does, so they count only if all are such.
    limits = np.minimum(b, 0.0) if (b < 0).any() else b
    sizes = np.abs(np.column_stack([A, limits]))
    present = (sizes > 0).astype(float)
    logs = np.log(sizes, where=sizes > 0, out=np.zeros_like(sizes))
    row_counts = np.maximum(present.sum(axis=1), 1)
    # Least squares for log|entry| + row term + column term = 0, with the row terms eliminated.
    normal = np.diag(present.sum(axis=0)) - present.T @ (present / row_counts[:, None])
    target = present.T @ (logs.sum(axis=1) / row_counts) - logs.sum(axis=0)
    columns = np.linalg.solve(normal[:-1, :-1] + 1e-9 * np.eye(A.shape[1]), target[:-1])
    return np.exp(np.clip(columns, -300.0, 300.0))


def _multipliers_or_solution(A: Array, b: Array) -> tuple[Array, Array]:
    """The c >= 0 that comes closest to A'c = 0 and b'c = −1. What it leaves over gives the least solution."""
    system = np.column_stack([A, b])
    sizes = np.abs(system).max(axis=1)
    sizes[sizes == 0] = 1.0
    system /= sizes[:, None]
    target = np.append(np.zeros(A.shape[1]), -1.0)
    weights = _nearest_mixture(system, target)
    left_over = weights @ system - target
    solution = -left_over[:-1] / max(left_over[-1], EPSILON)
    return weights / sizes, solution


def _nearest_mixture(rows: Array, target: Array) -> Array:
    """The weights >= 0 under which `rows` add up most nearly to `target`.

    The most useful rows join a few at a time, because older SciPy forms a matrix of rows × rows.
    """
    from scipy.optimize import nnls

    weights = np.zeros(len(rows))
    working = np.zeros(len(rows), dtype=bool)
    while True:
        gain = rows @ (target - weights @ rows)
        useful = np.flatnonzero((gain > 0) & ~working)
        if not len(useful):
            return weights
        working[useful[np.argsort(-gain[useful])[: 2 * len(target)]]] = True
        try:
            weights[working], distance = nnls(rows[working].T, target, maxiter=30 * len(target) + 100)
        except RuntimeError:  # out of iterations
            return weights
        if distance < REACHED:
            return weights


def _refined(A: Array, b: Array, multipliers: Array) -> Array:
    """Multipliers under which each column cancels as well as it can, without those that were only noise."""
    multipliers = multipliers.copy()
    for _ in range(REFINEMENTS):
        if not multipliers @ b < 0 or _is_proof(A, b, multipliers):
            break
        free = multipliers > 0
        free[np.argmin(multipliers * b)] = False  # one is held, or all would go to zero
        terms = A.T * multipliers
        sizes = np.abs(terms).sum(axis=1)
        sizes[sizes == 0] = 1.0
        change, *_ = np.linalg.lstsq(terms[:, free] / sizes[:, None], -_exact_sums(terms) / sizes)
        factors = 1 + change
        multipliers[free] *= np.where(factors > NEGLIGIBLE_MULTIPLIER, factors, 0.0)
    return multipliers


def _is_proof(A: Array, b: Array, multipliers: Array) -> bool:
    """Whether the rows, so weighted, add up to 0 <= a negative number. No choice of units changes this."""
    if not multipliers @ b < -MEMBERSHIP_TOLERANCE * (multipliers @ np.abs(b)):
        return False
    terms = A.T * multipliers
    return bool((np.abs(_exact_sums(terms)) <= CANCELLATION * np.abs(terms).sum(axis=1)).all())


def _exact_sums(terms: Array) -> Array:
    return np.array([math.fsum(row) for row in terms.tolist()])
