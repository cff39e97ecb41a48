"""What an engine proposes, before it is verified."""

from typing import NamedTuple

import numpy as np

from ..._model.arrays import Array


class Candidates(NamedTuple):
    """Primal and dual points. Row c·draws + i is for cost c and draw i.

    The dual point (w, multipliers) is feasible when cost − K'w − G'multipliers has the signs that the bounds
    need. A `radius2` of inf marks an unbounded end, with the ray in `x`; NaN marks no answer.
    """

    x: Array  # (rows, q)
    w: Array  # (rows, m)
    multipliers: Array  # (rows, g)
    radius2: Array  # (rows,); for a fit, negative


def new_candidates(rows: int, m: int, q: int, g: int) -> Candidates:
    """Room for `rows` candidates, none of them answered yet."""
    return Candidates(np.zeros((rows, q)), np.zeros((rows, m)), np.zeros((rows, g)), np.full(rows, np.nan))
