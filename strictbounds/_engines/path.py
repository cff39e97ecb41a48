"""The path engine: sets the compiled kernels up for a batch."""

import numpy as np

from .._model.arrays import Array
from .._support.interrupts import interruptibly, raise_if_stopped, stop_flag
from .kernels.batch import Workspace, solve_batch
from .kernels.tableau import tableau_room
from .kernels.vectors import aligned_zeros
from .program import Answers, Batch, Program, Task

ANCHOR_SAMPLE = 63
LARGE_DATA = 1e4  # in noise units


def solve_path(program: Program, batch: Batch, task: Task, answers: Answers) -> None:
    """Fill `answers`."""
    interruptibly(program.operations * answers.values.size, _run_kernel, program, batch, task, answers)


def _run_kernel(program: Program, batch: Batch, task: Task, answers: Answers) -> None:
    solve_batch(program.matrices, batch, task, _workspace(program, batch.y), answers)
    raise_if_stopped()


def _workspace(program: Program, y: Array) -> Workspace:
    floats, indices = tableau_room(*program.shape)
    # Carrying Q through every step is slower, but more accurate when y is large. Retries come one by one.
    careful = len(y) == 1 or bool(np.abs(y).max(initial=0.0) > LARGE_DATA)
    room = aligned_zeros(3 * floats).reshape(3, floats) if len(y) > 1 else np.zeros((3, floats))
    scratch = np.zeros((6, sum(program.shape) + 1))
    return Workspace(_typical(y), careful, room, np.zeros((3, indices), np.intp), scratch, stop_flag())


def _typical(y: Array) -> Array:
    """The median of the first few draws."""
    if len(y) < 3:
        return y[0]
    sample = y[:ANCHOR_SAMPLE]
    return np.sort(sample, axis=0)[len(sample) // 2]
