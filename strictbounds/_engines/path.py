"""The path engine: sets up the compiled kernels for a batch."""

import numpy as np

from .._model.arrays import Array
from .kernels.batch import solve_batch
from .kernels.candidates import Candidates, new_candidates
from .kernels.tableau import Tableau, new_tableau
from .program import Batch, Program

ANCHOR_SAMPLE = 63
LARGE_DATA = 1e4  # in noise units
NO_LIMITS = np.zeros(0)


class PathRun:
    """The path engine on one batch. Its ends start from its fit, which is found first if need be."""

    def __init__(self, program: Program, batch: Batch) -> None:
        self._program, self._batch = program, batch
        # Carrying Q through every step is slower, but more accurate when y is large. Retries come one by one.
        careful = len(batch) == 1 or np.abs(batch.y).max(initial=0.0) > LARGE_DATA
        self._scratch = new_tableau(*program.shape, keep_rotation=careful)
        self._anchor = new_tableau(*program.shape, keep_rotation=True)
        self._fitted: Tableau | None = None

    def fit(self) -> Candidates:
        """The least misfit for each draw."""
        start, no_cost = self._cold_start(), np.zeros((1, self._program.shape[1]))
        found, _ = self._solve(start, no_cost, np.full(len(self._batch), -1.0), 0.0, NO_LIMITS)
        self._fitted, self._anchor = self._anchor, start
        return found

    def ends(self, costs: Array, radius2: Array, misfit: Array, centres: Array) -> Candidates:
        """The least value of each cost for each draw, given each draw's fit."""
        return self.walk(costs, radius2, misfit, NO_LIMITS)[0]

    def walk(
        self, costs: Array, radius2: Array, misfit: Array, limits: Array
    ) -> tuple[Candidates, Candidates]:
        """The outermost point within `radius2` or its face's limit, and where the search stopped."""
        if self._fitted is None:
            self.fit()
        assert self._fitted is not None
        return self._solve(self._fitted, costs, radius2, float(radius2[0] - misfit[0]), limits)

    def _cold_start(self) -> Tableau:
        """Nothing free, at a feasible point, with the data of a typical draw."""
        (m, q, g), batch = self._program.shape, self._batch
        t = new_tableau(m, q, g, keep_rotation=True)
        t.value[:], t.lower[:], t.upper[:] = batch.feasible[0], batch.lower[0], batch.upper[0]
        sample = batch.y[:ANCHOR_SAMPLE]
        median = sample[0] if len(sample) < 3 else np.sort(sample, axis=0)[len(sample) // 2]
        t.W[:m, :q], t.W[:m, q], t.T[:g] = (
            self._program.K,
            median - self._program.K @ t.value[:q],
            self._program.G,
        )
        np.fill_diagonal(t.W[:m, q + 1 :], 1.0)
        return t

    def _solve(
        self, base: Tableau, costs: Array, radius2: Array, room: float, limits: Array
    ) -> tuple[Candidates, Candidates]:
        batch, shape = self._batch, self._program.shape
        found = new_candidates(len(costs) * len(batch), *shape)
        furthest = new_candidates(len(found.x), *shape) if len(limits) else found
        problem = self._program.K, batch.y, batch.lower, batch.upper, batch.feasible, costs, radius2
        solve_batch(base, self._anchor, self._scratch, *problem, room, limits, found, furthest)
        return found, furthest
