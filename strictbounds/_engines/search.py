"""The engines as solvers see them: reduced data in, and out come ends that hold for the user's numbers."""

import math
from typing import Any

import numpy as np

from .._model.arrays import Array, Indices
from .._model.compression import ReducedData
from .._model.fit import GoodnessOfFit
from .._model.linear_model import LinearModel
from .._support.interrupts import interruptibly
from .biases import ends_of_weights
from .curved import CurvedSearch
from .dispatch import EngineChoice, solve
from .ends import Ball, Ends
from .margins import NOTICEABLE, Query, doubt
from .prepare import Prepared, prepare
from .program import Batch, Program, Task
from .running import Request, run
from .variables import Limits

__all__ = ["Ball", "Ends", "Limits", "Search", "search_for"]

EVERY_COST = slice(None)
NO_COST = slice(0)


def search_for(model: LinearModel, choice: EngineChoice | None = None, cuts: Array | None = None) -> "Search":
    """A search on `model`. `cuts` are rows a whose limits on a'x will be given with each draw."""
    operations = 10 * model.p**2 * (model.rank + model.p)
    return Search(interruptibly(operations, prepare, model, cuts), choice or EngineChoice())


class Search:
    """Finds s² and the ends of every functional, for any number of draws."""

    def __init__(self, prepared: Prepared, choice: EngineChoice) -> None:
        self.prepared = prepared
        self.choice = choice
        self._curved = CurvedSearch(prepared, choice) if prepared.curved else None

    def fit(self, data: ReducedData, limits: Limits | None = None) -> GoodnessOfFit:
        """The least misfit of each draw."""
        if self._curved:
            return GoodnessOfFit(self._curved.least_misfits(data, limits), self.prepared.misfit_dof)
        s2 = run(self.prepared, self.choice, Request(data, Ball(0.0), limits), NO_COST).s2
        return GoodnessOfFit(s2, self.prepared.misfit_dof)

    def ends(self, data: ReducedData, ball: Ball, limits: Limits | None = None, keep: bool = False) -> Ends:
        """The least and greatest h'x over the allowed states within the ball, widened by the margins.

        A ball with face limits needs faces, so it gets the polyhedron around a curved C, as does its s².
        """
        request = Request(data, ball, limits, keep)
        ends = (
            self._curved.ends(request) if self._curved and not len(ball.face_limits) else self._flat(request)
        )
        self._use_box(ends)
        return ends

    def ranges(self, limits: Limits | None = None) -> Ends:
        """The least and greatest h'x over the allowed states, whatever the data.

        No margin is charged, so the values are for planning. `floors.py` makes valid bounds of the points.
        With `limits`, they are those of the polyhedron around a curved C.
        """
        if self._curved and limits is None:
            return self.ends_of_weights(
                np.zeros((2 * len(self.prepared.costs), self.prepared.program.shape[0]))
            )
        draws = 1 if limits is None else len(limits[0])
        nothing = ReducedData(np.zeros((draws, self.prepared.rank)), np.zeros(draws))
        program = self.prepared.program
        without_data = Program(program.K[:0], program.G, program.G_errors)
        request = Request(nothing, Ball(1.0), limits, keep=True)
        return run(self.prepared, self.choice, request, EVERY_COST, program=without_data)

    def ends_of_weights(self, w: Array) -> Ends:
        """Points that bound the bias over C of given weights, (2k, m), on the program's data."""
        return ends_of_weights(self.prepared, self._curved, w)

    def best_fit(self, data: ReducedData) -> Array:
        """(draws, p): a state that attains s², for data with nothing missing."""
        prepared = self.prepared
        projected = prepared.project(data)
        batch = Batch(projected.y, *prepared.start[1:])
        if self._curved:
            return prepared.states(self._curved.best_states(batch), projected.absorbed, 0)
        answers, *_ = solve(
            prepared.program, batch, Task(prepared.costs[:0], data.outside.copy()), self.choice
        )
        return prepared.states(answers.centres, projected.absorbed, 0)

    def _flat(self, request: Request) -> Ends:
        """The ends over the polyhedron."""
        query = Query(request.data.coordinates, _largest_radius(request.ball), request.limits)
        margins, doubtful = self.prepared.margins.shared(query)
        if len(doubtful):
            return self._with_own_margins(request, query, margins, doubtful)
        return run(self.prepared, self.choice, request, EVERY_COST, margins)

    def _with_own_margins(self, request: Request, query: Query, shared: Array, doubtful: Indices) -> Ends:
        """Where no margin serves all ends well, a first pass shows which states matter to each end."""
        first_margins = shared.copy()
        first_margins[doubtful] = 0.0
        ends = run(self.prepared, self.choice, request, EVERY_COST, first_margins)
        reopened = self._reopened(ends, request, query, shared, doubtful)
        for cost in range(len(ends.values)):
            draws = doubtful[np.isfinite(ends.values[cost, doubtful])]
            if len(draws):
                own = self.prepared.margins.for_cost(cost, ends.values[cost, draws], query.take(draws))
                self._redo_end(ends, request, cost, draws, np.fmin(own, shared[draws]))
            if len(reopened):
                ends.values[cost, reopened] = np.inf
                self._redo_end(ends, request, cost, reopened, shared[reopened])
        return ends

    def _reopened(
        self, ends: Ends, request: Request, query: Query, shared: Array, doubtful: Indices
    ) -> Indices:
        """The draws that the first pass found empty, but that are not empty once a margin is allowed for."""
        draws = doubtful[ends.s2[doubtful] > ends.radius2[doubtful]]
        if not len(draws):
            return draws
        own = self.prepared.margins.for_cost(None, np.zeros(len(draws)), query.take(draws))
        margins = np.fmin(own, shared[draws])
        bounded = np.isfinite(doubt(margins))
        again = run(self.prepared, self.choice, request.take(draws[bounded]), NO_COST, margins[bounded])
        reopened = np.setdiff1d(draws, draws[bounded][again.s2 > again.radius2])
        ends.radius2[reopened] = ends.s2[reopened]
        return reopened

    def _redo_end(self, ends: Ends, request: Request, cost: int, draws: Indices, margins: Array) -> None:
        """States above the first pass's end need no proof, so the end may only fall."""
        bounded = np.isfinite(doubt(margins))
        if not bounded.all():
            ends.values[cost, draws[~bounded]] = -np.inf
            ends.caveats.uncertified.add(cost)
        draws, margins = draws[bounded], margins[bounded]
        again = run(self.prepared, self.choice, request.take(draws), slice(cost, cost + 1), margins)
        ends.values[cost, draws] = np.minimum(ends.values[cost, draws], again.values[0])
        ends.caveats.rays |= again.caveats.rays
        ends.fallbacks += again.fallbacks
        if again.caveats.widened or (doubt(margins) > NOTICEABLE).any():
            ends.caveats.widened.add(cost)
        if request.keep:
            ends.points[cost, draws] = again.points[0]

    def _use_box(self, ends: Ends) -> None:
        """The bounds on the elements alone give each cost a floor, which also stands in for a failed end."""
        floors = self.prepared.box_floors
        np.maximum(ends.values, floors, out=ends.values)
        if ends.fallbacks:
            standing_in = np.isnan(ends.values) & np.isfinite(floors) & (ends.s2 <= ends.radius2)
            np.copyto(ends.values, floors, where=standing_in)
            ends.caveats.widened.update(np.flatnonzero(standing_in.any(axis=1)).tolist())
        for cost in list(ends.caveats.rays):
            if floors[cost, 0] > -np.inf:
                del ends.caveats.rays[cost]


def _largest_radius(ball: Ball) -> Any:
    """A number, or a column with a row for each draw."""
    largest = ball.face_limits[-1] if len(ball.face_limits) else ball.allowance
    return math.sqrt(np.asarray(largest).item()) if np.size(largest) == 1 else np.sqrt(largest)[:, None]
