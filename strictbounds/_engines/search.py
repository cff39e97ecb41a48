"""The engines as solvers see them: reduced data in, verified ends of h'x out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array, Mask
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._support.interrupts import interruptibly
from .dispatch import EngineChoice, solve
from .feasibility import feasible_batch
from .kernels.verify import DUAL_TOLERANCE, OUTWARD_MARGIN
from .meter import metered
from .prepare import Prepared, prepare
from .program import Answers, Batch, Program, Task

CHUNK_DRAWS = 2048
CHUNK_BOUNDS = 1 << 19  # where each draw has bounds of its own, on every variable and row

Limits = tuple[Array, Array]  # the low and high limits of the cuts, each (draws, cuts)


class Ball(NamedTuple):
    """The misfit allowed: one number or one for each draw, above s² or in all. See `Task` for face limits."""

    allowance: Any
    above_fit: bool = True
    face_limits: Array = np.zeros(0)


class Found(NamedTuple):
    """The verified points behind the ends, on leading axes (2k, draws)."""

    x: Array
    w: Array
    multipliers: Array
    radius2: Array


@dataclass(eq=False)
class Ends:
    """What a search found. Cost c < k is h_c, and cost k + c is −h_c. What was not found is NaN."""

    values: Array  # (2k, draws): a certified lower bound on each cost
    s2: Array  # (draws,)
    radius2: Array  # (draws,)
    contradictory: Mask  # (draws,): the limits and C have no state in common
    points: Array  # (2k, draws or 0, width), on request
    program: Program
    rays: dict[int, Array] = field(default_factory=dict)  # an unbounded cost's direction in the state
    fallbacks: int = 0

    @property
    def found(self) -> Found:
        """The parts of `points`."""
        (m, q, _), points = self.program.shape, self.points
        return Found(points[..., :q], points[..., q : q + m], points[..., q + m : -1], points[..., -1])

    def split(self) -> tuple[Array, Array]:
        """Lower and upper ends, each (draws, k)."""
        k = len(self.values) // 2
        return self.values[:k].T.copy(), 0.0 - self.values[k:].T

    def lengths(self) -> Array:
        """(draws, k)."""
        lower, upper = self.split()
        return upper - lower


def search_for(model: LinearModel, choice: EngineChoice | None = None, cuts: Array | None = None) -> "Search":
    """A search on `model`. `cuts` are rows a whose limits on a'x will be given with each draw."""
    operations = 10 * model.p**2 * (model.rank + model.p)
    return Search(interruptibly(operations, prepare, model, cuts), choice or EngineChoice())


