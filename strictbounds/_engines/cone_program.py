"""A cone program for Clarabel, in units that suit it. cvxpy would cost more than the solve."""

from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from .._model.arrays import Array
from .._support.interrupts import raise_if_stopped
from .scaling import largest_entries

TOLERANCE = 1e-10
SOLVED = {"Solved", "AlmostSolved"}


class Block(NamedTuple):
    """limits − matrix·x lies in the cone."""

    matrix: Array
    limits: Array
    cone: Any


class ConeProgram:
    """The `blocks`, which set the variables' units, and rows·x <= room."""

    def __init__(self, blocks: list[Block], rows: Array, room: Array) -> None:
        matrices, limits, cones = zip(*blocks, strict=True)
        matrix = np.vstack(matrices)
        self._units = 1 / largest_entries(matrix.T)
        sizes = np.maximum(largest_entries(rows * self._units), room)  # so far bounds cost no accuracy
        self._matrix = sparse.csc_array(np.vstack([matrix, rows / sizes[:, None]]) * self._units)
        self._limits = np.concatenate([*limits, room / sizes])
        self._cones = [*cones, clarabel.NonnegativeConeT(len(rows))]

    def solve(self, cost: Array) -> tuple[str, Array, Array]:
        """Clarabel's status, the minimiser of a cost that is not zero, and the blocks' duals."""
        raise_if_stopped()
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = TOLERANCE
        scaled = cost * self._units
        size = np.abs(scaled).max()
        no_square = sparse.csc_array((len(cost), len(cost)))
        problem = no_square, scaled / size, self._matrix, self._limits, self._cones
        solution = clarabel.DefaultSolver(*problem, settings).solve()
        return str(solution.status), np.array(solution.x) * self._units, np.array(solution.z) * size
