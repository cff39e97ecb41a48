"""Starting points, and draws whose bounds leave none."""

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.factorisation import column_norms
from .dispatch import EngineChoice, solve
from .kernels.verify import FEASIBILITY_TOLERANCE
from .program import Batch, Program, Task

ROUNDS = 12  # each one shrinks the gap tenfold or ends the search; two or three are usual
CLOSED = 1e-13  # of the terms in a row
CROSSING_NOISE = 1e-12  # bounds that cross by this fraction of their size, or of a working unit, are equal


def least_squares_in_box(matrix: Array, target: Array, lower: Array, upper: Array) -> Array:
    """Verified minimisers of ‖target − matrix·x‖, one for each row of all three; NaN where none is found."""
    norms = column_norms(matrix)
    norms[norms == 0] = 1.0
    program = Program(np.ascontiguousarray(matrix / norms), np.zeros((0, len(norms))))
    lower, upper = lower * norms, upper * norms
    batch = Batch(target, lower, upper, np.clip(0.0, lower, upper))
    answers, _ = solve(
        program, batch, Task(np.zeros((0, len(norms))), np.zeros(len(target))), EngineChoice("path")
    )
    return np.where(np.isnan(answers.values[0])[:, None], np.nan, answers.centres / norms)


def feasible_batch(program: Program, y: Array, lower: Array, upper: Array) -> tuple[Batch, Mask]:
    """A batch with a feasible point for each row of the bounds, and the rows that have none."""
    g = len(program.G)
    contradictory: Mask = np.zeros(len(lower), dtype=bool)
    if np.count_nonzero(lower > upper):
        contradictory = (lower - upper > CROSSING_NOISE * (np.abs(lower) + 1.0)).any(axis=1)
        lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    feasible = np.minimum(np.maximum(lower, 0.0), upper)
    if g:
        links = np.hstack([program.G, -np.eye(g)])
        contradictory[~contradictory] = _close_gaps(
            links, feasible, lower, upper, np.flatnonzero(~contradictory)
        )
    return Batch(y, lower, upper, feasible), contradictory


def _close_gaps(links: Array, values: Array, lower: Array, upper: Array, rows: Indices) -> Mask:
    """Move these rows of `values` = (x, t) within their bounds until Gx = t. Returns those where none can.

    Each round rescales the gap to length 1. So a gap that then stays is a verified minimum, not a stall.
    """
    stuck = np.zeros(len(values), dtype=bool)
    pending = rows
    for _ in range(ROUNDS):
        gap, terms = values[pending] @ links.T, np.abs(values[pending]) @ np.abs(links).T
        wide = (np.abs(gap) > CLOSED * terms).any(axis=1)
        pending, gap, terms = pending[wide], gap[wide], terms[wide]
        if not len(pending):
            break
        at, size = values[pending], np.abs(gap).max(axis=1, keepdims=True)
        step = least_squares_in_box(
            links, -gap / size, (lower[pending] - at) / size, (upper[pending] - at) / size
        )
        values[pending] = np.clip(at + size * np.nan_to_num(step), lower[pending], upper[pending])
        stays = np.linalg.norm(gap / size + step @ links.T, axis=1) > 0.1
        stuck[pending] = stays & (np.abs(gap) > FEASIBILITY_TOLERANCE * (terms + 1.0)).any(axis=1)
        pending = pending[~stays]
    return stuck[rows]
