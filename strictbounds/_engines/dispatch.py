"""Choosing an engine, and passing what it could not verify down the line."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._model.arrays import Mask
from .._model.errors import InputError
from .kernels.jit import COMPILED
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

    def engines(self) -> Iterator[Engine]:
        """The engines in the order in which they are tried. cvxpy is imported only if it is reached."""
        if self.engine == "path" or (self.engine == "auto" and COMPILED):
            yield solve_path
        from . import conic

        asked = self.backend, self.fit_backend or self.backend
        for backend in asked:
            conic.require_installed(backend)
        for backend, fit_backend in dict.fromkeys(
            [asked, *((name, name) for name in conic.installed_backends())]
        ):
            yield partial(conic.solve_conic, backend=backend, fit_backend=fit_backend)


def solve(
    program: Program, batch: Batch, task: Task, choice: EngineChoice, keep: bool = False
) -> tuple[Answers, int]:
    """Verified answers, and how many fits and ends the first attempt did not settle."""
    answers = Answers.blank(program, len(batch), len(task.costs), keep)
    next(choice.engines())(program, batch, task, answers)
    if not np.isnan(answers.values).any():
        return answers, 0
    unsettled = _unsettled(task, answers)
    for draw in np.flatnonzero(unsettled.any(axis=0)).tolist():
        _mend(program, batch, task, choice, answers, draw)
    return answers, int(unsettled.sum())


def _unsettled(task: Task, answers: Answers) -> Mask:
    """Values that are missing although they exist."""
    misfit = answers.values[0]
    return np.isnan(answers.values) & ~(task.radius2(misfit) < misfit)


def _mend(
    program: Program, batch: Batch, task: Task, choice: EngineChoice, answers: Answers, draw: int
) -> None:
    """Solve what one draw lacks on its own, with one engine after another."""
    one, task = batch[[draw]], task._replace(allowance=task.allowance[[draw]])
    own = Answers(answers.values[:, draw : draw + 1], answers.centres[draw : draw + 1], answers.points)
    for engine in choice.engines():
        lacking = np.flatnonzero(_unsettled(task, own)[1:])
        again = Answers.blank(program, 1, len(lacking), keep=True)
        again.values[0], again.centres[:] = own.values[0], own.centres
        engine(program, one, task._replace(costs=task.costs[lacking]), again)
        if np.isnan(own.values[0, 0]):
            own.values[0], own.centres[:] = again.values[0], again.centres
        own.values[1 + lacking] = again.values[1:]
        stored = (own.points.shape[1] == len(batch)) | (again.values[1:, 0] == -np.inf)
        own.points[lacking[stored], draw % own.points.shape[1]] = again.points[stored, 0]
        if not _unsettled(task, own).any():
            return
