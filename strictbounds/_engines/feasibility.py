"""Starting points, and draws whose bounds leave none."""

import numpy as np

from .._model.arrays import Array, Mask
from .._model.compression import column_norms
from .dispatch import EngineChoice, solve
from .kernels.verify import FEASIBILITY_TOLERANCE
from .program import Batch, Program, Task

CROSSING_NOISE = 1e-12  # bounds that cross by this fraction of their size are equal


def least_squares_in_box(matrix: Array, target: Array, lower: Array, upper: Array) -> Array:
    """Verified minimisers of ‖target − matrix·x‖, one for each row of the bounds; NaN where none is found."""
    norms = column_norms(matrix)
    norms[norms == 0] = 1.0
    program = Program(np.ascontiguousarray(matrix / norms), np.zeros((0, len(norms))))
    lower, upper = lower * norms, upper * norms
    batch = Batch(np.tile(target, (len(lower), 1)), lower, upper, np.clip(0.0, lower, upper))
    answers, _ = solve(
        program, batch, Task(np.zeros((0, len(norms))), np.zeros(len(batch))), EngineChoice("path")
    )
    return np.where(np.isnan(answers.values[0])[:, None], np.nan, answers.centres / norms)


def feasible_batch(program: Program, y: Array, lower: Array, upper: Array) -> tuple[Batch, Mask]:
    """A batch with a feasible point for each row of the bounds, and the rows that have none."""
    _, q, g = program.shape
    contradictory = (lower > upper).any(axis=1)
    if contradictory.any():
        contradictory = (lower - upper > CROSSING_NOISE * np.abs(lower)).any(axis=1)
        lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    feasible = np.minimum(np.maximum(lower, 0.0), upper)
    if g:
        unsettled = ~contradictory & (feasible[:, :q] @ program.G.T != feasible[:, q:]).any(axis=1)
        if unsettled.any():
            # The rows' values become variables t, and ‖Gx − t‖ is driven to zero.
            links = np.hstack([program.G, -np.eye(g)])
            found = least_squares_in_box(links, np.zeros(g), lower[unsettled], upper[unsettled])
            feasible[unsettled] = np.clip(found, lower[unsettled], upper[unsettled])
            slack = FEASIBILITY_TOLERANCE * (np.abs(feasible) @ np.abs(links).T + 1.0)
            contradictory |= (np.abs(feasible @ links.T) > slack).any(axis=1)
    return Batch(y, lower, upper, feasible), contradictory
