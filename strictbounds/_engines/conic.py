"""The conic engine: the method as it is written, in cvxpy. It is the cross-check and the fallback."""

import threading
import warnings
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np

from .._model.arrays import Array, Mask
from .._model.errors import InputError
from .kernels.candidates import Candidates, new_candidates
from .program import Batch, Program

# Tighter than the defaults: a candidate has to pass verification, whatever status the backend gives it.
SETTINGS: dict[str, dict[str, Any]] = {
    "clarabel": {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12, "tol_ktratio": 1e-10},
    "ecos": {"abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-11, "max_iters": 200},
    "osqp": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iter": 200_000, "polishing": True},
}
INACTIVE = 1e-9  # a w this small beside the cost means that the constraints alone hold the end
RIDGE = 1e-13  # stops an interior-point fit from drifting to infinity among equally good states
FAR = 1e6  # a bound this many noise units away ruins a backend's accuracy, so it is added only if it binds


def installed_backends() -> list[str]:
    """The backends that can solve the cone programs here, the default first."""
    return [name for name in ("clarabel", "ecos") if name.upper() in _installed()]


def require_installed(backend: str) -> None:
    """Name a missing backend and the remedy."""
    if backend.upper() not in _installed():
        raise InputError(f"the backend {backend!r} is not installed; run: pip install {backend}")


class ConicRun:
    """The conic engine on one batch."""

    def __init__(self, program: Program, batch: Batch, backend: str, fit_backend: str) -> None:
        self._program, self._batch = program, batch
        self._backend, self._fit_backend = backend, fit_backend

    def fit(self) -> Candidates:
        """The least misfit for each draw."""
        found, q = new_candidates(len(self._batch), *self._program.shape), self._program.shape[1]
        for draw in range(len(self._batch)):
            centre = self._batch[[draw]].feasible[0, :q]
            for _ in range(2):  # the second pass starts at the first one's answer, and so gains digits
                self._solve(found, draw, draw, centre, np.zeros(q), -1.0)
                centre = found.x[draw].copy() if found.radius2[draw] < 0 else centre
        return found

    def ends(self, costs: Array, radius2: Array, misfit: Array, centres: Array) -> Candidates:
        """The least value of each cost for each draw, given each draw's fit."""
        found = new_candidates(len(costs) * len(self._batch), *self._program.shape)
        for row in range(len(found.x)):
            cost, draw = divmod(row, len(self._batch))
            self._solve(found, row, draw, centres[draw], costs[cost], radius2[draw])
        return found

    def _solve(
        self, out: Candidates, row: int, draw: int, centre: Array, cost: Array, radius2: float
    ) -> None:
        """Solve for the step from `centre`, which keeps the numbers that the backend sees small."""
        program, one, q = self._program, self._batch[[draw]], len(centre)
        at_centre = np.concatenate([centre, program.G @ centre])
        room = np.concatenate([at_centre - one.lower[0], one.upper[0] - at_centre])
        residual, size = one.y[0] - program.K @ centre, np.abs(cost).max() or 1.0
        backend = self._fit_backend if radius2 < 0 else self._backend
        finite = np.isfinite(room)
        near = room < FAR * max(1.0, float(np.linalg.norm(residual)))
        for used in (near, finite) if (near != finite).any() else (finite,):
            form = _form(program, used.tobytes(), radius2 < 0, threading.get_ident())
            step = form.solve(backend, residual, room, cost / size, radius2)
            if (
                step is not None
                and (_signed_rows(program)[finite & ~used] @ step <= room[finite & ~used]).all()
            ):
                out.x[row] = np.clip(centre + step, one.lower[0, :q], one.upper[0, :q])
                w, multipliers = form.duals()
                if radius2 >= 0 and np.linalg.norm(w) < INACTIVE:
                    w = np.zeros_like(w)
                out.w[row], out.multipliers[row], out.radius2[row] = size * w, size * multipliers[q:], radius2
                return
        if radius2 >= 0 and (ray := _find_ray(program, finite, cost / size)) is not None:
            out.x[row], out.radius2[row] = ray, np.inf


class _Form:
    """One parametrised problem: the fit, or an end. `used` marks which lower and upper bounds it has."""

    def __init__(self, program: Program, used: Mask, is_fit: bool) -> None:
        m, q, _ = program.shape
        self._used, self._m = used, m
        self._step, misfit = cp.Variable(q), cp.Variable(m + 1)
        self._residual, self._cost = cp.Parameter(m + 1), cp.Parameter(q)
        self._room, self._radius = cp.Parameter(used.sum() + 1), cp.Parameter(nonneg=True)
        # One trivial row in each block spares cvxpy empty matrices.
        self._data = misfit == self._residual - np.vstack([program.K, np.zeros(q)]) @ self._step
        self._bounds = np.vstack([_signed_rows(program)[used], np.zeros(q)]) @ self._step <= self._room
        constraints = [self._data, self._bounds]
        if is_fit:
            self._problem = cp.Problem(
                cp.Minimize((cp.sum_squares(misfit) + RIDGE * cp.sum_squares(self._step)) / 2), constraints
            )
        else:
            constraints.append(cp.SOC(self._radius, misfit))
            self._problem = cp.Problem(cp.Minimize(self._cost @ self._step), constraints)

    def solve(self, backend: str, residual: Array, room: Array, cost: Array, radius2: float) -> Array | None:
        self._residual.value, self._room.value = np.append(residual, 0.0), np.append(room[self._used], 1.0)
        self._cost.value, self._radius.value = cost, np.sqrt(abs(radius2))
        return np.asarray(self._step.value) if _run(self._problem, backend) else None

    def duals(self) -> tuple[Array, Array]:
        """w, and a signed multiplier for each variable and row."""
        sides = np.zeros(len(self._used))
        sides[self._used] = self._bounds.dual_value[:-1]
        below, above = np.split(sides, 2)
        return -self._data.dual_value[: self._m], below - above


@lru_cache(maxsize=16)
def _form(program: Program, used: bytes, is_fit: bool, thread: int) -> _Form:
    """Kept here, one for each thread, because a solved problem can be neither pickled nor shared."""
    return _Form(program, np.frombuffer(used, dtype=bool), is_fit)


@lru_cache(maxsize=1)
def _installed() -> list[str]:
    return cp.installed_solvers()


def _signed_rows(program: Program) -> Array:
    """The lower bounds, then the upper ones, as rows of a system (rows)·step <= room."""
    rows = np.vstack([np.eye(program.shape[1]), program.G])
    return np.vstack([-rows, rows])


def _run(problem: cp.Problem, backend: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about accuracy, which verification judges
        try:
            problem.solve(solver=backend.upper(), **SETTINGS[backend])
        except cp.SolverError:
            return False
    return problem.status in cp.settings.SOLUTION_PRESENT


def _find_ray(program: Program, finite: Mask, cost: Array) -> Array | None:
    """A direction that lowers the cost and that neither the data nor the constraints resist."""
    ray = cp.Variable(len(cost), bounds=[-1, 1])
    resisting = np.vstack([_signed_rows(program)[finite], program.K, -program.K, np.zeros_like(cost)])
    problem = cp.Problem(cp.Minimize(cost @ ray), [resisting @ ray <= 0])
    if _run(problem, "clarabel") and cost @ (direction := np.asarray(ray.value)) < -1e-9:
        return direction
    return None
