"""The engines as solvers see them: reduced data in, verified ends of h'x out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.compression import ReducedData
from .._model.linear_model import LinearModel
from .feasibility import feasible_batch
from .kernels.candidates import Candidates, new_candidates
from .kernels.verify import OUTWARD_MARGIN
from .prepare import Prepared, prepare
from .program import Batch, Program
from .session import EngineChoice, Session

CHUNK_DRAWS = 2048
CHUNK_ENTRIES = 1 << 18  # of the candidates held at once

Limits = tuple[Array, Array]  # the low and high limits of the cuts, each (draws, cuts)


@dataclass(frozen=True)
class Ball:
    """The misfit allowed: `allowance`, one number or one for each draw, above s² or in all.

    With `face_limits`, an end goes on outward to the last point where the program's misfit is within
    ``face_limits[d]``, d being the codimension of that point's face.
    """

    allowance: Any
    above_fit: bool = True
    face_limits: Array | None = None


@dataclass(eq=False)
class Ends:
    """What a search found. Cost c < k is h_c, and cost k + c is −h_c. What was not found is NaN."""

    values: Array  # (2k, draws): a certified lower bound on each cost
    s2: Array  # (draws,)
    radius2: Array  # (draws,)
    contradictory: Mask  # (draws,): the limits and C have no state in common
    rays: dict[int, Array] = field(default_factory=dict)  # an unbounded cost's direction in the state
    fallbacks: int = 0
    found: Candidates | None = None  # on request; arrays of shape (2k, draws, ...)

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
    return Search(prepare(model, cuts), choice or EngineChoice())


class Search:
    """Finds s² and the ends of every functional, for any number of draws, in bounded working memory."""

    def __init__(self, prepared: Prepared, choice: EngineChoice) -> None:
        self.prepared, self.choice = prepared, choice
        self.costs = np.ascontiguousarray(np.vstack([prepared.costs, -prepared.costs]))

    def s2(self, data: ReducedData) -> Array:
        """The least misfit of each draw."""
        return self._run(self.prepared.program, self.costs[:0], data, Ball(0.0), None, False).s2

    def ends(self, data: ReducedData, ball: Ball, limits: Limits | None = None, keep: bool = False) -> Ends:
        """The least and greatest h'x over the allowed states within the ball."""
        return self._run(self.prepared.program, self.costs, data, ball, limits, keep)

    def ranges(self, limits: Limits | None = None) -> Ends:
        """The least and greatest h'x over the allowed states, whatever the data."""
        program, draws = self.prepared.program, 1 if limits is None else len(limits[0])
        nothing = ReducedData(np.zeros((draws, self.prepared.rank)), np.zeros(draws))
        return self._run(Program(program.K[:0], program.G), self.costs, nothing, Ball(1.0), limits, False)

    def best_fit(self, data: ReducedData) -> Array:
        """(draws, p): a state that attains s², for data with nothing missing."""
        projected, (fixed, _) = self.prepared.project(data), self._fixed_bounds
        batch = Batch(projected.y, fixed.lower, fixed.upper, fixed.feasible)
        points = Session(self.prepared.program, batch, self.choice).fit.found.x
        return self.prepared.states(points, projected.absorbed, 0)

    def bound_shift(self, ends: Ends, planned: Limits, which: Indices, actual: Limits) -> Array:
        """(2k, draws): how the bounds in `ends` move when the limits `planned[which]` become `actual`."""
        assert ends.found is not None
        program, slots = self.prepared.program, np.unique(self.prepared.cuts.slots)
        on_variables = self.costs[:, None] - ends.found.w @ program.K - ends.found.multipliers @ program.G
        multipliers = np.concatenate([on_variables, ends.found.multipliers], axis=2)[:, :, slots][:, which]
        before, after = self.prepared.bounds(*planned), self.prepared.bounds(*actual)
        with np.errstate(invalid="ignore"):
            below, above = (
                new[:, slots] - old[:, slots][which] for old, new in zip(before, after, strict=True)
            )
        moved = np.where(multipliers > 0, below, above)
        # A bound that is absent in both has a multiplier of zero, up to rounding.
        return np.vecdot(multipliers, np.where(np.isnan(moved), 0.0, moved))

    def _run(
        self, program: Program, costs: Array, data: ReducedData, ball: Ball, limits: Limits | None, keep: bool
    ) -> Ends:
        draws, projected = len(data.outside), self.prepared.project(data)
        table = np.full((len(costs) + 2, draws), np.nan)
        ends = Ends(table[2:], table[0], table[1], np.zeros(draws, dtype=bool))
        if keep:
            flat = new_candidates(len(costs) * draws, *program.shape)
            ends.found = Candidates(*(part.reshape(len(costs), draws, *part.shape[1:]) for part in flat))
        usable = ~np.isnan(data.outside)
        if limits is not None:
            usable &= ~(np.isnan(limits[0]) | np.isnan(limits[1])).any(axis=1)
        allowance = ball.allowance + np.zeros(draws)
        for rows, batch in self._batches(projected.y[:, : len(program.K)], limits, usable, ends):
            session = Session(program, batch, self.choice)
            misfit, outside = session.fit.values, projected.outside[rows]
            room = allowance[rows] if ball.above_fit else allowance[rows] - outside - misfit
            ends.s2[rows], ends.radius2[rows] = misfit + outside, misfit + outside + room
            # A draw with no room is solved with some, to keep the batch whole, and then discarded.
            reachable = (room >= 0) & (misfit >= 0)
            self._solve(
                session, costs, np.where(reachable, misfit + room, np.fmax(misfit, 0) + 1), ball, rows, ends
            )
            ends.values[:, rows[~reachable]] = np.nan
            ends.fallbacks += session.fallbacks
        if len(costs):
            baseline, margin = (
                self.prepared.baseline(projected.absorbed).T,
                OUTWARD_MARGIN * self.prepared.rounded,
            )
            ends.values += np.concatenate([baseline - margin[:, None], -baseline - margin[:, None]])
        return ends

    def _solve(
        self, session: Session, costs: Array, radius2: Array, ball: Ball, rows: Indices, ends: Ends
    ) -> None:
        step = max(1, CHUNK_ENTRIES // (len(rows) * sum(session.program.shape)))
        for first in range(0, len(costs), step):
            group = slice(first, first + step)
            if ball.face_limits is None:
                result = session.ends(costs[group], radius2)
            else:
                result = session.walk(costs[group], radius2, ball.face_limits)
            values = result.values.reshape(-1, len(rows))
            ends.values[group, rows] = values
            for cost in np.flatnonzero((values == -np.inf).any(axis=1)).tolist():
                ray = result.found.x[[cost * len(rows) + int(np.isinf(values[cost]).argmax())]]
                ends.rays[first + cost] = self.prepared.directions(ray, (first + cost) % (len(costs) // 2))[0]
            for table, part in zip(ends.found or (), result.found, strict=False):
                table[group, rows] = part.reshape(*values.shape, *part.shape[1:])

    def _batches(
        self, y: Array, limits: Limits | None, usable: Mask, ends: Ends
    ) -> Iterator[tuple[Indices, Batch]]:
        """Chunks of the usable draws. Those whose limits contradict C are marked in `ends` and left out."""
        todo = np.flatnonzero(usable)
        for first in range(0, len(todo), CHUNK_DRAWS):
            rows = todo[first : first + CHUNK_DRAWS]
            if limits is None:
                fixed, contradictory = self._fixed_bounds
                batch = Batch(y[rows], fixed.lower, fixed.upper, fixed.feasible)
            else:
                bounds = self.prepared.bounds(limits[0][rows], limits[1][rows])
                batch, contradictory = feasible_batch(self.prepared.program, y[rows], *bounds)
            if contradictory.any():
                ends.contradictory[rows] = contradictory
                remaining = ~ends.contradictory[rows]
                rows, batch = rows[remaining], batch[remaining]
            if len(rows):
                yield rows, batch

    @cached_property
    def _fixed_bounds(self) -> tuple[Batch, Mask]:
        prepared = self.prepared
        return feasible_batch(prepared.program, np.zeros(0), prepared.lower[None], prepared.upper[None])
