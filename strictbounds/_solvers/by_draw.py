"""Running a solver that needs y itself. It gets one y at a time, which is all that it has to take."""

from typing import Any

import numpy as np

from .._model.arrays import Array
from .._model.results import IntervalResult
from .base import Solver
from .intervals import MISSING_DATA, Intervals, labelled
from .stated_ends import StatedEnds


def solve_by_draw(solver: Solver, y: Array) -> IntervalResult:
    """The result for a batch `y`, (draws, n). A row with a missing value fails without being solved."""
    draws, k = len(y), len(solver.model.H)
    lower, upper, estimate = np.full((3, draws, k), np.nan)
    missing = ~np.isfinite(y).all(axis=1)
    empty: dict[str, Any] = {}
    failed: dict[str, Any] = {MISSING_DATA: missing}
    notes: dict[str, None] = {}
    for draw in np.flatnonzero(~missing):
        returned = solver.solve(y[draw].copy())
        ends = StatedEnds.of(returned, 1, k)
        lower[draw] = ends.lower
        upper[draw] = ends.upper
        if ends.estimate is not None:
            estimate[draw] = ends.estimate
        if ends.reasons:
            causes = empty if ends.empty.any() else failed
            causes.setdefault(ends.reasons[0], np.zeros(draws, bool))[draw] = True
        notes |= dict.fromkeys(getattr(returned, "notes", ()))
    found = Intervals(lower, upper, None, empty, failed, estimate, notes=tuple(notes))
    return labelled(solver, found, (draws,), None)
