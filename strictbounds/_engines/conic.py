"""The conic engine: the method as it is written, in cvxpy. It is the cross-check and the fallback."""

import threading
from functools import lru_cache, partial
from typing import Any

import cvxpy as cp
import numpy as np

from .._model.arrays import Array, Mask
from .._support.errors import InputError
from .._support.interrupts import interruptible
from .backends import run_backend
from .kernels.jit import uncompiled
from .kernels.points import FIT, NOTHING, RAY, Instance, instance_of
from .kernels.verify import DUAL_TOLERANCE, verify
from .program import Answers, Batch, Program, Task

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


@interruptible(lambda program, *_: program.operations)
def solve_conic(
    program: Program, batch: Batch, task: Task, answers: Answers, backend: str, fit_backend: str
) -> None:
    """Fill `answers`. A fit that is already there is used."""
    values, proved, centres, points = answers
    q = program.shape[1]
    no_cost = np.zeros(q)
    work = np.zeros((3, q))
    for draw, y in enumerate(batch.y):
        problem_with = partial(uncompiled(instance_of), program.matrices, batch, task, draw, y)
        centre = centres[draw]
        if np.isnan(values[0, draw]):
            problem = problem_with(no_cost, no_cost)
            centre[:] = batch.feasible[draw % len(batch.feasible), :q]
            for _ in range(2):  # the second pass starts at the first one's answer, and so gains digits
                point = _propose(program, problem, centre, FIT, fit_backend)
                centre[:] = point[:q]
                misfit, least = verify(problem, centre, point, work)
                values[0, draw] = np.fmin(values[0, draw], misfit)
                proved[0, draw] = np.fmax(proved[0, draw], least)
        radius2 = task.radius2(values[0])[draw]
        if not radius2 >= values[0, draw]:
            continue
        for c, cost in enumerate(task.costs):
            problem = problem_with(cost, task.cost_errors[c])
            point = _propose(program, problem, centre, radius2, backend)
            values[1 + c, draw], proved[1 + c, draw] = verify(problem, centre, point, work)
            if points.shape[1] == len(batch.y) or point[-1] == RAY:
                points[c, draw % points.shape[1]] = point


def _propose(program: Program, problem: Instance, centre: Array, radius2: float, backend: str) -> Array:
    """A point, found as a step from `centre`, which keeps the numbers that the backend sees small."""
    m, q, g = program.shape
    cost = problem.cost
    at_centre = np.concatenate([centre, program.G @ centre])
    room = np.concatenate([at_centre - problem.lower, problem.upper - at_centre])
    residual = problem.y - program.K @ centre
    size = np.abs(cost).max() or 1.0
    if not np.isfinite(residual @ residual + size + radius2):
        return np.concatenate([centre, np.zeros(m + g), [NOTHING]])
    finite = np.isfinite(room)
    near = room < FAR * max(1.0, float(np.linalg.norm(residual)))
    for used in (near, finite) if (near != finite).any() else (finite,):
        form = _form(program, used.tobytes(), radius2 == FIT, threading.get_ident())
        left_out = finite & ~used
        step = form.solve(backend, residual, room, cost / size, radius2)
        if step is not None and (_signed_rows(program)[left_out] @ step <= room[left_out]).all():
            w, multipliers = form.duals()
            multipliers[np.abs(multipliers) < DUAL_TOLERANCE / 4] = 0.0
            if radius2 != FIT and np.linalg.norm(w) < INACTIVE:
                w = np.zeros(m)
            x = np.clip(centre + step, problem.lower[:q], problem.upper[:q])
            return np.concatenate([x, size * w, size * multipliers[q:], [radius2]])
    ray = None if radius2 == FIT else _find_ray(program, finite, cost / size)
    return np.concatenate(
        [centre if ray is None else ray, np.zeros(m + g), [NOTHING if ray is None else RAY]]
    )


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
    return run_backend(problem, backend, SETTINGS[backend])


def _find_ray(program: Program, finite: Mask, cost: Array) -> Array | None:
    """A direction that lowers the cost and that neither the data nor the constraints resist."""
    ray = cp.Variable(len(cost), bounds=[-1, 1])
    resisting = np.vstack([_signed_rows(program)[finite], program.K, -program.K, np.zeros_like(cost)])
    problem = cp.Problem(cp.Minimize(cost @ ray), [resisting @ ray <= 0])
    if _run(problem, "clarabel") and cost @ (direction := np.asarray(ray.value)) < -1e-9:
        return direction
    return None
