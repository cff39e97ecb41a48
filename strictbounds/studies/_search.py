"""The steps of the worst-case search. States that are compared share their noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.arrays import Array
from .._model.linear_model import LinearModel
from .._support.sampling import seed_from
from ._draws import DrawPlan
from ._entrant import Entrant
from ._experiment import Experiment
from ._region import Region

FINALISTS = 3  # the best of a screening get a closer look
CLOSER_LOOK = 8  # with this many times the draws
DEPTH_WEIGHT = 0.25
SMALLEST_STEP = 0.02  # as a share of the way to the edge of the region


@dataclass
class WorstCaseSearch:
    """Each step returns the worst state so far, and the functional that fails most there."""

    model: LinearModel
    entrant: Entrant
    region: Region
    data_from: Any
    rng: np.random.Generator
    n_jobs: int | None
    candidates: int
    draws: int
    evaluated: int = 0

    def start(self) -> tuple[Array, int]:
        """Bayesian intervals fail at far corners, and constrained ones where many constraints meet."""
        count, apex = max(self.candidates // 2, 2), self.region.tightest(self.model)
        self._corners = np.array([self.region.vertex(c) for c in self.rng.normal(size=(count, self.model.p))])
        inner = self._part_way(apex, self._corners), self._corners.mean(axis=0)
        states = np.vstack([apex, self._corners, *inner, self._moves(apex)])
        scores, extrapolated = self._screen(states)
        leaders = states[np.argsort(-scores, kind="stable")[: 3 * FINALISTS]]
        return self._best(np.vstack([leaders, extrapolated]))

    def improve(self, state: Array) -> tuple[Array, int]:
        """The best of staying put, the best single moves, sums of those that helped, and their trend."""
        states = np.vstack([state, self._moves(state)])
        scores, extrapolated = self._screen(states)
        order = np.argsort(-scores, kind="stable")
        combined, sums = state, []
        for move in states[order[scores[order] > scores[0]]]:
            combined = np.where(combined == state, move, combined)  # an element follows its best move
            sums.append(combined)
        chosen = [sums[min(2**power, len(sums)) - 1] for power in range(1, len(sums).bit_length() + 1)]
        finalists = [state, states[order[:FINALISTS]], *chosen, extrapolated]
        return self._best(self.region.C.pull_inside(state, np.vstack(finalists)))

    def _moves(self, state: Array) -> Array:
        """One element to an edge, or part of the way; and, to get along slanted faces, towards corners."""
        unit = np.eye(len(state), dtype=bool)
        edges = np.vstack([np.where(unit, end, state) for end in (self.region.lower, self.region.upper)])
        edges = self.region.C.pull_inside(state, edges)
        edges = edges[(edges != state).any(axis=1)]
        along_axes = self.rng.permutation(np.vstack([edges, self._part_way(state, edges)]))
        count = max(self.candidates // 10, self.candidates - len(along_axes))
        oblique = self._part_way(state, self.rng.permutation(self._corners)[:count])
        return np.vstack([oblique, along_axes])[: self.candidates]

    def _part_way(self, origin: Array, ends: Array) -> Array:
        return origin + SMALLEST_STEP ** self.rng.random((len(ends), 1)) * (ends - origin)

    def _screen(self, states: Array) -> tuple[Array, Array]:
        """A score for each state, and the two corners where linear fits put each end furthest past θ.

        Misses are rare and noisy, so the score adds a little for their depth, which tells small moves apart.
        """
        misses, past, length = self._simulate(states, self.draws)
        beyond = np.fmax(past.max(axis=0), 0.0)
        depth = np.divide(beyond, beyond + length, where=beyond > 0, out=np.zeros_like(beyond))
        scores = misses + DEPTH_WEIGHT * depth.mean(axis=1)
        past = past[..., scores.max(axis=0).argmax()]
        finite = np.isfinite(past)
        means = past.sum(axis=-1, where=finite) / np.maximum(finite.sum(axis=-1), 1)
        steps = (states - states.mean(axis=0)) / self.region.scale
        slopes = np.linalg.lstsq(steps, means.T - means.mean(axis=1), rcond=1e-9)[0].T
        corners = [self.region.vertex(-slope / (np.abs(slope).max() or 1.0)) for slope in slopes]
        return scores.max(axis=1), np.array(corners)

    def _best(self, states: Array) -> tuple[Array, int]:
        misses = self._simulate(states, CLOSER_LOOK * self.draws)[0]
        row, functional = divmod(int(misses.argmax()), misses.shape[1])
        return states[row], functional

    def _simulate(self, states: Array, draws: int) -> tuple[Array, Array, Array]:
        """The share of misses (rows, k), how far each end lies past θ (2, rows, draws, k), and lengths."""
        plan = DrawPlan(self.model, states, self.data_from, seed_from(self.rng), common_noise=True)
        study = Experiment(plan, [self.entrant], draws, keep_intervals=True).run(self.n_jobs)
        self.evaluated += len(states)
        (record,) = study.records.values()
        assert record.kept is not None
        lower, upper, _ = record.kept
        past = np.array([lower - study.targets, study.targets - upper])
        return 1 - record.tally.covered / draws, past, upper - lower
