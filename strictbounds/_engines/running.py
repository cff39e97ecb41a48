"""One pass of the engines over a batch of draws, in bounded working memory, with given margins."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._model.arrays import Array, Indices, Mask
from .._model.compression import ReducedData
from .._support.interrupts import interruptibly
from .dispatch import EngineChoice, solve
from .ends import Ball, Ends
from .feasibility import feasible_batch
from .kernels.bound import OUTWARD_MARGIN
from .meter import metered
from .prepare import Prepared
from .program import NO_MARGINS, Answers, Batch, Program, Task
from .reach import BLUR
from .variables import Limits, limits_for

CHUNK_DRAWS = 2048
CHUNK_BOUNDS = 1 << 19  # where each draw has bounds of its own, on every variable and row


class Request(NamedTuple):
    """The draws, and what to find for them."""

    data: ReducedData
    ball: Ball
    limits: Limits | None = None
    keep: bool = False

    def take(self, draws: Indices) -> "Request":
        """Some of the draws."""
        allowance = np.broadcast_to(self.ball.allowance, self.data.outside.shape)[draws]
        limits = limits_for(self.limits, draws)
        ball = self.ball._replace(allowance=allowance, enough=None)
        return Request(self.data.select(draws), ball, limits, self.keep)


def run(
    prepared: Prepared,
    choice: EngineChoice,
    request: Request,
    chosen: slice,
    margins: Array = NO_MARGINS,
    program: Program | None = None,
) -> Ends:
    """The fit, and the `chosen` costs' ends. They are valid if `margins` are the draws' own.

    `program` may replace the prepared one by one that has no data.
    """
    data, ball, limits, keep = request
    program = program or prepared.program
    costs = prepared.signed.take(chosen)
    draws, rank = data.coordinates.shape
    projected = interruptibly(draws * rank**2, prepared.project, data)
    points = np.zeros((len(costs.on_program), draws * keep, sum(program.shape) + 1))
    table = np.empty((len(costs.on_program) + 2, draws))  # r², s², then the values, as the engines list them
    table.fill(np.nan)
    ends = Ends(table[2:], table[1], table[0], np.zeros(draws, dtype=bool), points, program)

    blur = margins[:, BLUR]
    allowance = (np.sqrt(ball.allowance) + (blur if len(blur) == draws else np.zeros(draws))) ** 2
    if not ball.above_fit:
        allowance -= prepared.compression.least_outside(projected.outside)
    task = Task(costs.on_program, allowance, ball.above_fit, ball.face_limits, costs.errors, margins)
    shifts = costs.constants + costs.gains @ projected.absorbed.T
    if ball.enough is not None:
        slack = OUTWARD_MARGIN * (np.abs(ball.enough) + np.abs(shifts.T))
        task = task._replace(enough=np.ascontiguousarray(ball.enough - shifts.T - slack))
    y = projected.y if len(program.K) else np.empty((draws, 0))
    with metered(program, table[1:].size, choice.is_compiled) as meter:
        for rows, batch in batches(prepared, y, limits, unusable(data, limits), ends):
            own_task = task if len(batch.y) == draws else task.take(rows)
            answers, fallbacks, widened = solve(program, batch, own_task, choice, keep, meter)
            table[1:, rows] = answers.values
            table[0, rows] = own_task.radius2(answers.values[0])
            ends.fallbacks += fallbacks
            ends.caveats.widened.update(widened)
            if keep:
                points[:, rows] = answers.points
            if np.count_nonzero(np.isinf(answers.values)):
                note_rays(prepared, answers, chosen, ends)
    table[:2] += projected.outside
    ends.values += shifts
    if costs.leaks is not None:
        ends.values -= costs.leaks * blur
    return ends


def unusable(data: ReducedData, limits: Limits | None) -> Mask:
    """The draws with a missing value."""
    missing = np.isnan(data.outside)
    if limits is not None:
        missing |= (np.isnan(limits[0]) | np.isnan(limits[1])).any(axis=1)
    return missing


def note_rays(prepared: Prepared, answers: Answers, chosen: slice, ends: Ends) -> None:
    """Record in `ends` the direction in the state of each unbounded cost."""
    k, q = prepared.costs.shape
    for cost, values, points in zip(range(2 * k)[chosen], answers.values[1:], answers.points, strict=True):
        if len(unbounded := np.flatnonzero(np.isinf(values))):
            ray = points[unbounded[:1] % len(points), :q]
            ends.caveats.rays[cost] = prepared.directions(ray, cost % k)[0]


def batches(
    prepared: Prepared, y: Array, limits: Limits | None, skipped: Mask, ends: Ends
) -> Iterator[tuple[Any, Batch]]:
    """Chunks of the usable draws. Those whose limits contradict C are marked in `ends` and left out."""
    size = CHUNK_DRAWS
    if limits is not None:
        size = min(size, max(CHUNK_BOUNDS // len(prepared.lower), 1))
    for first in range(0, len(y), size):
        rows: Any = slice(first, first + size)
        if np.count_nonzero(skipped[rows]):
            rows = first + np.flatnonzero(~skipped[rows])
        if limits is None:
            batch = Batch(y[rows], *prepared.start[1:])
        else:
            bounds = prepared.bounds(limits_for(limits, rows))
            batch, contradictory = feasible_batch(prepared.program, y[rows], *bounds)
            if contradictory.any():
                ends.contradictory[rows] = contradictory
                rows = np.arange(len(y))[rows][~contradictory]
                batch = batch.take(~contradictory)
        if len(batch.y):
            yield rows, batch
