"""Proposing the fit and the ends over any curved sets, by a cone program that Clarabel solves."""

from typing import NamedTuple

import clarabel
import numpy as np
from scipy.linalg import block_diag

from .._model.arrays import Array, Mask
from .cone_program import SOLVED, Block, ConeProgram
from .prepare import Prepared
from .program import Batch


class Draw(NamedTuple):
    """One draw's data and bounds, and a state near its answers. The program solves for the step from that."""

    y: Array
    lower: Array
    upper: Array
    start: Array

    @classmethod
    def of(cls, batch: Batch, row: int, start: Array) -> "Draw":
        """One row of a batch."""
        own = row % len(batch.lower)
        return cls(batch.y[row], batch.lower[own], batch.upper[own], start)


class Cones:
    """The program, within its curved sets. Extra variables hold the misfit and the terms of each 1-norm."""

    def __init__(self, prepared: Prepared) -> None:
        self._program = prepared.program
        self._parts = prepared.curved
        self._gauge = block_diag(*(part.gauge for part in self._parts))
        count = len(self._gauge)
        centres = np.concatenate([part.centre for part in self._parts])
        self._matrix = self._gauge @ prepared.curved_rows.on_program[:count]
        self._at_zero = self._gauge @ (prepared.curved_rows.constants[:count, 0] - centres)
        self._owners = np.repeat(range(len(self._parts)), [len(part.rows) for part in self._parts])
        self._summed = np.array([part.order == 1 for part in self._parts])[self._owners]
        self._terms = int(self._summed.sum())
        self._width = self._program.shape[1] + 1 + self._terms

    def hold(self, states: Array) -> Mask:
        """Whether every curved set holds each row of states."""
        values = states @ self._matrix.T + self._at_zero
        sizes = [
            np.linalg.norm(values[:, self._owners == i], part.order, axis=1)
            for i, part in enumerate(self._parts)
        ]
        return np.max(sizes, axis=0) <= 1

    def fit(self, draw: Draw, size: float) -> tuple[Array, Array]:
        """The best state in the sets, scaled by `size`, or NaN; and a tilt that may prove none is better."""
        q = len(draw.start)
        misfit = self._ball(draw, 0.0)
        misfit.matrix[0, q] = -1.0
        problem = ConeProgram([*self._sets(draw, size), misfit], *self._flat(draw))
        status, step, duals = problem.solve(np.eye(1, self._width, q)[0])
        tilt = self._multipliers(np.nan_to_num(duals)) @ self._gauge
        return draw.start + (step[:q] if status in SOLVED else np.nan), tilt

    def tilts(self, draw: Draw, radius: float, costs: Array) -> Array:
        """(costs, rows): each end's multipliers of the sets' rows, or zeros. The radius may be infinite."""
        blocks = self._sets(draw, 1.0)
        if np.isfinite(radius):
            blocks.append(self._ball(draw, radius))
        problem = ConeProgram(blocks, *self._flat(draw))
        tilts = np.zeros((len(costs), len(self._gauge)))
        for row in np.flatnonzero(costs.any(axis=1)):
            status, _, duals = problem.solve(self._padded(costs[[row]])[0])
            if "Infeasible" not in status and np.isfinite(duals).all():  # even an inaccurate tilt is valid
                tilts[row] = self._multipliers(duals) @ self._gauge
        return tilts

    def extremes(self, draw: Draw, radius: float, costs: Array) -> Array:
        """(costs, q): a state that attains each end, or NaN."""
        problem = ConeProgram([*self._sets(draw, 1.0), self._ball(draw, radius)], *self._flat(draw))
        steps = np.zeros(costs.shape)
        for row in np.flatnonzero(costs.any(axis=1)):
            status, step, _ = problem.solve(self._padded(costs[[row]])[0])
            steps[row] = step[: len(draw.start)] if status in SOLVED else np.nan
        return draw.start + steps

    def _multipliers(self, duals: Array) -> Array:
        """Those of the sets' gauged rows, from the duals of the blocks that `_sets` gave."""
        found = []
        for part in self._parts:
            count = len(part.rows)
            if part.order == 2:
                found.append(duals[1 : count + 1])
            else:
                found.append(duals[1 : count + 1] - duals[count + 1 : 2 * count + 1])
            duals = duals[1 + count * (3 - part.order) :]
        return np.concatenate(found)

    def _sets(self, draw: Draw, size: float) -> list[Block]:
        values = self._matrix @ draw.start + self._at_zero
        matrix = self._padded(self._matrix)
        terms = np.zeros(matrix.shape)
        terms[self._summed, len(draw.start) + 1 :] = np.eye(self._terms)
        blocks = []
        for i, part in enumerate(self._parts):
            own = self._owners == i
            if part.order == 2:
                rows = np.vstack([np.zeros(self._width), matrix[own]])
                block = Block(rows, np.append(size, -values[own]), clarabel.SecondOrderConeT(len(rows)))
            else:
                rows = np.vstack(
                    [terms[own].sum(axis=0), matrix[own] - terms[own], -matrix[own] - terms[own]]
                )
                limits = np.concatenate([[size], -values[own], values[own]])
                block = Block(rows, limits, clarabel.NonnegativeConeT(len(rows)))
            blocks.append(block)
        return blocks

    def _flat(self, draw: Draw) -> tuple[Array, Array]:
        """The finite bounds, as rows·step <= room."""
        slots = np.vstack([np.eye(len(draw.start)), self._program.G])
        values = slots @ draw.start
        room = np.concatenate([values - draw.lower, draw.upper - values])
        finite = np.isfinite(room)
        return self._padded(np.vstack([-slots, slots])[finite]), room[finite]

    def _ball(self, draw: Draw, radius: float) -> Block:
        K = self._program.K
        rows = np.vstack([np.zeros(self._width), self._padded(K)])
        limits = np.append(radius, draw.y - K @ draw.start)
        return Block(rows, limits, clarabel.SecondOrderConeT(len(rows)))

    def _padded(self, rows: Array) -> Array:
        return np.pad(rows, ((0, 0), (0, self._width - rows.shape[1])))
