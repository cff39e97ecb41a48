"""Choosing an engine, and passing what it could not verify down the line."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._support.errors import InputError
from .kernels.jit import COMPILED
from .mending import Engine, Mending, open_unproved_balls, unsettled
from .meter import Meter
from .path import solve_path
from .program import Answers, Batch, Program, Task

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
        open_unproved_balls(task, answers)
    if not np.count_nonzero(np.isnan(answers.values)):
        return answers, 0, []
    missing = unsettled(task, answers)
    widened = np.zeros(len(task.costs), dtype=bool)
    for draw in np.flatnonzero(missing.any(axis=0)).tolist():
        rows = slice(draw, draw + 1)
        points = answers.points[:, [draw * keep]]
        own = Answers(answers.values[:, rows], answers.proved[:, rows], answers.centres[rows], points)
        own_task = task.take([draw])
        widened |= Mending(program, batch.take([draw]), own, choice.engines).mend(own_task)
        task.allowance[draw] = own_task.allowance[0]  # its ball may have been opened
        stored = keep | np.isinf(own.values[1:, 0])
        answers.points[stored, draw * keep] = own.points[stored, 0]
    return answers, int(missing.sum()), np.flatnonzero(widened).tolist()