class Search:
    """Finds s² and the ends of every functional, for any number of draws, in bounded working memory."""

    def __init__(self, prepared: Prepared, choice: EngineChoice) -> None:
        self.prepared, self.choice = prepared, choice
        self.costs = np.concatenate([prepared.costs, -prepared.costs])
        # The part of each cost that the program leaves out, less a margin for the rounding in it.
        self._gains, value = np.concatenate([prepared.gains, -prepared.gains]), prepared.origin_value
        margin = OUTWARD_MARGIN * prepared.rounded
        self._constant = np.concatenate([value - margin, -value - margin])[:, None]

    def fit(self, data: ReducedData, limits: Limits | None = None) -> GoodnessOfFit:
        """The least misfit of each draw."""
        s2 = self._run(self.prepared.program, self.costs[:0], data, Ball(0.0), limits, False).s2
        return GoodnessOfFit(s2, self.prepared.misfit_dof)

    def ends(self, data: ReducedData, ball: Ball, limits: Limits | None = None, keep: bool = False) -> Ends:
        """The least and greatest h'x over the allowed states within the ball."""
        return self._run(self.prepared.program, self.costs, data, ball, limits, keep)

    def ranges(self, limits: Limits | None = None) -> Ends:
        """The least and greatest h'x over the allowed states, whatever the data."""
        program, draws = self.prepared.program, 1 if limits is None else len(limits[0])
        nothing = ReducedData(np.zeros((draws, self.prepared.rank)), np.zeros(draws))
        return self._run(Program(program.K[:0], program.G), self.costs, nothing, Ball(1.0), limits, False)

    def floors(self) -> Array:
        """(2k, 1): the values of `ranges` on all of C. In a box, each is at a corner."""
        if len(self.prepared.program.G):
            return self.ranges().values
        costs, prepared = self.costs, self.prepared
        terms = costs * np.where(costs > 0, prepared.lower, np.where(costs < 0, prepared.upper, 0.0))
        return self._constant + (terms - OUTWARD_MARGIN * np.abs(terms)).sum(axis=1, keepdims=True)

    def best_fit(self, data: ReducedData) -> Array:
        """(draws, p): a state that attains s², for data with nothing missing."""
        projected, fixed = self.prepared.project(data), self.prepared.start
        batch = Batch(projected.y, fixed.lower, fixed.upper, fixed.feasible)
        answers, _ = solve(self.prepared.program, batch, Task(self.costs[:0], data.outside), self.choice)
        return self.prepared.states(answers.centres, projected.absorbed, 0)

    def bound_shift(self, ends: Ends, planned: Limits, which: Any, actual: Limits) -> Array:
        """(2k, draws): how the bounds in `ends` move when the limits `planned[which]` become `actual`."""
        program, slots, found = self.prepared.program, np.unique(self.prepared.cuts.slots), ends.found
        on_variables = self.costs[:, None] - found.w @ program.K - found.multipliers @ program.G
        multipliers = np.concatenate([on_variables, found.multipliers], axis=2)[:, :, slots][:, which]
        # A multiplier of rounding size may belong to a very far bound, so it may widen but never narrow.
        largest_dual = np.abs(np.concatenate([found.w, found.multipliers], axis=2)).max(axis=2, initial=0.0)
        size = np.abs(self.costs).max(axis=1, keepdims=True) + largest_dual
        doubtful = np.abs(multipliers) <= DUAL_TOLERANCE * size[:, which, None]
        before, after = self.prepared.bounds(*planned), self.prepared.bounds(*actual)
        with np.errstate(invalid="ignore"):
            below, above = (
                new[:, slots] - old[:, slots][which] for old, new in zip(before, after, strict=True)
            )
            shifts = multipliers * np.where(multipliers > 0, below, above)
        return np.nansum(np.where(doubtful, np.minimum(shifts, 0.0), shifts), axis=2)

    def _run(
        self, program: Program, costs: Array, data: ReducedData, ball: Ball, limits: Limits | None, keep: bool
    ) -> Ends:
        draws, rank = data.coordinates.shape
        projected = interruptibly(draws * rank**2, self.prepared.project, data)
        points = np.zeros((len(costs), draws * keep, sum(program.shape) + 1))
        table = np.empty((len(costs) + 2, draws))  # r², then s², then the values, as the engines list them
        table.fill(np.nan)
        ends = Ends(table[2:], table[1], table[0], np.zeros(draws, dtype=bool), points, program)
        unusable = np.isnan(data.outside)
        if limits is not None:
            unusable |= (np.isnan(limits[0]) | np.isnan(limits[1])).any(axis=1)
        allowance = ball.allowance + np.zeros(draws) if ball.above_fit else ball.allowance - projected.outside
        y = projected.y if len(program.K) else np.empty((draws, 0))
        with metered(program, draws * (1 + len(costs)), self.choice.is_compiled) as meter:
            for rows, batch in self._batches(y, limits, unusable, ends):
                task = Task(costs, allowance[rows], ball.above_fit, ball.face_limits)
                answers, fallbacks = solve(program, batch, task, self.choice, keep, meter)
                table[1:, rows], table[0, rows] = answers.values, task.radius2(answers.values[0])
                ends.fallbacks += fallbacks
                if keep:
                    points[:, rows] = answers.points
                if np.count_nonzero(np.isinf(answers.values)):
                    self._note_rays(answers, ends)
        table[:2] += projected.outside
        if len(costs):
            ends.values += self._constant + self._gains @ projected.absorbed.T
        return ends

    def _note_rays(self, answers: Answers, ends: Ends) -> None:
        for cost, points in enumerate(answers.points):
            if len(unbounded := np.flatnonzero(np.isinf(answers.values[1 + cost]))):
                ray = points[unbounded[:1] % len(points), : self.costs.shape[1]]
                ends.rays[cost] = self.prepared.directions(ray, cost % len(self.prepared.costs))[0]

    def _batches(
        self, y: Array, limits: Limits | None, unusable: Mask, ends: Ends
    ) -> Iterator[tuple[Any, Batch]]:
        """Chunks of the usable draws. Those whose limits contradict C are marked in `ends` and left out."""
        size = CHUNK_DRAWS
        if limits is not None:
            size = min(size, max(CHUNK_BOUNDS // len(self.prepared.lower), 1))
        for first in range(0, len(y), size):
            rows: Any = slice(first, first + size)
            if np.count_nonzero(unusable[rows]):
                rows = first + np.flatnonzero(~unusable[rows])
            if limits is None:
                fixed = self.prepared.start
                batch = Batch(y[rows], fixed.lower, fixed.upper, fixed.feasible)
            else:
                bounds = self.prepared.bounds(limits[0][rows], limits[1][rows])
                batch, contradictory = feasible_batch(self.prepared.program, y[rows], *bounds)
                if contradictory.any():
                    ends.contradictory[rows] = contradictory
                    rows, batch = np.arange(len(y))[rows][~contradictory], batch.take(~contradictory)
            if len(batch.y):
                yield rows, batch
