"""The fit and the ends where C has curved parts.

The program is that of a polyhedron around C. For any *tilt* u on the curved sets' rows A,

    cost'x = (cost + A'u)'x − u'Ax,

and the sets bound the last term in closed form. What is left is an end of the polyhedron, which is proved as
any other. So an optimiser only proposes u, and a poor one costs length, never coverage.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.compression import ReducedData
from .._model.curved_set import INSIDE
from .cones import Cones, Draw
from .dispatch import EngineChoice, solve
from .ends import Ends
from .floors import affine_floors, margins_below
from .margins import Query
from .meter import metered
from .prepare import Costs, Prepared
from .program import Batch, Program, Task
from .reach import BLUR
from .ridge import Ridge
from .running import Request, batches, note_rays, unusable
from .variables import Limits

ATTEMPTS = 3
FIT_TOLERANCE = 1e-4  # of the distance to the data, plus as much of one noise unit
PATH_FIRST = EngineChoice("path")  # a tilted cost ties on whole faces, where interior points lose accuracy


class Fits(NamedTuple):
    """The best states of a batch, in the program's variables."""

    states: Array
    misfits: Array
    contradictory: Mask


class CurvedSearch:
    """What a `Search` calls on if C has curved parts."""

    def __init__(self, prepared: Prepared, choice: EngineChoice) -> None:
        self._prepared = prepared
        self._choice = choice
        self._ridge = None if choice.engine == "conic" else Ridge.of(prepared)

    def least_misfits(self, data: ReducedData, limits: Limits | None) -> Array:
        """s² for each draw."""
        projected = self._prepared.project(data)
        ends = self._blank(len(data.outside))
        for rows, batch in self._batches(projected.y, data, limits, ends):
            ends.s2[rows] = self._fits(batch).misfits
        return ends.s2 + projected.outside

    def best_states(self, batch: Batch) -> Array:
        """(draws, q): the fits, in the program's variables."""
        return self._fits(batch, INSIDE).states

    def end_states(self, data: ReducedData, radius: float) -> Array:
        """(2k, p): for one draw that a state fits exactly, the states in C that attain the ends."""
        prepared = self._prepared
        projected = prepared.project(data)
        batch = Batch(projected.y, *prepared.start[1:])
        draw = Draw.of(batch, 0, self.best_states(batch)[0])
        points = self._cones.extremes(draw, radius, prepared.signed.on_program)
        k = len(points) // 2
        return np.vstack([prepared.states(x[None], projected.absorbed, i % k) for i, x in enumerate(points)])

    def ends(self, request: Request) -> Ends:
        """The least and greatest h'x over the allowed states within the ball."""
        data, ball, limits, _ = request
        prepared = self._prepared
        projected = prepared.project(data)
        ends = self._blank(len(data.outside))
        allowed = ball.allowance + np.zeros(len(data.outside))
        if not ball.above_fit:
            allowed -= prepared.compression.least_outside(projected.outside)
        with metered(prepared.program, ends.values.size, False) as meter:
            if meter:
                meter.follow(ends.values)
            for rows, batch in self._batches(projected.y, data, limits, ends):
                fits = self._fits(batch)
                ends.s2[rows] = fits.misfits
                ends.contradictory[rows] |= fits.contradictory
                allowed[rows] += fits.misfits if ball.above_fit else 0.0
                inhabited = ~fits.contradictory & (fits.misfits <= allowed[rows])
                draws = rows[inhabited]
                self._propose(batch.take(inhabited), fits.states[inhabited], allowed[draws], draws, ends)
        self._certify(request, allowed, ends)
        ends.radius2[:] = np.where(np.isnan(ends.s2), np.nan, allowed + projected.outside)
        ends.s2 += projected.outside
        return ends

    def range_tilts(self, costs: Array) -> Array:
        """(costs, rows): the tilts for the least of each cost over C, whatever the data."""
        anywhere = Batch(np.zeros((1, 0)), *self._prepared.start[1:])
        program = self._prepared.program
        if self._ridge is not None and _within_bounds(program, anywhere, self._ridge.extremes(costs)).all():
            return self._ridge.tilts_for(-costs)
        start = anywhere.feasible[0, : costs.shape[1]]
        return self._cones.tilts(Draw.of(anywhere, 0, start), np.inf, costs)

    @cached_property
    def _cones(self) -> Cones:
        return Cones(self._prepared)

    def _fits(self, batch: Batch, size: float = 1.0) -> Fits:
        """By the ridge, or else the polyhedron's own fit, or else a cone program: the first that is in C."""
        program = self._prepared.program
        contradictory = np.zeros(len(batch.y), dtype=bool)
        states = np.full((len(batch.y), program.shape[1]), np.nan)
        if self._ridge is not None:
            states = self._ridge.fit(batch.y)
        left = np.flatnonzero(~_within_bounds(program, batch, states))
        if len(left):
            no_costs = Task(self._prepared.costs[:0], np.zeros(len(left)))
            answers, *_ = solve(program, batch.take(left), no_costs, self._choice)
            states[left] = np.where(np.isnan(answers.values[0])[:, None], np.nan, answers.centres)
            left = left[~self._cones.hold(states[left]) & ~np.isnan(answers.values[0])]
        residuals = batch.y - states @ program.K.T
        with np.errstate(over="ignore"):  # as for the data of a reference that lies very far outside C
            fits = Fits(states, np.vecdot(residuals, residuals), contradictory)
        for row in left.tolist():
            self._fit_by_cones(batch.take([row]), size, row, fits)
        return fits

    def _fit_by_cones(self, one: Batch, size: float, row: int, fits: Fits) -> None:
        """Improve on the polyhedron's fit. Its misfit stays, and understates s², unless another is proved.

        An optimiser is accurate only beside the length of its step, so each attempt starts from the last.
        """
        program = self._prepared.program
        for _ in range(ATTEMPTS):
            state, tilt = self._cones.fit(Draw.of(one, 0, fits.states[row]), size)
            if np.isnan(state).any():
                without_data = Program(program.K[:0], program.G, program.G_errors)
                fits.contradictory[row] = self._excludes(
                    without_data, one._replace(y=one.y[:, :0]), 1.0, tilt
                )
                return
            fits.states[row] = state
            distance = float(np.linalg.norm(one.y[0] - program.K @ state))
            nearer = max(distance - FIT_TOLERANCE * (1 + distance), 0.0) ** 2
            if nearer <= fits.misfits[row] or self._excludes(program, one, nearer, tilt):
                fits.misfits[row] = distance**2
                return

    def _excludes(self, program: Program, one: Batch, allowed: float, tilt: Array) -> bool:
        """Whether the tilt proves that no state in C has a misfit of `allowed` or less."""
        nothing = np.zeros((1, program.shape[1]))
        zero = Costs(nothing, nothing, np.zeros_like(self._prepared.gains[:1]), np.zeros((1, 1)), None)
        cost = self._prepared.tilted(tilt[None, None], zero)
        task = Task(cost.on_program, np.array([allowed]), False, cost_errors=cost.errors)
        answers, *_ = solve(program, one, task, PATH_FIRST)
        return bool(answers.values[1, 0] + cost.constants[0, 0] > 0) and not cost.gains.any()

    def _propose(self, batch: Batch, fits: Array, allowed: Array, draws: Indices, ends: Ends) -> None:
        """Put a tilt and a dual point for each end of these draws in `ends`."""
        assert ends.tilts is not None
        costs = self._prepared.signed.on_program
        settled: Mask = np.zeros(len(draws), dtype=bool)
        if self._ridge is not None:
            states, weights, tilts = self._ridge.ends(batch.y, allowed, costs)
            inside = _within_bounds(ends.program, batch, states)
            settled = (inside & np.isfinite(tilts).all(axis=-1)).all(axis=0)
            done = draws[settled]
            ends.found.x[:, done] = states[:, settled]
            ends.found.w[:, done] = weights[:, settled]
            ends.found.radius2[:, done] = allowed[settled]
            ends.tilts[:, done] = tilts[:, settled]
            ends.values[:, done] = 0.0
        for row in np.flatnonzero(~settled).tolist():
            tilts = self._cones.tilts(Draw.of(batch, row, fits[row]), allowed[row] ** 0.5, costs)
            self._solve_tilted(batch.take([row]), allowed[row], tilts, draws[row], ends)

    def _solve_tilted(self, one: Batch, allowed: float, tilts: Array, draw: int, ends: Ends) -> None:
        """The engines find the polyhedron's ends for the tilted costs, with exact multipliers."""
        assert ends.tilts is not None
        tilted = self._prepared.tilted(tilts[:, None])
        task = Task(tilted.on_program, np.array([allowed]), False, cost_errors=tilted.errors)
        answers, fallbacks, _ = solve(ends.program, one, task, PATH_FIRST, keep=True)
        ends.tilts[:, draw] = tilts
        ends.points[:, draw] = answers.points[:, 0]
        ends.values[:, draw] = answers.values[1:, 0]
        ends.fallbacks += fallbacks
        note_rays(self._prepared, answers, slice(None), ends)

    def _certify(self, request: Request, allowed: Array, ends: Ends) -> None:
        """Replace the proposed values by what their points prove for the user's own numbers."""
        data, ball, limits, _ = request
        weights, floors = affine_floors(self._prepared, ends, np.arange(len(allowed)), limits)
        radius = np.sqrt(np.maximum(allowed, 0.0))[:, None]
        with np.errstate(over="ignore", invalid="ignore"):  # weights that overflow prove no finite end
            noise = radius * np.sqrt(np.vecdot(weights, weights))
        values = floors.values + np.vecdot(weights, data.coordinates[:, None]) - noise
        stated = np.sqrt(ball.allowance + np.zeros(len(allowed)))[:, None]
        margins, caveats = margins_below(self._prepared, values, Query(data.coordinates, stated, limits))
        if not ball.above_fit:  # the blur adds to the stated radius, of which the program gets only a part
            blur = margins[..., BLUR]
            margins[..., BLUR] = np.sqrt(radius**2 + blur * (2 * stated + blur)) - radius
        ends.values[:] = floors._replace(values=values).charged(margins).T
        ends.caveats |= caveats

    def _blank(self, draws: int) -> Ends:
        program = self._prepared.program
        costs = len(self._prepared.signed.on_program)
        table = np.full((costs + 2, draws), np.nan)
        points = np.zeros((costs, draws, sum(program.shape) + 1))
        tilts = np.zeros((costs, draws, sum(len(part.rows) for part in self._prepared.curved)))
        return Ends(table[2:], table[1], table[0], np.zeros(draws, dtype=bool), points, program, tilts=tilts)

    def _batches(
        self, y: Array, data: ReducedData, limits: Limits | None, ends: Ends
    ) -> Iterator[tuple[Indices, Batch]]:
        for rows, batch in batches(self._prepared, y, limits, unusable(data, limits), ends):
            yield np.arange(len(y))[rows], batch


def _within_bounds(program: Program, batch: Batch, states: Array) -> Mask:
    """Whether each of the states, (..., draws, q), meets its draw's bounds and rows."""
    slots = np.concatenate([states, states @ program.G.T], axis=-1)
    return ((batch.lower <= slots) & (slots <= batch.upper)).all(axis=-1)
