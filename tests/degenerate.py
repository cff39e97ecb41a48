"""Small random problems with ties, repeated and zero columns, redundant rows and truths at corners."""

import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from hypothesis import strategies

import strictbounds as sb

seeds = strategies.integers(0, 999)


@dataclass
class Case:
    model: sb.LinearModel
    truth: np.ndarray
    rng: np.random.Generator


def random_case(seed, largest=9, rows=True):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, largest + 1, 2)

    def entries(*shape):  # whole numbers make exact ties
        return rng.integers(-2, 3, shape).astype(float) if rng.random() < 0.5 else rng.normal(size=shape)

    K, h = entries(n, p), entries(p)
    if rng.random() < 0.4:
        K, h = np.abs(K), np.abs(h)
    for _ in range(rng.integers(3)):
        source, copy = rng.integers(p, size=2)
        factor = rng.choice([0.0, 1.0, 1.0, -1.0, 2.0])
        K[:, copy] = factor * K[:, source]
        if rng.random() < 0.5:
            h[copy] = factor * h[source]

    truth = rng.integers(0, 4, p) * (rng.random(p) < rng.choice([0.0, 0.5, 1.0])) * 1.0
    below = rng.choice([0.0, 0.0, 0.0, 1.0, np.inf], p)
    above = rng.choice([0.0, 2.0, 2.0, np.inf, np.inf, np.inf], p)
    kind = rng.integers(5 if rows else 2)
    if kind == 0:
        return Case(sb.LinearModel(K, h, noise_var=1, constraints=sb.Constraints(lower=0)), truth, rng)
    constraints = sb.Constraints(truth - below, truth + above)
    if kind == 2:
        truth = np.cumsum(np.sort(truth))[::-1].copy()
        shapes = [sb.Constraints(lower=0), sb.Constraints.decreasing(), sb.Constraints.convex()]
        first, second, third = (shapes[i] for i in rng.integers(3, size=3))
        constraints = first & second & third
    elif kind > 2:
        A = entries(rng.integers(1, 2 * p + 1), p)
        A = np.vstack([A, A[:1], A[:1] + A[-1:]])
        constraints &= sb.Constraints(A=A, b=A @ truth + rng.choice([0.0, 0.0, 1.0], len(A)))
        if kind == 4:
            A_eq = entries(rng.integers(1, 3), p)
            constraints &= sb.Constraints(A_eq=A_eq, b_eq=A_eq @ truth)
    return Case(sb.LinearModel(K, h, noise_var=1, constraints=constraints), truth, rng)


def _optimum(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return problem.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
        except cp.SolverError:
            return problem.solve(solver="CLARABEL")


def _unreduced(model, y):
    x, C = cp.Variable(model.p), model.constraints
    low, high = np.isfinite(C.lower), np.isfinite(C.upper)
    blocks = [(-np.eye(model.p)[low], -C.lower[low]), (np.eye(model.p)[high], C.upper[high]), (C.A, C.b)]
    inside = [A @ x <= b for A, b in blocks if len(b)] + ([C.A_eq @ x == C.b_eq] if len(C.b_eq) else [])
    return x, (y - model.offset - model.K @ x) / model.noise.std, inside


def unreduced_s2(model, y):
    _, residual, inside = _unreduced(model, y)
    return _optimum(cp.norm(residual), inside) ** 2


def unreduced_ends(model, y, radius2):
    """The paired programs exactly as the method states them, with none of the package's preparation."""
    x, residual, inside = _unreduced(model, y)
    allowed = [*inside, cp.norm(residual) <= np.sqrt(radius2)]
    return _optimum(model.h @ x, allowed), -_optimum(-model.h @ x, allowed)


def assert_same_ends(actual, wanted, tolerance):
    """Ends agree to `tolerance` of the length, or of 1 where that is zero or infinite."""
    actual, wanted = np.array(actual, dtype=float), np.array(wanted, dtype=float)
    assert not np.isnan(actual).any()
    assert (actual[np.isinf(wanted)] == wanted[np.isinf(wanted)]).all(), (actual, wanted)
    finite = np.isfinite(wanted)
    known = np.where(finite, wanted, 0.0)
    scale = np.broadcast_to(np.maximum(np.abs(known[1] - known[0]), 1.0), wanted.shape)
    assert (np.abs(actual[finite] - wanted[finite]) <= tolerance * scale[finite]).all(), (actual, wanted)
