"""The path engine: sets the compiled kernels up for a batch."""

import numpy as np

from .kernels.batch import solve_batch
from .kernels.tableau import tableau_room
from .kernels.vectors import aligned_zeros
from .program import Answers, Batch, Program, Task

ANCHOR_SAMPLE = 63
LARGE_DATA = 1e4  # in noise units


def solve_path(program: Program, batch: Batch, task: Task, answers: Answers) -> None:
    """Fill `answers`."""
    y, (floats, indices) = batch.y, tableau_room(*program.shape)
    sample = y[:ANCHOR_SAMPLE]
    median = sample[0] if len(sample) < 3 else np.sort(sample, axis=0)[len(sample) // 2]
    # Carrying Q through every step is slower, but more accurate when y is large. Retries come one by one.
    careful = len(y) == 1 or bool(np.abs(y).max(initial=0.0) > LARGE_DATA)
    room = (aligned_zeros if len(y) > 1 else np.zeros)(3 * floats)  # aligning pays only in a batch
    tableaus = room.reshape(3, floats), np.zeros((3, indices), np.intp)
    problems = program.K, program.G, program.tied, y, median, batch.lower, batch.upper, batch.feasible
    solve_batch(*problems, *task, careful, *tableaus, np.zeros((5, answers.points.shape[2])), *answers)
