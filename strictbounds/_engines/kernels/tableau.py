"""The active set and its factorisation, and the three ways to change them.

Each of the q variables and g rows of a program has a *slot*. The first q slots are the current coordinates;
the other g are linear in them. A coordinate is *free* or held where it is. When a row becomes active it
trades slots with a free coordinate, so that every active constraint is a bound on a coordinate.
"""

import math
from typing import NamedTuple

from ..._model.arrays import Array, Indices
from .jit import inlined, kernel, spliced
from .vectors import LANES, add_multiple, combine_rows

DEPENDENT = 1e-12  # a unit column this near the span of the free ones lies in it
CANCELLED = 1e-11  # a sum this small beside its terms is zero


class Tableau(NamedTuple):
    """The working state for one problem with m rows of data."""

    W: Array  # (m + 1, width): Q'[K, residual, maybe I, padding], triangular where free; last row zero
    T: Array  # (g + 1, q): the other slots, then the cost, in terms of the coordinates
    value: Array  # (q + g,) by slot
    lower: Array
    upper: Array
    label: Indices  # (q + g,): which variable or row each slot holds
    order: Indices  # (q + 1,): the free coordinates in triangular order; the last entry is their number
    u: Array  # (m + 2,): R⁻ᵀ(cost of the free coordinates); last, the peak of ‖u‖², or inf if u is stale
    slope: Array  # (q,): cost − W'u
    pull: Array  # (q,): W'(the part of the residual that the free columns cannot reach)
    step: Array  # (q + g,): the direction of the next move
    work: Array  # (width of W,)


def tableau_room(m: int, q: int, g: int) -> tuple[int, int]:
    """How many floats and how many indices a tableau needs at most."""
    floats = (m + 2) * (q + m + LANES) + (g + 3) * q + 4 * (q + g) + m + 2
    return floats + -floats % LANES, 2 * q + g + 1


@spliced
def tableau_in(floats: Array, indices: Indices, m: int, q: int, g: int, keep_rotation: bool) -> Tableau:
    """Lay a tableau out. With `keep_rotation` it accumulates Q', so that other data can start from it."""
    width, slots = (q + m * keep_rotation + LANES) // LANES * LANES, q + g  # rows fill whole registers
    a = (m + 2) * width
    b = a + (g + 3) * q
    c = b + 4 * slots
    wide, narrow = floats[:a].reshape((m + 2, width)), floats[a:b].reshape((g + 3, q))
    by_slot, u = floats[b:c].reshape((4, slots)), floats[c : c + m + 2]
    value, lower, upper, step = by_slot[0], by_slot[1], by_slot[2], by_slot[3]
    label, order = indices[:slots], indices[slots:]
    return Tableau(
        wide[:-1], narrow[:-2], value, lower, upper, label, order, u, narrow[-2], narrow[-1], step, wide[-1]
    )


@inlined
def unreached_norm(t: Tableau, column: int) -> float:
    """The distance of a column of W from the span of the free columns."""
    total = 0.0
    for i in range(t.order[-1], len(t.W) - 1):
        total += t.W[i, column] ** 2
    return math.sqrt(total)


@inlined
def release(t: Tableau, j: int) -> bool:
    """Free coordinate j, by one reflection. Returns False if its column depends on the free ones."""
    W, k, m = t.W, t.order[-1], len(t.W) - 1
    norm = unreached_norm(t, j)
    t.order[k] = j
    t.order[-1] = k + 1
    diagonal = -math.copysign(norm, W[k, j]) if norm > DEPENDENT else 0.0
    if diagonal != 0.0:
        W[k, j] -= diagonal
        factor = 1.0 / (diagonal * W[k, j])
        combine_rows(t.work, W, j, k, m)
        for i in range(k, m):
            if W[i, j] != 0.0:
                add_multiple(W[i], factor * W[i, j], t.work)
    for i in range(k, m):
        W[i, j] = 0.0
    W[k, j] = diagonal
    if diagonal != 0.0:
        t.u[k] = t.slope[j] / diagonal
        add_multiple(t.slope, -t.u[k], W[k])
        t.slope[j] = 0.0
    else:
        t.u[-1] = math.inf
    return diagonal != 0.0


@kernel
def hold(t: Tableau, slot: int) -> None:
    """Make active the constraint in a slot that has just reached its bound."""
    q, k = len(t.slope), t.order[-1]
    position = 0
    for i in range(k):
        if slot < q:
            position = i if t.order[i] == slot else position
        elif abs(t.T[slot - q, t.order[i]]) > abs(t.T[slot - q, t.order[position]]):
            position = i
    first_disturbed = position
    if slot >= q:
        _trade_slots(t, slot, position)
        first_disturbed = 0
    for i in range(position, k - 1):
        t.order[i] = t.order[i + 1]
    t.order[-1] = k - 1
    for i in range(first_disturbed, k - 1):
        _rotate(t.W, t.u, i, t.order[i])
    add_multiple(t.slope, t.u[k - 1], t.W[k - 1])


@inlined
def _rotate(W: Array, u: Array, i: int, column: int) -> None:
    """Rotate rows i and i + 1 so that the lower one is zero in `column`."""
    top, bottom = W[i], W[i + 1]
    a, b = top[column], bottom[column]
    if b == 0.0:
        return
    scale = 1.0 / math.sqrt(a * a + b * b)
    cos, sin = a * scale, b * scale
    u[i], u[i + 1] = cos * u[i] + sin * u[i + 1], cos * u[i + 1] - sin * u[i]
    for j in range(len(top)):
        a, b = top[j], bottom[j]
        top[j] = cos * a + sin * b
        bottom[j] = cos * b - sin * a
    bottom[column] = 0.0


@kernel
def _trade_slots(t: Tableau, slot: int, position: int) -> None:
    """Make a row the coordinate that the free variable at `position` was. W is left Hessenberg."""
    q, j = len(t.slope), t.order[position]
    # With column j turned into the first row, the change of coordinates touches that row alone.
    for i in range(position - 1, -1, -1):
        _rotate(t.W, t.u, i, j)
    pivot_row = t.T[slot - q]
    pivot = pivot_row[j]
    for column in range(q):
        pivot_row[column] /= -pivot
    pivot_row[j] = 1.0 / pivot
    _substitute(t.W[0], j, pivot_row)
    for i in range(len(t.T)):
        if i != slot - q and t.T[i, j] != 0.0:
            _substitute(t.T[i], j, pivot_row)
    for table in (t.value, t.lower, t.upper):
        table[j], table[slot] = table[slot], table[j]
    t.label[j], t.label[slot] = t.label[slot], t.label[j]
    t.u[-1] = math.inf


@kernel
def _substitute(row: Array, j: int, expression: Array) -> None:
    """Replace coordinate j in `row` by `expression`."""
    factor = row[j]
    row[j] = 0.0
    for i in range(len(expression)):
        total = row[i] + factor * expression[i]
        row[i] = total if abs(total) > CANCELLED * abs(row[i]) else 0.0
