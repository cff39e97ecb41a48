"""Choosing an engine, and passing what it could not verify down the line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._model.arrays import Mask
from .._support.errors import InputError
from .kernels.jit import COMPILED
from .meter import Meter
from .path import solve_path
from .program import Answers, Batch, Program, Task

Engine = Callable[[Program, Batch, Task, Answers], None]
OPTIONS = {
    "engine": ("auto", "path", "conic"),
    "backend": ("clarabel", "ecos"),
    "fit_backend": (None, "clarabel", "ecos", "osqp"),
}


@dataclass(frozen=True)
class EngineChoice:
    """Which engine goes first, and what runs under cvxpy."""

    engine: str = "auto"
    backend: str = "clarabel"
    fit_backend: str | None = None

    def __post_init__(self) -> None:
        for name, options in OPTIONS.items():
            if getattr(self, name) not in options:
                raise InputError(f"{name} must be one of {options}, got {getattr(self, name)!r}")

    @property
    def is_compiled(self) -> bool:
        """Whether the first engine is compiled code, which takes microseconds for a small problem."""
        return COMPILED and self.engine != "conic"

    def run_first(self, program: Program, batch: Batch, task: Task, answers: Answers) -> None:
        """Run the first engine."""
        engine: Engine = solve_path if self.is_compiled else next(self.engines())
        engine(program, batch, task, answers)

    def engines(self) -> Iterator[Engine]:
        """The engines in the order in which they are tried. cvxpy is imported only if it is reached."""
        path_first = self.engine == "path" or (self.engine == "auto" and COMPILED)
        if path_first:
            yield solve_path
        from . import conic

        asked = self.backend, self.fit_backend or self.backend
        for backend in asked:
            conic.require_installed(backend)
        for backend, fit_backend in dict.fromkeys(
            [asked, *((name, name) for name in conic.installed_backends())]
        ):
            yield partial(conic.solve_conic, backend=backend, fit_backend=fit_backend)
        if not path_first:
            yield solve_path


def solve(
    program: Program,
    batch: Batch,
    task: Task,
    choice: EngineChoice,
    keep: bool = False,
    meter: Meter | None = None,
) -> tuple[Answers, int, list[int]]:
    """Verified answers, how many the first attempt did not settle, and the costs that got a wider end."""
    answers = Answers.blank(program, len(batch.y), len(task.costs), keep)
    if meter:
        meter.follow(answers.values)
    choice.run_first(program, batch, task, answers)
    if not task.above_fit:
        _open_unproved_balls(task, answers)
    if not np.count_nonzero(np.isnan(answers.values)):
        return answers, 0, []
    unsettled = _unsettled(task, answers)
    widened = np.zeros(len(task.costs), dtype=bool)
    for draw in np.flatnonzero(unsettled.any(axis=0)).tolist():
        rows = slice(draw, draw + 1)
        points = answers.points[:, [draw * keep]]
        own = Answers(answers.values[:, rows], answers.proved[:, rows], answers.centres[rows], points)
        mend = _mend_walk if len(task.face_limits) else _mend_ends
        widened |= mend(program, batch.take([draw]), task.take([draw]), choice, own)
        stored = keep | np.isinf(own.values[1:, 0])
        answers.points[stored, draw * keep] = own.points[stored, 0]
    return answers, int(unsettled.sum()), np.flatnonzero(widened).tolist()


def _open_unproved_balls(task: Task, answers: Answers) -> None:
    """A ball is empty only if the fit's dual point proves it. Any other grows until it holds the fit."""
    misfit = answers.values[0]
    unproved = (task.allowance < misfit) & ~(task.allowance < answers.proved[0])
    task.allowance[unproved] = misfit[unproved] + 1.0


def _unsettled(task: Task, answers: Answers) -> Mask:
    """Values that are missing although they exist."""
    misfit = answers.values[0]
    return np.isnan(answers.values) & ~(task.radius2(misfit) < misfit)


def _mend_ends(program: Program, one: Batch, task: Task, choice: EngineChoice, own: Answers) -> Mask:
    """Try every engine on one draw, and then settle for the best bound that was proved. Says where."""
    own.proved[1:] = np.nan
    _retry(program, one, task, choice.engines(), own)
    settling = _unsettled(task, own)[1:, 0] & np.isfinite(own.proved[1:, 0])
    own.values[1:][settling] = own.proved[1:][settling]
    return settling


def _mend_walk(program: Program, one: Batch, task: Task, choice: EngineChoice, own: Answers) -> Mask:
    """Walk again alone. Failing that, use the ball of the largest limit, which holds any walk's end."""
    _retry(program, one, task, [solve_path], own)
    if np.isnan(own.values[0, 0]):
        fit_only = Answers(own.values[:1], own.proved[:1], own.centres, own.points[:0])
        _retry(program, one, task.for_costs(slice(0)), choice.engines(), fit_only)
    lost = np.isnan(own.values[1:, 0])
    if lost.any():
        largest_limit = (task.face_limits.max() ** 0.5 + task.margins[:, 0]) ** 2
        widest = np.maximum(task.radius2(own.values[0]), largest_limit)
        ball = task._replace(allowance=widest, above_fit=False, face_limits=task.face_limits[:0])
        _mend_ends(program, one, ball, choice, own)
    return lost


def _retry(program: Program, one: Batch, task: Task, engines: Iterable[Engine], own: Answers) -> None:
    """Find what one draw lacks, with one engine after another. Of failed candidates, the best is kept."""
    for engine in engines:
        lacking = np.flatnonzero(_unsettled(task, own)[1:])
        again = Answers.blank(program, 1, len(lacking), keep=True)
        again.values[0] = own.values[0]
        again.centres[:] = own.centres
        engine(program, one, task.for_costs(lacking), again)
        if np.isnan(own.values[0, 0]):
            if not task.above_fit:
                _open_unproved_balls(task, again)
            own.values[0] = again.values[0]
            own.centres[:] = again.centres
        found = ~np.isnan(again.values[1:, 0])
        better = found | (again.proved[1:, 0] > np.nan_to_num(own.proved[1 + lacking, 0], nan=-np.inf))
        own.values[1 + lacking] = again.values[1:]
        own.proved[1 + lacking[better]] = again.proved[1:][better]
        own.points[lacking[better]] = again.points[better]
        if not _unsettled(task, own).any():
            return
