"""What is tried for a draw that the first engine left unsettled. Each step gives a valid end, if a wider one.

1. Every engine in turn, on that draw alone.
2. The best bound that any of their candidates proved, though it was no optimum.
3. The optimum without the general rows, which is the easier program.
"""

from collections.abc import Callable, Iterable

import numpy as np

from .._model.arrays import Array, Mask
from .kernels.verify import FEASIBILITY_TOLERANCE
from .path import solve_path
from .program import Answers, Batch, Program, Task

Engine = Callable[[Program, Batch, Task, Answers], None]

LARGEST_COST = 2.0**430  # its square, and a kernel's growth of it, stay finite
LARGEST_SURPLUS = 1e3  # a candidate fit whose misfit is further above the least possible is of no use
AMPLE_NOISE = 3.0  # beyond its usual length: with no usable fit, this stands in for what the rows add to s²


def unsettled(task: Task, answers: Answers) -> Mask:
    """Values that are missing although they exist."""
    misfit = answers.values[0]
    return np.isnan(answers.values) & ~(task.radius2(misfit) < misfit)


def open_unproved_balls(task: Task, answers: Answers) -> None:
    """A ball is empty only if the fit's dual point proves it. Any other grows until it holds the fit."""
    misfit = answers.values[0]
    unproved = (task.allowance < misfit) & ~(task.allowance < answers.proved[0])
    task.allowance[unproved] = misfit[unproved] + 1.0


class Mending:
    """Fills in `own`, the answers of the `one` draw."""

    def __init__(
        self, program: Program, one: Batch, own: Answers, engines: Callable[[], Iterable[Engine]]
    ) -> None:
        self._program = program
        self._one = one
        self._own = own
        self._engines = engines

    def mend(self, task: Task) -> Mask:
        """Returns which costs were given a wider end than the task's own."""
        own = self._own
        walks = len(task.face_limits) > 0
        own.proved[1:] = np.nan
        self._retry(task, [solve_path] if walks else self._engines())
        if walks and self._lacks_fit():
            self._retry(task.for_costs(slice(0)), self._engines())
        lost = unsettled(task, own)[1:, 0]

        if walks or self._lacks_fit():
            own.proved[1:] = np.nan  # a walk that stopped early proves nothing
            misfit = self._settle_fit(task) if self._lacks_fit() else own.values[0]
            ample = own.values[0] + (len(self._program.K) ** 0.5 + AMPLE_NOISE) ** 2
            task = _as_one_ball(task, ample if np.isnan(misfit[0]) else misfit)
            if lost.any() and task.allowance[0] >= misfit[0]:
                self._retry(task, self._engines())
        if unsettled(task, own)[1:].any() and len(self._program.G) and not self._lacks_fit():
            self._retry(_as_one_ball(task, own.values[0]), [_without_rows])
        settling = unsettled(task, own)[1:, 0] & np.isfinite(own.proved[1:, 0])
        own.values[1:][settling] = own.proved[1:][settling]
        return lost & np.isfinite(own.values[1:, 0])

    def _lacks_fit(self) -> bool:
        return bool(np.isnan(self._own.values[0, 0]))

    def _settle_fit(self, task: Task) -> Array:
        """Report the fit without rows, which is no higher. Returns a feasible state's misfit, or NaN."""
        lower = Answers.blank(self._program, 1, 0, keep=True)
        _without_rows(self._program, self._one, task.for_costs(slice(0)), lower)
        if not task.above_fit:
            open_unproved_balls(task, lower)
        self._own.values[0] = lower.values[0]
        attained = self._misfit(self._own.centres[0])
        return np.where(attained <= lower.values[0] + LARGEST_SURPLUS, attained, np.nan)

    def _retry(self, task: Task, engines: Iterable[Engine]) -> None:
        """Find what is lacking, with one engine after another. Of failed candidates, the best are kept."""
        own = self._own
        for engine in engines:
            lacking = np.flatnonzero(unsettled(task, own)[1 : 1 + len(task.costs)])
            again = Answers.blank(self._program, 1, len(lacking), keep=True)
            again.values[0] = own.values[0]
            again.centres[:] = own.centres
            with np.errstate(all="ignore"):
                _within_range(engine, self._program, self._one, task.for_costs(lacking), again)
            if self._lacks_fit():
                self._take_fit(task, again)
            best = np.nan_to_num(own.proved[1 + lacking, 0], nan=-np.inf)
            better = ~np.isnan(again.values[1:, 0]) | (again.proved[1:, 0] > best)
            own.values[1 + lacking] = again.values[1:]
            own.proved[1 + lacking[better]] = again.proved[1:][better]
            own.points[lacking[better]] = again.points[better]
            if not unsettled(task, own)[: 1 + len(task.costs)].any():
                return

    def _take_fit(self, task: Task, again: Answers) -> None:
        own = self._own
        if not task.above_fit:
            open_unproved_balls(task, again)
        own.values[0] = again.values[0]
        if not self._lacks_fit() or self._misfit(again.centres[0]) < self._misfit(own.centres[0]):
            own.centres[:] = again.centres
        elif np.isinf(self._misfit(own.centres[0])):
            own.centres[:] = self._one.feasible[0, : own.centres.shape[1]]

    def _misfit(self, x: Array) -> float:
        """Infinite unless x is feasible."""
        program, one = self._program, self._one
        with np.errstate(all="ignore"):
            slots = np.concatenate([x, program.G @ x])
            slack = FEASIBILITY_TOLERANCE * np.append(np.zeros(len(x)), np.abs(program.G) @ np.abs(x) + 1.0)
            feasible = ((one.lower[0] - slack <= slots) & (slots <= one.upper[0] + slack)).all()
            return float(np.sum((one.y[0] - program.K @ x) ** 2)) if feasible else np.inf


def _as_one_ball(task: Task, misfit: Array) -> Task:
    """The task with a plain radius, which holds its ball above this misfit and the end of any walk."""
    radius2 = task.radius2(misfit)
    if len(task.face_limits):
        radius2 = np.maximum(radius2, (task.face_limits.max() ** 0.5 + task.margins[:, 0]) ** 2)
    return task._replace(allowance=radius2, above_fit=False, face_limits=task.face_limits[:0])


def _within_range(engine: Engine, program: Program, one: Batch, task: Task, answers: Answers) -> None:
    """Run an engine on costs that are scaled down, exactly, if they would overflow it."""
    excess = np.abs(task.costs).max(axis=1, keepdims=True, initial=0.0) / LARGEST_COST
    units = np.where(excess > 1, np.ldexp(1.0, np.frexp(excess)[1]), 1.0)
    engine(
        program, one, task._replace(costs=task.costs / units, cost_errors=task.cost_errors / units), answers
    )
    answers.values[1:] *= units
    answers.proved[1:] *= units
    answers.points[:, 0, program.shape[1] : -1] *= units


def _without_rows(program: Program, one: Batch, task: Task, answers: Answers) -> None:
    """An engine that only proves: the optima without the rows are lower bounds, and so is that fit."""
    m, q, _ = program.shape
    easier = Program.without_rows(program.K)
    found = Answers.blank(easier, 1, len(task.costs), keep=True)
    solve_path(easier, Batch(one.y, *(np.ascontiguousarray(table[:, :q]) for table in one[1:])), task, found)
    answers.values[0] = found.values[0]
    answers.proved[:] = found.proved
    answers.points[..., : q + m] = found.points[..., :-1]
    answers.points[..., -1] = found.points[..., -1]
