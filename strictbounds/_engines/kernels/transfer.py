"""Putting a problem into a tableau, and reading the answer out."""

import math

from ..._model.arrays import Array
from .jit import kernel
from .points import FIT, RAY, Instance, parts_of
from .tableau import CANCELLED, Tableau
from .vectors import absolute_dot, add_multiple, assign, clear, dot


@kernel
def cold_start(t: Tableau, problem: Instance, feasible: Array) -> None:
    """Fill a zeroed tableau that keeps its rotation: nothing is free, and the slots are `feasible`."""
    q = len(t.slope)
    for slot in range(len(t.value)):
        t.value[slot], t.lower[slot], t.upper[slot] = feasible[slot], problem.lower[slot], problem.upper[slot]
        t.label[slot] = slot
    for i in range(len(problem.K)):
        assign(t.W[i, :q], problem.K[i])
        t.W[i, q], t.W[i, q + 1 + i] = problem.y[i] - dot(problem.K[i], feasible), 1.0
    for i in range(len(problem.G)):
        assign(t.T[i], problem.G[i])


@kernel
def copy_tableau(target: Tableau, source: Tableau) -> None:
    """Copy the state, leaving out Q' if `target` has no room for it."""
    for i in range(len(target.W)):
        assign(target.W[i], source.W[i])
    for i in range(len(target.T)):
        assign(target.T[i], source.T[i])
    assign(target.value, source.value)
    assign(target.lower, source.lower)
    assign(target.upper, source.upper)
    assign(target.label, source.label)
    assign(target.order, source.order)
    assign(target.u, source.u)
    assign(target.slope, source.slope)


@kernel
def set_cost(t: Tableau, cost: Array) -> None:
    """Write the cost in the current coordinates."""
    q, row, size = len(cost), t.T[-1], t.slope
    for j in range(q):
        row[j] = cost[t.label[j]] if t.label[j] < q else 0.0
        size[j] = abs(row[j])
    for i in range(len(t.T) - 1):
        if t.label[q + i] < q:
            add_multiple(row, cost[t.label[q + i]], t.T[i])
            for j in range(q):
                size[j] += abs(cost[t.label[q + i]] * t.T[i, j])
    for j in range(q):
        if abs(row[j]) < CANCELLED * size[j]:
            row[j] = 0.0
    t.u[-1] = math.inf


@kernel
def set_bounds(t: Tableau, lower: Array, upper: Array, feasible: Array) -> None:
    """Change the bounds. Coordinates follow theirs; if that breaks a row, jump to the `feasible` values."""
    q, broken = len(t.slope), False
    for slot in range(len(t.value)):
        low, high, value = lower[t.label[slot]], upper[t.label[slot]], t.value[slot]
        if slot >= q:
            value = dot(t.T[slot - q], t.value)
            noise = CANCELLED * absolute_dot(t.T[slot - q], t.value)
            broken = broken or not low - noise <= value <= high + noise
        elif value == t.lower[slot] and low > -math.inf:
            value = low
        elif value == t.upper[slot] and high < math.inf:
            value = high
        t.lower[slot], t.upper[slot], t.value[slot] = low, high, min(max(value, low), high)
    if broken:
        for slot in range(len(t.value)):
            t.value[slot] = feasible[t.label[slot]]


@kernel
def set_data(t: Tableau, anchor: Tableau, y: Array) -> None:
    """Set the rotated residual of `y`, for a tableau that has the rotation of `anchor`."""
    q = len(t.slope)
    for i in range(len(y)):
        t.W[i, q] = dot(y, anchor.W[i, q + 1 :]) - dot(t.W[i, :q], t.value)


@kernel
def record(t: Tableau, problem: Instance, point: Array, weight: float, radius2: float) -> None:
    """Store the point at λ = `weight`, with w = (y − Kx)/λ and the rows' multipliers. For a fit, λ is 1."""
    m, q = problem.K.shape
    x, w, multipliers = parts_of(point, m, q)
    on_cost, on_misfit = (0.0, 1.0) if radius2 == FIT else (1.0, 1.0 / weight if weight else math.inf)
    clear(point)
    point[-1] = radius2
    for slot in range(len(t.value)):
        label = t.label[slot]
        if label < q:
            x[label] = min(max(t.value[slot], t.lower[slot]), t.upper[slot])
        elif slot < q:
            gradient = on_cost * t.slope[slot] - on_misfit * t.pull[slot]
            if t.value[slot] == (t.lower[slot] if gradient > 0.0 else t.upper[slot]):  # else rounding error
                multipliers[label - q] = gradient
    for i in range(m):
        if len(t.work) <= q + m:
            w[i] = on_misfit * (problem.y[i] - dot(problem.K[i], x))
        else:  # with Q at hand, w is free of the rounding error that a large y leaves in y − Kx
            add_multiple(w, on_cost * t.u[i] if i < t.order[-1] else on_misfit * t.W[i, q], t.W[i, q + 1 :])


@kernel
def record_ray(t: Tableau, point: Array) -> None:
    """Store the direction in which the cost falls without limit."""
    for slot in range(len(t.value)):
        if t.label[slot] < len(t.slope):
            point[t.label[slot]] = t.step[slot]
    point[-1] = RAY
