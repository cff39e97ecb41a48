"""The worst bias over C of weights that are given, as dual points that `floors.py` can price."""

import numpy as np

from .._model.arrays import Array
from .curved import PATH_FIRST, CurvedSearch
from .dispatch import solve
from .ends import Ends
from .prepare import Prepared
from .program import Batch, Program, Task

MATCHED = 1e-11  # of its terms: so small a remainder of a cost is rounding, which pricing will charge


def ends_of_weights(prepared: Prepared, curved: CurvedSearch | None, w: Array) -> Ends:
    """For weights (2k, m) on the program's data: the least over C of each cost, less w'Kx.

    No margin is charged, so the values only say which of those are finite.
    """
    program = prepared.program
    explained = w @ program.K
    terms = np.abs(w) @ np.abs(program.K) + np.abs(prepared.signed.on_program)

    def remainder(costs: Array) -> Array:
        return np.where(np.abs(costs - explained) > MATCHED * terms, costs - explained, 0.0)

    costs = prepared.signed
    tilts = None
    if curved:
        tilts = curved.range_tilts(remainder(costs.on_program))[:, None]
        costs = prepared.tilted(tilts)
    without_data = Program(program.K[:0], program.G, program.G_errors)
    task = Task(remainder(costs.on_program), np.ones(1), cost_errors=costs.errors)
    anywhere = Batch(np.zeros((1, 0)), *prepared.start[1:])
    answers, fallbacks, _ = solve(without_data, anywhere, task, PATH_FIRST, keep=True)

    q = program.shape[1]
    points = np.concatenate([answers.points[..., :q], w[:, None], answers.points[..., q:]], axis=-1)
    values = answers.values[1:] + costs.constants
    zero = np.zeros(1)
    return Ends(values, zero, zero, zero > 0, points, program, fallbacks=fallbacks, tilts=tilts)
