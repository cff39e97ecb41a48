"""Starting points, and draws whose bounds leave none."""

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.factorisation import column_norms
from .._model.linear_systems import contradictory_rows
from .dispatch import EngineChoice, solve
from .kernels.verify import FEASIBILITY_TOLERANCE
from .program import Batch, Program, Task

ROUNDS = 12  # each one shrinks the gap tenfold or ends the search; two or three are usual
MANY_ROWS = 300  # with more, a matrix of rows × rows is too costly
CLOSED = 1e-13  # of the terms in a row
CROSSING_NOISE = 1e-12  # bounds that cross by this fraction of their size, or of a working unit, are equal


def least_squares_in_box(matrix: Array, target: Array, lower: Array, upper: Array) -> Array:
    """Verified minimisers of ‖target − matrix·x‖, one for each row of all three; NaN where none is found."""
    norms = column_norms(matrix)
    norms[norms == 0] = 1.0
    program = Program.without_rows(np.ascontiguousarray(matrix / norms))
    lower, upper = lower * norms, upper * norms
    batch = Batch(target, lower, upper, np.clip(0.0, lower, upper))
    answers, *_ = solve(
        program, batch, Task(np.zeros((0, len(norms))), np.zeros(len(target))), EngineChoice("path")
    )
    return np.where(np.isnan(answers.values[0])[:, None], np.nan, answers.centres / norms)


def feasible_batch(program: Program, y: Array, lower: Array, upper: Array) -> tuple[Batch, Mask]:
    """A batch with a feasible point for each row of the bounds, and the rows that are proved to have none."""
    g = len(program.G)
    contradictory: Mask = np.zeros(len(lower), dtype=bool)
    if np.count_nonzero(lower > upper):
        contradictory = (lower - upper > CROSSING_NOISE * (np.abs(lower) + 1.0)).any(axis=1)
        lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    feasible = np.minimum(np.maximum(lower, 0.0), upper)
    if g:
        for row in _left_with_gaps(program.G, feasible, lower, upper, np.flatnonzero(~contradictory)):
            contradictory[row] = _proved_empty(program.G, lower[row], upper[row])
    return Batch(y, lower, upper, feasible), contradictory


def _proved_empty(G: Array, lower: Array, upper: Array) -> bool:
    """Whether a checked Farkas certificate shows that no x has lower <= (x, Gx) <= upper."""
    rows = np.vstack([np.eye(G.shape[1]), G])
    below = np.isfinite(lower)
    above = np.isfinite(upper)
    A = np.vstack([-rows[below], rows[above]])
    b = np.concatenate([-lower[below], upper[above]])
    return len(contradictory_rows(A, b)) > 0


def _left_with_gaps(G: Array, values: Array, lower: Array, upper: Array, draws: Indices) -> Indices:
    """Make these draws of `values` feasible, and return those for which that did not succeed."""
    if len(G) <= max(MANY_ROWS, 4 * G.shape[1]):
        return draws[_close_gaps(G, values, lower, upper, draws)]
    stuck = [_close_gaps_by_parts(G, values[draw], lower[draw], upper[draw]) for draw in draws]
    return draws[np.array(stuck, dtype=bool)]


def _close_gaps_by_parts(G: Array, values: Array, lower: Array, upper: Array) -> bool:
    """`_close_gaps` for one draw, on a working set of rows that takes in the most broken until none is."""
    q = G.shape[1]
    working = np.zeros(len(G), dtype=bool)
    while True:
        reached = G @ values[:q]
        values[q:] = np.clip(reached, lower[q:], upper[q:])
        excess = np.abs(reached - values[q:]) - CLOSED * (np.abs(G) @ np.abs(values[:q]))
        broken = np.flatnonzero((excess > 0) & ~working)
        if not len(broken):
            return False
        working[broken[np.argsort(-excess[broken])[:q]]] = True
        slots = np.concatenate([np.ones(q, dtype=bool), working])
        part = values[slots][None]
        if _close_gaps(G[working], part, lower[slots][None], upper[slots][None], np.arange(1))[0]:
            return True
        values[:q] = part[0, :q]


def _close_gaps(G: Array, values: Array, lower: Array, upper: Array, rows: Indices) -> Mask:
    """Move these rows of `values` = (x, t) within their bounds until Gx = t. Returns those where none can.

    Each round rescales the gap to length 1. So a gap that then stays is a verified minimum, not a stall.
    """
    links = np.hstack([G, -np.eye(len(G))])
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
